"""Predictions on Ray Data, for more rows than one machine can do. It needs `crosshead[ray]`."""

from ..errors import CrossheadError

try:
    import ray.data  # noqa: F401
except ImportError as error:
    raise CrossheadError("Ray is not installed. Run: pip install 'ray[data]>=2.61'") from error

from .cluster import connect
from .datasets import predict

__all__ = ["connect", "predict"]
