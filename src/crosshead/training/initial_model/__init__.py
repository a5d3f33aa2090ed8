"""Stage 3: build the initial model, from a checkpoint with a new head or from scratch."""
