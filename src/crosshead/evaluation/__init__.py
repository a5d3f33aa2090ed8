"""Scores a model on a user's file, through the very code that predicts."""
