"""Documents: their prose for any task, and the same document back with that prose translated."""
