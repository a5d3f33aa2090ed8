"""Stage 1: read a user's files, interpret the labels, and split off validation examples."""
