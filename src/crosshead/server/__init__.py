"""`crosshead serve`: every task over HTTP, in the Hugging Face inference protocol."""
