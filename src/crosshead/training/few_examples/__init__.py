"""Stage 4, for a classifier that can spare no example: methods compete in cross-validation."""
