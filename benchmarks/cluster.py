"""Setting up and timing Ranvier's Kafka path, through the commands that an operator runs."""

import os
import subprocess
from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path

import msgspec
import psycopg

from benchmarks.broker import Broker
from benchmarks.measuring import BenchmarkError, Measurement, Risks, cpu_spent
from benchmarks.workload import Workload
from ranvier.clinical.features import compute_features
from ranvier.clinical.timelines import Timelines
from ranvier.models.model import Model
from ranvier.schemas.events import Event, Mri, Relapse, Visit
from ranvier.schemas.settings import Settings
from ranvier.services.kafka.topics import Topics
from tests.servers import (
    RANVIER,
    Postgres,
    free_ports,
    http_service,
    running,
    wait_for_start,
    wait_until,
)

_TOPICS = Topics.of(Settings())

# A batch leaves the outbox only once the broker has acknowledged its predictions.
_PUBLISHED = "SELECT sum(next_offset) >= %s AND NOT EXISTS (SELECT FROM outbox) FROM positions"
_LAST_BATCH = "SELECT max(stored_in) FROM events"
_BATCHES_SINCE = """
    SELECT count(*), count(DISTINCT stored_in), count(DISTINCT (stored_in, patient))
    FROM events WHERE stored_in > %s
"""


class Cluster:
    """One workspace on PostgreSQL."""

    def __init__(self, postgres: Postgres, folder: Path, batch_size: int) -> None:
        self._postgres = postgres
        self._folder = folder
        self._url = postgres.new_database()
        self._environment = {
            **{name: v for name, v in os.environ.items() if not name.startswith("RANVIER_")},
            "RANVIER_HOME": str(folder / "home"),
            "RANVIER_DATABASE_URL": self._url,
        }
        self._batch_size = batch_size

    def load(self, workload: Workload, training_patients: int) -> Model:
        """Train the default model on the first histories, then store and score them all."""
        histories = list(workload.histories.values())
        self._ranvier("init", "--demo")
        self._ingest(chain(*histories[:training_patients]))
        self._ranvier("train", "--no-report")
        if others := histories[training_patients:]:
            self._ingest(chain(*others))
        (path,) = (self._folder / "home" / "models").iterdir()
        return Model(path.read_bytes())

    def time(self, workload: Workload, model: Model, broker: Broker) -> Measurement:
        (port,) = free_ports(1)
        environment = self._environment | {
            "RANVIER_KAFKA_BROKERS": broker.address,
            "RANVIER_PORT": str(port),
            "RANVIER_BATCH_SIZE": str(self._batch_size),
        }
        scorer_log, worker_log = self._folder / "scorer.log", self._folder / "worker.log"
        with (
            psycopg.connect(self._url, autocommit=True) as store,
            http_service([*RANVIER, "serve"], port, scorer_log, env=environment) as scorer,
            running([*RANVIER, "worker"], worker_log, env=environment) as worker,
        ):
            wait_for_start(worker, worker_log, lambda: "consuming" in worker_log.read_text())
            # The load's deferred work is kept out of the timing, and the stream's is kept in.
            store.execute("VACUUM ANALYZE")
            store.execute("CHECKPOINT")
            _process(workload.warm_up, broker, store)
            (last_batch,) = store.execute(_LAST_BATCH).fetchone()
            with cpu_spent(worker=worker, scorer=scorer, database=self._postgres.process) as cpu_s:
                _process(workload.timed, broker, store)
                store.execute("CHECKPOINT")
            events, batches, patients = store.execute(_BATCHES_SINCE, [last_batch]).fetchone()
        if events != len(workload.timed):
            raise BenchmarkError(f"Ranvier stored {events} of {len(workload.timed)} events")
        note = f"{batches:,} batches, with {events / patients:.2f} events for each patient in one"
        risks = _published_risks(workload, broker)
        return Measurement("Ranvier", events, cpu_s, risks, partial(_features_of, model), note)

    def _ingest(self, events: Iterable[Event]) -> None:
        path = self._folder / "histories.jsonl"
        path.write_bytes(msgspec.json.Encoder().encode_lines(events))
        self._ranvier("ingest", str(path))

    def _ranvier(self, *arguments: str) -> None:
        ran = subprocess.run(
            [*RANVIER, *arguments], env=self._environment, capture_output=True, text=True
        )
        if ran.returncode:
            raise BenchmarkError(f"ranvier {arguments[0]} failed:\n{ran.stderr}")


def _process(events: list[Event], broker: Broker, store: psycopg.Connection) -> None:
    broker.send(
        (_TOPICS.mri if isinstance(event, Mri) else _TOPICS.visits, event.patient, event)
        for event in events
    )
    sent = sum(map(broker.count, _TOPICS.inputs))
    wait_until(
        lambda: store.execute(_PUBLISHED, [sent]).fetchone()[0],
        "the worker to publish every prediction",
        seconds=60 + len(events) / 10,
    )


def _published_risks(workload: Workload, broker: Broker) -> Risks:
    """Raises `BenchmarkError` if a day that the stream made a landmark has no prediction."""
    messages = sorted(broker.read(_TOPICS.predictions), key=lambda message: message["sequence"])
    latest = {(m["patient"], m["date"], m["outcome"], m["horizon_years"]): m for m in messages}
    # A second event on one day is published only if it changes a risk.
    expected = _landmarks(workload.timed) - _landmarks(chain(*workload.histories.values()))
    if silent := expected - {key[:2] for key in latest}:
        raise BenchmarkError(f"Ranvier left out {len(silent)} landmarks, such as {min(silent)}")
    return {key: message["risk"] for key, message in latest.items() if message["risk"] is not None}


def _features_of(model: Model, history: list[Event]) -> list[float]:
    timelines = Timelines.from_events(history)
    return compute_features(timelines, timelines.landmarks, model.features)[-1].tolist()


def _landmarks(events: Iterable[Event]) -> set[tuple[str, str]]:
    return {(e.patient, e.date) for e in events if isinstance(e, Visit | Relapse | Mri)}
