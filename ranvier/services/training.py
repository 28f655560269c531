"""Training on the cohort in the store."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ranvier.clinical.facts import code_of
from ranvier.clinical.series import patients_of
from ranvier.clinical.timelines import Timelines
from ranvier.models.cohort import Cohort, gather
from ranvier.models.model import Model, Provenance
from ranvier.models.recipes import Recipe
from ranvier.models.training import Training, train_keeping_risks
from ranvier.schemas.dates import date_of
from ranvier.schemas.decoding import decode_event
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.events import Patient
from ranvier.services.histories import whole_cohort
from ranvier.services.promotion import register
from ranvier.services.scan_analysis import standard_scans
from ranvier.services.workspace import Workspace
from ranvier.store import events, imaging, patients
from ranvier.store.database import Transaction

OnStep = Callable[[int, int], None]


class Trained(NamedTuple):
    """A registered model, with what its report needs."""

    training: Training
    cohort: Cohort
    site_names: dict[float, str]

    @property
    def model(self) -> Model:
        return self.training.model


def train_and_register(
    workspace: Workspace, recipe: Recipe, on_read: OnStep, on_fit: OnStep
) -> Trained:
    """Train on one snapshot of the store, so that the provenance names exactly what was used."""
    with workspace.database.read() as transaction:
        stock = events.take_stock(transaction)
        if stock is None:
            raise RanvierError(
                f"{workspace.home} has no events yet (load some with `ranvier ingest`)"
            )
        ids, ids_read, people = patients.count(transaction), 0, 0
        patient_by_site: dict[float, str] = {}

        def chunks() -> Iterator[Timelines]:
            nonlocal ids_read, people
            for (timelines, _), covered in whole_cohort(transaction):
                yield timelines
                people += len(np.unique(patients_of(timelines.landmarks)))
                sites = timelines["site"]
                owners = (patient for patient, _ in timelines.locate(sites.moments))
                patient_by_site.update(zip(sites.values.tolist(), owners, strict=True))
                ids_read += covered
                on_read(ids_read, ids)

        has_cnn = recipe.cnn != "none" and imaging.has_findings(transaction)
        scans = standard_scans(workspace, transaction, recipe.cnn) if has_cnn else None
        cohort = gather(recipe, chunks(), scans)
        site_names = _site_names(transaction, set(patient_by_site.values()))
    provenance = Provenance(
        patients=people,
        events=stock.events,
        simulated=stock.simulated,
        first_date=date_of(stock.first_day),
        last_date=date_of(stock.last_day),
        digest=stock.digest,
    )
    training = train_keeping_risks(recipe, cohort, provenance, on_fit)
    register(workspace, training.model)
    return Trained(training, cohort, site_names)


def write_model_report(workspace: Workspace, trained: Trained, on_step: OnStep) -> Path:
    # Imported here, because Matplotlib and statsmodels take a second to load.
    from ranvier.models.validation.model_report import model_report
    from ranvier.reports.writing import write_report

    report = model_report(trained.training, trained.cohort, trained.site_names, on_step)
    return write_report(report, workspace.home / "reports" / trained.model.version)


def _site_names(transaction: Transaction, examples: set[str]) -> dict[float, str]:
    """A timeline holds only a site's code, so its name is read from one patient's events."""
    merged = events.linked_patients(events.links_reaching(transaction, examples))
    versions = events.counted_versions(transaction, examples | merged)
    records = (decode_event(each.body.encode()) for each in versions if each.type == "patient")
    return {code_of(r.site): r.site for r in records if isinstance(r, Patient) and r.site}
