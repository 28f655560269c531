"""`ranvier simulate`."""

import datetime as dt
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from ranvier.cli.shared import counted, home_option, progress_bars, say

if TYPE_CHECKING:
    from ranvier.schemas.events import Event


@click.command()
@home_option
@click.option("--patients", type=click.IntRange(min=1), default=1000, show_default=True)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option(
    "--until",
    type=click.DateTime(["%Y-%m-%d"]),
    default="2025-12-31",
    show_default=True,
    help="The last day of follow-up.",
)
@click.option(
    "--format",
    "format_",
    type=click.Choice(["jsonl", "csv"]),
    default="jsonl",
    show_default=True,
    help="One JSON Lines file, or one CSV file for each event type.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="cohort",
    show_default=True,
    help="The folder to write into.",
)
@click.option("--masks", is_flag=True, help="Write a lesion mask for each scan, for the CNN.")
@click.option(
    "--course",
    type=click.Choice(["cis", "rrms", "spms", "ppms"]),
    help="Every patient's course at the first visit, as in a trial.  [default: a clinic's mix]",
)
@click.option(
    "--visit-days",
    type=click.IntRange(min=7),
    default=182,
    show_default=True,
    help="The usual gap between visits.",
)
def simulate(
    home: Path | None,
    patients: int,
    seed: int,
    until: dt.datetime,
    format_: str,
    out: Path,
    masks: bool,
    course: str | None,
    visit_days: int,
) -> None:
    """Write a synthetic cohort as files that `ranvier ingest` reads, and print their names.

    The same seed gives the same files. Every event is marked as simulated, so a model trained on
    them scores only in a workspace made by `ranvier init --demo`.
    """
    from ranvier.simulation import cohort
    from ranvier.simulation.masks import with_masks
    from ranvier.simulation.scenario import CLINIC_MIX, CourseMix, Scenario

    mix = CourseMix(**{course: 1}) if course else CLINIC_MIX
    scenario = Scenario(course_mix=mix, visit_interval_days=visit_days)
    records, events = cohort.simulate(patients, seed, until=until.date(), scenario=scenario), 0
    out.mkdir(parents=True, exist_ok=True)
    with _files(out, format_) as write, progress_bars() as add_bar:
        bar = add_bar("Simulating", patients)
        for index, record in enumerate(records):
            if masks:
                record = with_masks(record, index, seed, out, until=until.date(), scenario=scenario)
            for event in record:
                write(event)
            events += len(record)
            bar.advance(1)
    say(f"Simulated {counted(events, 'event')} of {counted(patients, 'patient')}.")


@contextmanager
def _files(folder: Path, format_: str) -> Iterator[Callable[["Event"], None]]:
    """Gives the function that writes an event, and opens each file when it is first needed."""
    from functools import cache

    from ranvier.feeds.writing import WRITERS, WriteRows
    from ranvier.schemas.events import EVENT_TYPES, type_of

    with ExitStack() as opened:

        @cache
        def file_named(name: str) -> TextIO:
            path = folder / f"simulated_{name}.{format_}"
            click.echo(path)
            return opened.enter_context(path.open("w", encoding="utf-8", newline=""))

        @cache
        def writer_of(type_name: str) -> tuple[list[str], WriteRows]:
            fields = [name for name in EVENT_TYPES[type_name].__struct_fields__ if name != "extra"]
            file = file_named(type_name if format_ == "csv" else "events")
            return fields, WRITERS[format_](file, ["type", *fields])

        def write(event: "Event") -> None:
            fields, write_rows = writer_of(type_of(event))
            write_rows([[type_of(event), *(getattr(event, name) for name in fields)]])

        yield write
