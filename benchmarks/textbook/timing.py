"""Starting and timing the textbook stack."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from subprocess import Popen

import msgspec

from benchmarks.broker import Broker
from benchmarks.measuring import BenchmarkError, Measurement, cpu_spent
from benchmarks.textbook.features import Features
from benchmarks.workload import Workload
from ranvier.models.files import save_model
from ranvier.models.model import Model
from ranvier.schemas.events import Event
from ranvier.schemas.settings import Settings
from tests.servers import ROOT, free_ports, http_service, running, wait_for_start, wait_until

HISTORIES, EVENTS, PREDICTIONS = "textbook.histories", "textbook.events", "textbook.predictions"
_CHANGELOG = "textbook-histories-changelog"
_PARTITIONS = Settings().topic_partitions


def time_textbook(workload: Workload, model: Model, broker: Broker, folder: Path) -> Measurement:
    def process(events: list[Event]) -> None:
        expected = broker.count(PREDICTIONS) + len(events)
        broker.send((EVENTS, event.patient, event) for event in events)
        what = f"a prediction for each event on {PREDICTIONS}"
        wait_until(lambda: broker.count(PREDICTIONS) >= expected, what, 60 + len(events) / 10)

    broker.create([HISTORIES, EVENTS, PREDICTIONS], _PARTITIONS)
    with ExitStack() as started:
        worker, scorer = _start(started, model, broker, folder)
        broker.send((HISTORIES, *each) for each in workload.histories.items())
        wait_until(lambda: broker.count(_CHANGELOG) >= len(workload.histories), "the Table to fill")
        process(workload.warm_up)
        with cpu_spent(worker=worker, scorer=scorer) as cpu_s:
            process(workload.timed)

    published, sent = broker.read(PREDICTIONS), len(workload.warm_up) + len(workload.timed)
    if len(published) != sent:
        raise BenchmarkError(f"the textbook stack gave {len(published)} results for {sent} events")
    risks = {
        (message["patient"], message["date"], *column): risk
        for message in published
        for column, risk in zip(model.columns, message["risks"], strict=True)
    }

    def features_of(history: list[Event]) -> list[float]:
        return Features(model.features)(msgspec.to_builtins(history))

    note = f"{len(workload.timed):,} scoring calls, and one message for each"
    return Measurement("Textbook stack", len(workload.timed), cpu_s, risks, features_of, note)


def _start(
    started: ExitStack, model: Model, broker: Broker, folder: Path
) -> tuple[Popen[bytes], Popen[bytes]]:
    (port,) = free_ports(1)
    environment = os.environ | {
        "TEXTBOOK_MODEL": str(save_model(model, folder)),
        "TEXTBOOK_FEATURES": " ".join(model.features),
        "TEXTBOOK_BROKER": broker.address,
        "TEXTBOOK_PARTITIONS": str(_PARTITIONS),
        "TEXTBOOK_SCORER": f"http://127.0.0.1:{port}",
        "BENTOML_HOME": str(folder / "bentoml"),
    }
    serve = [sys.executable, "-m", "bentoml", "serve", "benchmarks.textbook.scorer:Scorer"]
    serve += ["--host", "127.0.0.1", "--port", str(port)]
    scorer = started.enter_context(
        http_service(serve, port, folder / "textbook-scorer.log", env=environment, cwd=ROOT)
    )
    work = [sys.executable, "-m", "benchmarks.textbook.worker", "--datadir", folder / "faust"]
    log = folder / "textbook-worker.log"
    worker = started.enter_context(running([*work, "worker"], log, env=environment, cwd=ROOT))
    wait_for_start(worker, log, lambda: "textbook worker is ready" in log.read_text())
    return worker, scorer
