"""Training on the cohort in the store."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ranvier.clinical.series import patients_of
from ranvier.clinical.timelines import Timelines
from ranvier.models.cohort import gather
from ranvier.models.model import Model, Provenance
from ranvier.models.networks.architectures import ARCHITECTURES
from ranvier.models.recipes import Recipe
from ranvier.models.scans import Scans
from ranvier.models.training import train
from ranvier.schemas.dates import date_of
from ranvier.schemas.errors import RanvierError
from ranvier.services.histories import whole_cohort
from ranvier.services.promotion import register
from ranvier.services.scan_analysis import prepared_volume, restore_analyses
from ranvier.services.workspace import Workspace
from ranvier.store import events, imaging, patients
from ranvier.store.database import Transaction

OnStep = Callable[[int, int], None]


def train_and_register(
    workspace: Workspace, recipe: Recipe, on_read: OnStep, on_fit: OnStep
) -> Model:
    """Train on one snapshot of the store, so that the provenance names exactly what was used."""
    with workspace.database.read() as transaction:
        stock = events.take_stock(transaction)
        if stock is None:
            raise RanvierError(
                f"{workspace.home} has no events yet (load some with `ranvier ingest`)"
            )
        ids, ids_read, people = patients.count(transaction), 0, 0

        def chunks() -> Iterator[Timelines]:
            nonlocal ids_read, people
            for (timelines, _), covered in whole_cohort(transaction):
                yield timelines
                people += len(np.unique(patients_of(timelines.landmarks)))
                ids_read += covered
                on_read(ids_read, ids)

        cohort = gather(recipe, chunks(), _standard_scans(workspace, transaction, recipe))
    provenance = Provenance(
        patients=people,
        events=stock.events,
        simulated=stock.simulated,
        first_date=date_of(stock.first_day),
        last_date=date_of(stock.last_day),
        digest=stock.digest,
    )
    model = train(recipe, cohort, provenance, on_fit)
    register(workspace, model)
    return model


def _standard_scans(workspace: Workspace, transaction: Transaction, recipe: Recipe) -> Scans | None:
    if recipe.cnn == "none" or not imaging.has_findings(transaction):
        return None
    days: dict[str, list[tuple[int, str]]] = {}
    for histories, _ in whole_cohort(transaction):
        for scan in histories.scans:
            if scan.mask and scan.analysed.is_standard:
                restore_analyses(workspace.images, [scan])
                days.setdefault(scan.patient, []).append((scan.day, scan.mask))
    volume = partial(prepared_volume, workspace.images, ARCHITECTURES[recipe.cnn])
    return Scans(days, volume, workspace.home / "checkpoints")
