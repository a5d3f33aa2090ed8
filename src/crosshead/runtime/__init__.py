"""Making a model fast: precision, batching, and the Python side of the kernels."""
