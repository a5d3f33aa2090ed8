"""Training: what it learns (`quality`), and how fast beside its peers (`speed`)."""
