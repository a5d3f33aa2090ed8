"""Load on the server, on loopback."""
