"""Text in, results out: one file per task."""
