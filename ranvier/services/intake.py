"""Where validated input goes: straight to the pipeline, or to Kafka when a broker is configured."""

import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from ranvier.feeds.batches import Batch
from ranvier.monitoring import metrics
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.intake import Fate
from ranvier.services.pipeline import Pipeline, Result
from ranvier.services.workspace import Workspace

if TYPE_CHECKING:
    from ranvier.services.kafka.producer import EventProducer

_STALLED_AFTER_S = 60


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
        last_waiting, last_moved = None, time.monotonic()
        while last_waiting != 0:
            waiting = sum(
                max(self._last_offsets[key] + 1 - progress.position.next_offset, 0)
                for key, progress in progress_in(self._workspace, logs).items()
            )
            if waiting != last_waiting:
                last_waiting, last_moved = waiting, time.monotonic()
                yield waiting
            elif time.monotonic() - last_moved > _STALLED_AFTER_S:
                raise RanvierError(
                    f"the events are safe in Kafka, but no worker has stored any for "
                    f"{_STALLED_AFTER_S} s (start `ranvier serve` and `ranvier worker`, or use "
                    "--no-wait)"
                )
            else:
                time.sleep(0.2)

    def _connected_producer(self) -> "EventProducer":
        # On first use, so that embedded mode never loads Kafka's client, and so that the service
        # can start, and score, while the broker is away.
        from ranvier.services.kafka.producer import EventProducer

        with self._connecting:
            if self._producer is None:
                self._producer = EventProducer(self._workspace.settings)
            return self._producer
