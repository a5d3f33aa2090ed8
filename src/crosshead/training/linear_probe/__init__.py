"""Stage 4: fit the head alone on a frozen body's features. Some runs end here."""
