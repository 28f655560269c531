"""`ranvier ingest`."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ranvier.cli.shared import (
    count_down,
    counted,
    home_option,
    open_workspace,
    progress_bars,
    report_failed_scans,
    rescore,
    say,
)

if TYPE_CHECKING:
    from ranvier.services.loading import Tally
    from ranvier.services.workspace import Workspace

SOME_INPUT_REFUSED = 3
_NOTICES_SHOWN_PER_KIND = 3


@click.command()
@home_option
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FILE..."
)
@click.option(
    "--map",
    "mapping_file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A TOML file that says what a table's columns mean.",
)
@click.option(
    "--current",
    is_flag=True,
    help="The files are the truth now, even where they repeat a version that was superseded.",
)
@click.option("--no-wait", is_flag=True, help="With Kafka, return once the broker has the events.")
def ingest(
    home: Path | None, files: list[Path], mapping_file: Path | None, current: bool, no_wait: bool
) -> None:
    """Load events from JSON Lines or CSV, and return once they are stored and scored.

    Loading a file again is safe, and a corrected file corrects. A bad line is refused alone and
    kept for `ranvier export rejected`; the exit status is then 3. An mri event's files are found
    relative to the file that names them, and copied into the workspace.

    \b
    ranvier ingest events.jsonl
    ranvier ingest visits.csv --map clinic.toml
    """
    from ranvier.feeds.batches import Staging
    from ranvier.feeds.files import read_file
    from ranvier.feeds.mapping import load_mapping
    from ranvier.schemas.dates import now_us
    from ranvier.services.intake import Intake
    from ranvier.services.loading import load
    from ranvier.services.scan_files import ScanFileIntake

    started_us = now_us()
    mapping = load_mapping(mapping_file) if mapping_file else None
    with open_workspace(home) as workspace, Intake(workspace) as intake:
        with closing(Staging()) as staging, progress_bars() as add_bar:
            reading = add_bar("Reading", sum(path.stat().st_size for path in files))
            for path in files:
                take_in = ScanFileIntake.beside(workspace, path.parent).take_in
                staging.add_file(map(take_in, read_file(path, mapping, reading.advance)))
            sending = add_bar("Sending" if intake.is_queued else "Storing", staging.size)
            size = workspace.settings.batch_size
            tally = load(staging, intake, size, sending.advance, is_current_truth=current)
        _report(tally)
        if not intake.is_queued:
            rescore(workspace)
        elif not no_wait:
            count_down("Waiting for the workers", intake.backlog())
            count_down("Waiting for the scans", intake.scan_backlog())
            say("The workers have stored and scored them.")
            report_failed_scans(workspace)
        _report_notices(workspace, started_us)
        refused_scans = _report_refused_scans(workspace, started_us)
    if tally.first_refusals or refused_scans:
        raise SystemExit(SOME_INPUT_REFUSED)


def _report(tally: "Tally") -> None:
    from ranvier.schemas.intake import Fate

    for refusal in tally.first_refusals:
        say(f"{refusal.place}: {refusal.reason}")
    if more := tally.fates[Fate.REFUSED] - len(tally.first_refusals):
        say(f"... and {more:,} more; `ranvier export rejected` lists them all")
    fates = ", ".join(f"{tally.fates[fate]:,} {fate}" for fate in Fate if tally.fates[fate])
    click.echo(f"{counted(tally.fates.total(), 'event')}{': ' if fates else ''}{fates}")


def _report_refused_scans(workspace: "Workspace", since_us: int) -> int:
    """Some faults of a scan's files, such as an image that does not fit its mask, show late."""
    from ranvier.services.notices import SCAN_PLACE
    from ranvier.store import reports

    count = 0
    with workspace.database.read() as transaction:
        for _, refusal in reports.refusals_since(transaction, since_us):
            if refusal.place.startswith(f"{SCAN_PLACE} "):
                say(f"{refusal.place}: {refusal.reason}")
                count += 1
    return count


def _report_notices(workspace: "Workspace", since_us: int) -> None:
    from ranvier.services.patients import NO_MODEL
    from ranvier.store import registry, reports

    kinds: Counter[str] = Counter()
    with workspace.database.read() as transaction:
        for _, notice in reports.notices_since(transaction, since_us):
            kinds[notice.kind] += 1
            if kinds[notice.kind] <= _NOTICES_SHOWN_PER_KIND:
                say(f"Note: {f'{notice.patient}: ' if notice.patient else ''}{notice.message}")
        has_model = bool(registry.live(transaction).versions)
    for kind, count in kinds.items():
        if count > _NOTICES_SHOWN_PER_KIND:
            say(f"Note: {count:,} notices of kind {kind} in all; see `ranvier export notices`")
    if not has_model:
        say(f"Note: {NO_MODEL}")
