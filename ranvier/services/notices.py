"""What a sender should hear about events that were accepted."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from ranvier.clinical.drugs import efficacy_of
from ranvier.clinical.facts import MEASURES, TIMELESS
from ranvier.clinical.series import LAST_DAY
from ranvier.clinical.timelines import Timelines
from ranvier.clinical.versions import Ledger, has_derived_id
from ranvier.schemas.dates import date_of
from ranvier.schemas.events import Mri, Treatment, id_of
from ranvier.schemas.intake import Arrival, Fate, Notice, Refusal
from ranvier.schemas.measures import Kind
from ranvier.schemas.records import Version
from ranvier.services.scans import ScanState

SCAN_PLACE = "scan of"


def about_arrivals(arrivals: Sequence[Arrival], fates: Sequence[Fate]) -> Iterator[Notice]:
    for arrival, fate in zip(arrivals, fates, strict=True):
        event = arrival.event
        if fate is Fate.RESEND:
            message = (
                f"{arrival.place} repeats a superseded version of {id_of(event)} and changed "
                "nothing (if it is meant, give it a recorded_at, or use ingest --current)"
            )
            yield Notice("resend", event.patient or "", message)
        elif isinstance(event, Mri) and (event.image or event.brain_mask) and not event.lesion_mask:
            message = (
                f"scan of {event.date}: Ranvier does not segment images, so one is used only with "
                "a lesion_mask in the same event"
            )
            yield Notice("scan_incomplete", event.patient, message)
        elif isinstance(event, Treatment) and not efficacy_of(event.drug):
            message = f"{event.drug!r} is not a known disease-modifying drug, so it changes no risk"
            yield Notice("unknown_drug", "", message)


def about_retractions(ledger: Ledger) -> Iterator[Notice]:
    """A retraction may come before its target, but more often it has the wrong id or source."""
    for version in ledger.added:
        if version.type == "retraction" and ledger.is_alone(version):
            message = (
                f"source {version.source} has sent no event {version.id}, so nothing was "
                "withdrawn; the retraction applies if an earlier version arrives"
            )
            yield Notice("unknown_target", "", message)


def about_replacement(old: Version, new: Version) -> Iterator[Notice]:
    """A correction that looks more like two tables, or two rows, sharing an id by accident."""
    if old.patient is None or new.patient is None:
        return
    if (old.type, old.patient) != (new.type, new.patient):
        message = (
            f"the {old.type} with id {old.id} was replaced by a {new.type} of {new.patient} (if "
            "these are two events, give each table its own source)"
        )
        yield Notice("event_replaced", old.patient, message)
    elif has_derived_id(new) or not old.stored_in:
        fields = msgspec.json.decode(new.body)
        if lost := [name for name in msgspec.json.decode(old.body) if name not in fields]:
            message = (
                f"the new version of {new.id} no longer has {', '.join(lost)} (to add to an event "
                "instead of correcting it, give the addition its own id or source)"
            )
            yield Notice("values_removed", new.patient, message)


def about_conflicts(timelines: Timelines, changed_from: Mapping[str, int]) -> Iterator[Notice]:
    for patient, day, variable, kept, dropped in timelines.conflicts():
        if day >= changed_from.get(patient, LAST_DAY):
            when = "" if day == TIMELESS else f" on {date_of(day)}"
            measure = MEASURES.get(variable)
            if measure is not None and measure.kind is Kind.TEXT:
                message = f"{variable}{when} is given in two ways"
            else:
                loser, winner = _in_words(variable, dropped), _in_words(variable, kept)
                message = f"{variable}{when} is given as {loser} and as {winner}; {winner} counts"
            yield Notice("conflict", patient, message)


def about_scans(scans: Iterable[ScanState]) -> Iterator[Notice]:
    for scan in scans:
        if scan.note and not scan.analysed.is_refused:
            message = f"scan of {date_of(scan.day)}: {scan.note}"
            yield Notice("scan_incomplete", scan.patient, message)


def refused_scans(scans: Iterable[ScanState]) -> Iterator[Refusal]:
    """The event itself stands, with any measures that it gave."""
    for scan in scans:
        if scan.analysed.note and scan.analysed.is_refused:
            place = f"{SCAN_PLACE} {scan.patient} on {date_of(scan.day)}"
            yield Refusal(scan.analysed.note, place, msgspec.json.encode(scan.scan))


def _in_words(variable: str, value: float) -> str:
    if variable not in MEASURES:
        return date_of(int(value))
    return str(MEASURES[variable].from_number(value))
