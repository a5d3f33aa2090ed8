"""The attention view: one run of a model, as a page, a figure or arrays."""
