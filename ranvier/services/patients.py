"""What the store knows about one patient."""

from collections.abc import Collection
from typing import Any

import msgspec

from ranvier.clinical.merges import MergeGroups
from ranvier.clinical.series import FIRST_DAY
from ranvier.schemas.api import PatientEvents, PatientPredictions
from ranvier.schemas.dates import timestamp_of
from ranvier.schemas.predictions import predictions_of
from ranvier.schemas.records import Version
from ranvier.services.histories import histories_of
from ranvier.services.scans import ScanState
from ranvier.store import events, forecasts, patients, registry
from ranvier.store.database import Transaction

NO_MODEL = "this workspace has no model yet, so there are no risks; `ranvier train` fits one"


def predictions_for(
    transaction: Transaction, patient: str, *, history: bool
) -> PatientPredictions | None:
    """An id that was merged away answers with its survivor's predictions."""
    if (survivor := _survivor(transaction, patient)) is None:
        return None
    current = forecasts.current(transaction, {survivor: FIRST_DAY})
    issued = forecasts.history(transaction, {patient: FIRST_DAY}) if history else None
    return PatientPredictions(
        patient=survivor,
        latest=list(predictions_of(current[-1:])),
        predictions=list(predictions_of(current)),
        history=None if issued is None else list(predictions_of(issued)),
        note=None if registry.live(transaction).versions else NO_MODEL,
    )


def events_for(transaction: Transaction, patient: str, sequence: int) -> PatientEvents | None:
    """The events that counted for this patient when predictions with that sequence were issued."""
    if not patients.is_known(transaction, patient):
        return None
    groups = MergeGroups(events.links_reaching(transaction, [patient], sequence))
    survivor = groups.survivor(patient)
    versions = events.counted_versions(transaction, groups.members(survivor), sequence)
    return PatientEvents(survivor, [as_sent(version) for version in versions])


def scans_for(
    transaction: Transaction, patient: str, cnns: Collection[str]
) -> list[ScanState] | None:
    survivor = _survivor(transaction, patient)
    return None if survivor is None else histories_of(transaction, [survivor], cnns).scans


def _survivor(transaction: Transaction, patient: str) -> str | None:
    if not patients.is_known(transaction, patient):
        return None
    return MergeGroups(events.links_reaching(transaction, [patient])).survivor(patient)


def as_sent(version: Version) -> dict[str, Any]:
    """The event's JSON fields, with its stamp, in a form that can be sent again."""
    fields: dict[str, Any] = msgspec.json.decode(version.body)
    return fields | {"id": version.id, "recorded_at": timestamp_of(version.recorded_us)}
