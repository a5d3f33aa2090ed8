"""What /metrics reports. Labels come from the routes, and never from a request."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
SIZES = (1, 2, 4, 8, 16, 32, 64, 128)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        labels = ("model", "task")
        self.requests = Counter(
            "crosshead_requests",
            "Requests; 499 if the client left.",
            (*labels, "status"),
            registry=registry,
        )
        self.seconds = Histogram(
            "crosshead_request_seconds",
            "Time to a result.",
            labels,
            registry=registry,
            buckets=SECONDS,
        )
        self.queue = Gauge(
            "crosshead_queue", "Requests accepted and not yet answered.", registry=registry
        )
        self.batches = Histogram(
            "crosshead_batch_size",
            "Sequences in a batch or a step.",
            labels,
            registry=registry,
            buckets=SIZES,
        )
        self.tokens = Counter(
            "crosshead_tokens", "Tokens read and written.", labels, registry=registry
        )
