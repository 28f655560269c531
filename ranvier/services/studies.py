"""Running a published protocol on the cohort in the store."""

from collections.abc import Generator
from contextlib import closing

from ranvier.clinical.timelines import Timelines
from ranvier.schemas.errors import RanvierError
from ranvier.services.histories import whole_cohort
from ranvier.services.scan_analysis import standard_scans
from ranvier.services.workspace import Workspace
from ranvier.store import events
from ranvier.studies.catalogue import Entry
from ranvier.studies.protocol import Findings, Options, Progress, StudyCohort


def run_study(workspace: Workspace, entry: Entry, options: Options, progress: Progress) -> Findings:
    with workspace.database.read() as transaction:
        stock = events.take_stock(transaction)
        scans = standard_scans(workspace, transaction, entry.network) if entry.network else None
    if stock is None:
        raise RanvierError(f"{workspace.home} has no events yet (load some with `ranvier ingest`)")
    with closing(_chunks(workspace)) as chunks:
        return entry.load()(StudyCohort(chunks, stock.simulated, scans), options, progress)


def _chunks(workspace: Workspace) -> Generator[Timelines, None, None]:
    """One snapshot, released with its last chunk and not held through hours of fitting."""
    with workspace.database.read() as transaction:
        for (timelines, _), _ in whole_cohort(transaction):
            yield timelines
