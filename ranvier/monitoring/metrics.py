"""Prometheus metrics. Every label comes from a fixed set, and none from a request or an event."""

import os

from prometheus_client import (
    REGISTRY,
    CollectorRegistry,
    Counter,
    Histogram,
    generate_latest,
    multiprocess,
)

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)

EVENTS = Counter("ranvier_events", "Events received, by what became of them", ["fate"])
NOTICES = Counter("ranvier_notices", "Conflicts, resends and other notices", ["kind"])
PREDICTIONS = Counter("ranvier_predictions", "Predictions issued or withdrawn", ["cause"])
BATCH_SECONDS = Histogram(
    "ranvier_batch_seconds", "Time to store and score a batch", buckets=_SECONDS
)
REQUESTS = Counter("ranvier_requests", "HTTP requests", ["route", "status"])
REQUEST_SECONDS = Histogram(
    "ranvier_request_seconds", "Time to answer a request", ["route"], buckets=_SECONDS
)


def exposition() -> bytes:
    """This process's metrics or, under `bentoml serve`, the sum of all its workers'."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
