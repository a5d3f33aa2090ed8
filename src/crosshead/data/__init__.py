"""Users' files to inputs, and results to files."""
