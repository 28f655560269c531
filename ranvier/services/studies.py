"""Running a published protocol on the cohort in the store."""

from collections.abc import Generator
from contextlib import closing
from functools import partial

from ranvier.clinical.timelines import Timelines
from ranvier.models.networks.architectures import ARCHITECTURES
from ranvier.models.scans import Scans
from ranvier.schemas.errors import RanvierError
from ranvier.services.histories import whole_cohort
from ranvier.services.scan_analysis import prepared_volume
from ranvier.services.workspace import Workspace
from ranvier.store import events
from ranvier.store.database import Transaction
from ranvier.studies.catalogue import Entry
from ranvier.studies.protocol import Findings, Options, Progress, StudyCohort


def run_study(workspace: Workspace, entry: Entry, options: Options, progress: Progress) -> Findings:
    with workspace.database.read() as transaction:
        stock = events.take_stock(transaction)
        scans = _masks(workspace, transaction, entry.network) if entry.network else None
    if stock is None:
        raise RanvierError(f"{workspace.home} has no events yet (load some with `ranvier ingest`)")
    with closing(_chunks(workspace)) as chunks:
        return entry.load()(StudyCohort(chunks, stock.simulated, scans), options, progress)


def _chunks(workspace: Workspace) -> Generator[Timelines, None, None]:
    """One snapshot, released with its last chunk and not held through hours of fitting."""
    with workspace.database.read() as transaction:
        for (timelines, _), _ in whole_cohort(transaction):
            yield timelines


def _masks(workspace: Workspace, transaction: Transaction, network: str) -> Scans:
    days: dict[str, list[tuple[int, str]]] = {}
    for scan in (scan for (_, scans), _ in whole_cohort(transaction) for scan in scans):
        if scan.analysed.is_standard and scan.analysed.analysis is not None:
            days.setdefault(scan.patient, []).append((scan.day, scan.analysed.analysis))
    volume = partial(prepared_volume, workspace.images, ARCHITECTURES[network])
    return Scans(days, volume, workspace.home / "checkpoints")
