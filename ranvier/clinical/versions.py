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

Identity = tuple[str, str]
Rank = tuple[int, ...]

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


def has_derived_id(version: Version) -> bool:
    return version.type != "retraction" and "id" not in msgspec.json.decode(version.body)


def _ranks(version: Version, rival: Version) -> tuple[Rank, Rank]:
    """The later version wins. At the same instant a retraction does, and then content decides.

    Versions with a derived id and one stamp rank equally, and all count. They are the rows of one
    record, and must add up whether or not they arrive together.
    """
    if version.recorded_us != rival.recorded_us:
        return (version.recorded_us,), (rival.recorded_us,)
    return _rank_at_one_instant(version), _rank_at_one_instant(rival)


def _rank_at_one_instant(version: Version) -> Rank:
    return (0,) if has_derived_id(version) else (1, version.type == "retraction", version.digest)


class Ledger:
    """The known versions of some events, and what a batch of arrivals does to them."""

    def __init__(self, stored: Iterable[Version]) -> None:
        self._known: dict[Identity, list[Version]] = {}
        self._counting: dict[Identity, list[Version]] = {}
        for version in stored:
            self._known.setdefault((version.source, version.id), []).append(version)
            if version.superseded_in is None:
                self._counting.setdefault((version.source, version.id), []).append(version)
        self.added: list[Version] = []
        self.replacements: list[tuple[Version, Version]] = []
        """Each version that stopped counting, with the one that displaced it."""

    def enter(self, arrival: Arrival, version: Version) -> Fate:
        identity = version.source, version.id
        known, rivals = self._known.setdefault(identity, []), self._counting.get(identity, [])
        is_same = any(rival.digest == version.digest for rival in rivals)
        copies = [other for other in known if other.digest == version.digest]
        if arrival.event.recorded_at is not None:
            if any(other.recorded_us == version.recorded_us for other in copies):
                return Fate.DUPLICATE
        elif is_same:
            return Fate.DUPLICATE
        elif copies and not arrival.is_current_truth:
            return Fate.RESEND

        version.number = len(known) + 1
        known.append(version)
        self.added.append(version)
        rank, rivals_rank = _ranks(version, rivals[0]) if rivals else ((), ())
        if rank < rivals_rank:
            return Fate.OUTDATED
        if rank == rivals_rank:
            self._counting[identity], fate = [*rivals, version], Fate.STORED
        else:
            self._counting[identity] = [version]
            self.replacements += [(rival, version) for rival in rivals]
            fate = Fate.DUPLICATE if is_same else Fate.CORRECTED
        return Fate.RETRACTED if version.type == "retraction" else fate

    def counts(self, version: Version) -> bool:
        return any(each is version for each in self._counting[version.source, version.id])

    def is_alone(self, version: Version) -> bool:
        return len(self._known[version.source, version.id]) == 1

    def survivors(self) -> list[Version]:
        """The versions added that count."""
        return [version for version in self.added if self.counts(version)]
