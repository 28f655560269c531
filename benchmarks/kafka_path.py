"""`make bench`: Ranvier's Kafka path beside the textbook stack, in events per CPU-second."""

import os
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import click
from rich.console import Console
from rich.table import Column, Table

from benchmarks.agreement import check_agreement
from benchmarks.broker import Broker
from benchmarks.cluster import Cluster
from benchmarks.measuring import BenchmarkError, Measurement
from benchmarks.textbook.timing import time_textbook
from benchmarks.workload import Workload, draw_workload
from ranvier.models.model import Model
from ranvier.schemas.events import type_of
from ranvier.schemas.settings import Settings
from tests.servers import MissingProgramError, kafka_broker, postgres_server

PEERS = (time_textbook,)

_PROCESSES = ("worker", "scorer", "database")
# Idle maths threads spin, which would count as CPU on whichever side makes more calls.
_ENVIRONMENT = {"BENTOML_DO_NOT_TRACK": "true", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_COUNT = click.IntRange(min=1)


@click.command(context_settings={"show_default": True})
@click.option("--patients", type=_COUNT, default=6000, help="Patients in the timed stream.")
@click.option("--events-each", type=_COUNT, default=1, help="Events streamed for each patient.")
@click.option("--warm-up", type=_COUNT, default=500, help="Other patients, streamed first.")
@click.option("--train-on", type=_COUNT, default=1000, help="Patients that the model learns from.")
@click.option("--batch-size", type=_COUNT, default=Settings().batch_size, help="Ranvier's setting.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="The simulator's seed.")
def main(
    patients: int, events_each: int, warm_up: int, train_on: int, batch_size: int, seed: int
) -> None:
    """Time each side on the same simulated events, and fail unless their risks agree."""
    os.environ.update(_ENVIRONMENT)
    _say("Simulating patients")
    workload = draw_workload(patients, warm_up, events_each, seed)
    try:
        model, ours, peers = _measure(workload, train_on, batch_size)
        agreements = [check_agreement(ours, peer, workload, model) for peer in peers]
    except (BenchmarkError, MissingProgramError) as error:
        raise click.ClickException(str(error)) from None
    _describe(workload, model)
    Console().print(_table([ours, *peers]))
    for side in (ours, *peers):
        click.echo(f"{side.side}: {side.note}.")
    for peer, agreement in zip(peers, agreements, strict=True):
        click.echo(agreement)
        ratio = ours.events_per_cpu_s / peer.events_per_cpu_s
        click.echo(f"Events per CPU-second, Ranvier / {peer.side}: {ratio:.1f}")


def _measure(
    workload: Workload, train_on: int, batch_size: int
) -> tuple[Model, Measurement, list[Measurement]]:
    with (
        tempfile.TemporaryDirectory(prefix="ranvier-bench-") as name,
        kafka_broker() as address,
        closing(Broker(address)) as broker,
    ):
        with postgres_server() as postgres:
            _say("Training the model and loading the histories")
            cluster = Cluster(postgres, Path(name), batch_size)
            model = cluster.load(workload, train_on)
            _say("Timing Ranvier")
            ours = cluster.time(workload, model, broker)
        _say("Timing its peers")
        return model, ours, [time_peer(workload, model, broker, Path(name)) for time_peer in PEERS]


def _describe(workload: Workload, model: Model) -> None:
    events = workload.timed
    mix = Counter(map(type_of, events)).most_common()
    learners = ", ".join(f"{name}: {outcome.learner}" for name, outcome in model.outcomes.items())
    click.echo(
        f"{len(events):,} simulated events of {len({event.patient for event in events}):,} "
        f"patients, after a mean history of {workload.mean_history:.1f} events\n"
        f"({', '.join(f'{kind} {count / len(events):.0%}' for kind, count in mix)}).\n"
        f"{len(model.features)} features and {len(model.columns)} risks ({learners})."
    )


def _table(sides: list[Measurement]) -> Table:
    headings = [*(f"{process} µs" for process in (*_PROCESSES, "total")), "events/CPU-s"]
    table = Table("CPU per event", *(Column(text, justify="right") for text in headings), box=None)
    for side in sides:
        seconds = [*map(side.cpu_s.get, _PROCESSES), sum(side.cpu_s.values())]
        cells = ["-" if each is None else f"{each / side.events * 1e6:,.0f}" for each in seconds]
        table.add_row(side.side, *cells, f"{side.events_per_cpu_s:,.0f}")
    return table


def _say(step: str) -> None:
    click.echo(f"{step}...", err=True)


if __name__ == "__main__":
    main()
