"""Scoring the stream with a second model, whose risks are stored apart and never published.

The shadow follows the pipeline and is no part of it. It finds patients whose sequence has moved,
scores them from a snapshot and locks none of them, so its failure cannot hold up an event.
"""

from collections.abc import Iterator
from functools import partial

from ranvier.models.model import Model
from ranvier.schemas.predictions import Forecast
from ranvier.services.forecasting import estimate, mark_pending
from ranvier.services.histories import histories_of
from ranvier.services.promotion import check_may_score
from ranvier.services.vetting import check_cnn_is_live, vetted
from ranvier.services.workspace import Workspace, cnns_of
from ranvier.store import shadow
from ranvier.store.database import Transaction


def start_shadowing(workspace: Workspace, version: str) -> None:
    model = vetted(workspace, version)

    def work(transaction: Transaction) -> None:
        check_may_score(transaction, model)
        check_cnn_is_live(workspace, transaction, model)
        shadow.choose(transaction, version)

    workspace.database.write(work, access="exclusive")


def stop_shadowing(workspace: Workspace) -> None:
    workspace.database.write(partial(shadow.choose, chosen=None), access="exclusive")


def catch_up(workspace: Workspace, patients_per_step: int = 100) -> Iterator[int]:
    """Score the patients whom the shadow is behind on, yielding how many each step covered."""
    after = ""
    while True:
        with workspace.database.read() as transaction:
            version = shadow.version(transaction)
            sequences = shadow.behind(transaction, after, patients_per_step) if version else {}
            if version is None or not sequences:
                return
            made = _forecasts(transaction, workspace.model(version), sequences)
        workspace.database.write(
            partial(shadow.keep, scorer=version, sequences=sequences, made=made)
        )
        *_, after = sequences
        yield len(sequences)


def _forecasts(transaction: Transaction, model: Model, sequences: dict[str, int]) -> list[Forecast]:
    models = dict.fromkeys(model.outcomes, model)
    timelines, scans = histories_of(transaction, sequences, cnns_of(models))
    estimates = estimate(models, timelines, timelines.landmarks, Model.predict)
    mark_pending(estimates, {(scan.patient, scan.day) for scan in scans if scan.missing})
    return [
        Forecast(patient, day, sequences[patient], "rescore", own)
        for (patient, day), own in estimates.items()
    ]
