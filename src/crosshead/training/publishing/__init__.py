"""Stage 6: score the final model, and write its card, learning curve and record."""
