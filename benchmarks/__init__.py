"""Measurements of speed and quality on public data. Run them from the repository root."""
