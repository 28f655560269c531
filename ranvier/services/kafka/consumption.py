"""Applying records from Kafka exactly once, whatever Faust delivers.

Around a rebalance Faust can repeat records or drop some that it had buffered. The store's positions
decide: a record below its partition's position is skipped, and a gap above it is read from Kafka.
"""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import OffsetOutOfRangeError

from ranvier.feeds.batches import Batch
from ranvier.schemas.errors import RanvierError, UnavailableError
from ranvier.schemas.records import Position
from ranvier.services.kafka.progress import (
    RecordsLostError,
    checked_progress,
    input_logs,
    progress_in,
)
from ranvier.services.kafka.records import Record, decode
from ranvier.services.kafka.topics import Log, reaching_kafka
from ranvier.services.pipeline import Pipeline
from ranvier.services.scan_files import ScanFileIntake
from ranvier.services.workspace import Workspace
from ranvier.store.positions import OvertakenError

_GAP_TIMEOUT_S = 30


class Consumption:
    def __init__(self, workspace: Workspace, pipeline: Pipeline) -> None:
        self._workspace = workspace
        self._pipeline = pipeline
        self._files = ScanFileIntake.from_network(workspace, is_checked=False)
        self._logs: list[Log] = []

    def resume_offsets(self) -> dict[tuple[str, int], int]:
        """Where to read each partition from. Raises `RecordsLostError` rather than skip any."""
        self.check_topics()
        partitions = checked_progress(self._workspace)
        for progress in partitions.values():
            if progress.is_lost:
                raise RecordsLostError(progress.position)
        self._logs = [progress.log for progress in partitions.values()]
        return {key: progress.position.next_offset for key, progress in partitions.items()}

    def check_topics(self) -> None:
        """A re-created topic starts its offsets again, which would look like repeats."""
        current = {log[:3] for log in input_logs(self._workspace)}
        for log in self._logs:
            if log[:3] not in current:
                raise RanvierError(f"{log.topic} was deleted or re-created; start the worker again")

    def apply(self, records: Sequence[Record]) -> None:
        by_partition: dict[tuple[str, int], dict[int, Record]] = {}
        for record in records:
            by_partition.setdefault(record[:2], {})[record.offset] = record
        while True:
            progress = progress_in(self._workspace, self._logs)
            batch, moves = Batch(), []
            for key, delivered in by_partition.items():
                before = progress[key].position
                if unapplied := self._unapplied(before, delivered):
                    moves.append((before, self._decode_into(batch, before, unapplied)))
            try:
                if moves:
                    self._pipeline.apply(batch, moves)
            except OvertakenError:
                continue
            return

    def _unapplied(self, position: Position, delivered: dict[int, Record]) -> list[Record]:
        wanted = range(position.next_offset, max(delivered) + 1)
        if all(offset in delivered for offset in wanted):
            return [delivered[offset] for offset in wanted]
        return self._read_from_kafka(position, wanted)

    def _read_from_kafka(self, position: Position, wanted: range) -> list[Record]:
        """A gap may be honest, as a transaction's marker is. Only the broker can tell."""
        settings, found = self._workspace.settings, []
        partition = TopicPartition(position.topic, position.partition)
        deadline = time.monotonic() + _GAP_TIMEOUT_S
        with (
            reaching_kafka(settings),
            closing(
                KafkaConsumer(bootstrap_servers=settings.brokers, auto_offset_reset="none")
            ) as consumer,
        ):
            consumer.assign([partition])
            consumer.seek(partition, wanted.start)
            while consumer.position(partition) < wanted.stop:
                if time.monotonic() > deadline:
                    raise UnavailableError(f"Kafka did not return the records of {position.topic}")
                try:
                    found += consumer.poll(timeout_ms=1000).get(partition, [])
                except OffsetOutOfRangeError:
                    raise RecordsLostError(position) from None
        return [
            Record(r.topic, r.partition, r.offset, r.timestamp * 1000, r.value, r.headers)
            for r in found
            if r.offset in wanted
        ]

    def _decode_into(self, batch: Batch, position: Position, records: Iterable[Record]) -> Position:
        stamp_us = position.last_stamp_us
        for record in records:
            item, stamp_us = decode(record, stamp_us)
            batch.add(self._files.take_in(item))
        return position._replace(next_offset=record.offset + 1, last_stamp_us=stamp_us)
