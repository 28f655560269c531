"""Where validated input goes: straight to the pipeline, or to Kafka when a broker is configured."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Self

from ranvier.feeds.batches import Batch
from ranvier.monitoring import metrics
from ranvier.schemas.dates import now_us
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.intake import Fate
from ranvier.services.pipeline import Pipeline, Result
from ranvier.services.workspace import Workspace
from ranvier.store import imaging

if TYPE_CHECKING:
    from ranvier.services.kafka.producer import EventProducer

_STALLED_AFTER_S = 60
_SCANS_STALLED_AFTER_S = 300  # a worker reports a whole claim of scans at once


class Intake:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._pipeline = Pipeline(workspace)
        self._producer: EventProducer | None = None
        self._connecting = threading.Lock()
        self._last_offsets: dict[tuple[str, int], int] = {}
        self.is_queued = bool(workspace.settings.brokers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._producer is not None:
            self._producer.close()

    def submit(self, batch: Batch) -> Result:
        """When this returns, the batch is durable: in the store, or in Kafka."""
        if not self.is_queued:
            return self._pipeline.apply(batch)
        self._last_offsets |= self._connected_producer().send(batch.arrivals)
        metrics.EVENTS.labels(Fate.QUEUED.value).inc(len(batch.arrivals))
        if batch.refusals or batch.notices:
            self._pipeline.apply(Batch(refusals=batch.refusals, notices=batch.notices))
        return Result([Fate.QUEUED] * len(batch.arrivals), notices=batch.notices)

    def backlog(self) -> Iterator[int]:
        """Yield how many records workers must still apply to reach ours, until that is none."""
        from ranvier.services.kafka.progress import input_logs, progress_in

        logs = [log for log in input_logs(self._workspace) if log[:2] in self._last_offsets]
        return _counting_down(
            lambda: sum(
                max(self._last_offsets[key] + 1 - progress.position.next_offset, 0)
                for key, progress in progress_in(self._workspace, logs).items()
            ),
            "the events are safe in Kafka, but no worker is storing them (start `ranvier serve` "
            "and `ranvier worker`, or use --no-wait)",
            _STALLED_AFTER_S,
        )

    def scan_backlog(self) -> Iterator[int]:
        """The same for the scans that are pending now."""
        started_us = now_us()

        def pending() -> int:
            with self._workspace.database.read() as transaction:
                return imaging.count_pending(transaction, started_us)

        return _counting_down(
            pending,
            "the events are stored, but scans stay pending (see the workers' logs)",
            _SCANS_STALLED_AFTER_S,
        )

    def _connected_producer(self) -> "EventProducer":
        # On first use, so that embedded mode never loads Kafka's client, and so that the service
        # can start, and score, while the broker is away.
        from ranvier.services.kafka.producer import EventProducer

        with self._connecting:
            if self._producer is None:
                self._producer = EventProducer(self._workspace.settings)
            return self._producer


def _counting_down(count: Callable[[], int], if_stalled: str, patience_s: float) -> Iterator[int]:
    last_count, last_moved = None, time.monotonic()
    while last_count != 0:
        if (waiting := count()) != last_count:
            last_count, last_moved = waiting, time.monotonic()
            yield waiting
        elif time.monotonic() - last_moved > patience_s:
            raise RanvierError(if_stalled)
        else:
            time.sleep(0.2)
