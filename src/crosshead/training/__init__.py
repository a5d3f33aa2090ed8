"""From a user's file to a trained model: one loop, and an objective for each task."""
