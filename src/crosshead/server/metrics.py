"""What /metrics reports. Labels come from the routes, and never from a request."""

from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
SIZES = (1, 2, 4, 8, 16, 32, 64, 128)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        common: dict[str, Any] = {"namespace": "crosshead", "registry": self.registry}
        by_task: dict[str, Any] = {"labelnames": ("model", "task"), **common}
        by_status = {**common, "labelnames": ("model", "task", "status")}
        self.requests = Counter("requests", "Requests; 499 if the client left.", **by_status)
        self.seconds = Histogram("request_seconds", "Time to a result.", buckets=SECONDS, **by_task)
        self.queue = Gauge("queue", "Requests accepted and not yet answered.", **common)
        meaning = "Sequences in a batch or a step."
        self.batches = Histogram("batch_size", meaning, buckets=SIZES, **by_task)
        self.tokens = Counter("tokens", "Tokens read and written.", **by_task)
