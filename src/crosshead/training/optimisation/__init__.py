"""Stage 5: train by gradient steps, with validation, checkpoints and a time budget."""
