"""Which version of an event counts."""

import copy
from collections.abc import Iterable
from hashlib import blake2b

import msgspec

from ranvier.clinical.facts import facts_of
from ranvier.schemas.dates import day_of, microseconds_of
from ranvier.schemas.events import Merge, Mri, Retraction, id_of, type_of
from ranvier.schemas.intake import Arrival, Fate
from ranvier.schemas.records import Version
from ranvier.schemas.scans import Scan

_encode = msgspec.json.Encoder(order="deterministic").encode


def version_of(arrival: Arrival) -> Version:
    event = copy.copy(arrival.event)
    recorded_at, event.recorded_at = event.recorded_at, None
    body = _encode(event)
    is_retraction = isinstance(event, Retraction)
    return Version(
        id=id_of(event),
        source=event.source,
        number=0,
        recorded_us=arrival.stamp_us if recorded_at is None else microseconds_of(recorded_at),
        digest=int.from_bytes(blake2b(body, digest_size=8).digest(), signed=True),
        type=type_of(event),
        patient=None if is_retraction else event.patient,
        merge_into=event.into if isinstance(event, Merge) else None,
        day=None if is_retraction or event.date is None else day_of(event.date),
        simulated=event.simulated,
        body=body.decode(),
        facts=facts_of(event),
        scan=_scan_of(event) if isinstance(event, Mri) else None,
    )


def _scan_of(mri: Mri) -> str | None:
    if mri.lesion_mask is None and mri.segmentation is None:
        return None  # an image alone yields nothing: Ranvier does not segment
    return _encode(msgspec.convert(mri, Scan, from_attributes=True)).decode()


def precedence(version: Version) -> tuple[int, bool, int]:
    """The later version wins. At the same instant a retraction does, and then content decides."""
    return version.recorded_us, version.type == "retraction", version.digest


class Ledger:
    """The known versions of some events, and what a batch of arrivals does to them."""

    def __init__(self, stored: Iterable[Version]) -> None:
        self._known: dict[tuple[str, str], list[Version]] = {}
        self._stored_winners: dict[tuple[str, str], Version] = {}
        for version in stored:
            self._known.setdefault((version.source, version.id), []).append(version)
            if version.superseded_in is None:
                self._stored_winners[version.source, version.id] = version
        self._winners = dict(self._stored_winners)
        self.added: list[Version] = []

    def enter(self, arrival: Arrival, version: Version) -> Fate:
        identity = version.source, version.id
        known = self._known.setdefault(identity, [])
        winner = self._winners.get(identity)
        if winner is not None:
            copies = [other for other in known if other.digest == version.digest]
            if arrival.event.recorded_at is not None:
                if any(other.recorded_us == version.recorded_us for other in copies):
                    return Fate.DUPLICATE
            elif winner.digest == version.digest:
                return Fate.DUPLICATE
            elif copies and not arrival.is_current_truth:
                return Fate.RESEND

        version.number = len(known) + 1
        known.append(version)
        self.added.append(version)
        if winner is not None and precedence(version) < precedence(winner):
            return Fate.OUTDATED
        self._winners[identity] = version
        if version.type == "retraction":
            return Fate.RETRACTED
        if winner is None:
            return Fate.STORED
        return Fate.DUPLICATE if winner.digest == version.digest else Fate.CORRECTED

    def counts(self, version: Version) -> bool:
        return self._winners[version.source, version.id] is version

    def is_alone(self, version: Version) -> bool:
        return len(self._known[version.source, version.id]) == 1

    def replacements(self) -> list[tuple[Version | None, Version]]:
        """For each event whose winner changed: the stored version displaced, and the new one."""
        return [
            (self._stored_winners.get((version.source, version.id)), version)
            for version in self.added
            if self.counts(version)
        ]
