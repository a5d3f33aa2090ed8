"""`review`: which labels look wrong, and which rows to label next."""
