"""The cache of imaging results, and the scans that wait for some."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import msgspec
from sqlalchemy import bindparam, delete, func, select, tuple_, update

from ranvier.schemas.dates import now_us
from ranvier.schemas.scans import Finding
from ranvier.store.database import GIVEN, Transaction
from ranvier.store.tables import findings, pending_scans

_p = pending_scans.c
_OF_GIVEN_PATIENTS = _p.patient.in_(select(GIVEN.c.key))
_FINDINGS = select(findings.c.task, findings.c.finding).where(
    findings.c.task.in_(select(GIVEN.c.key))
)
_UNCLAIMED = (
    select(_p.patient)
    .where(_p.claimed_us < bindparam("expired_us"))
    .order_by(_p.claimed_us, _p.at_us)
    .limit(bindparam("most"))
)
_decode = msgspec.json.Decoder(Finding).decode


class PendingScan(NamedTuple):
    patient: str
    day: int
    is_live: bool


def findings_of(transaction: Transaction, tasks: Collection[str]) -> dict[str, Finding]:
    rows = transaction.run_for(tasks, _FINDINGS) if tasks else ()
    return {task: _decode(finding) for task, finding in rows}


def add_findings(
    transaction: Transaction, found: Mapping[str, Finding], lacks_extra: bool = False
) -> None:
    """The first result of a task stands, so every reader sees the same one."""
    rows = [
        {"task": task, "finding": msgspec.json.encode(finding).decode(), "lacks_extra": lacks_extra}
        for task, finding in sorted(found.items())
    ]
    insert = transaction.dialect.insert_into(findings).on_conflict_do_nothing()
    transaction.connection.execute(insert, rows)


def has_findings(transaction: Transaction, *, lacking_extra: bool = False) -> bool:
    statement = select(findings.c.task).limit(1)
    if lacking_extra:
        statement = statement.where(findings.c.lacks_extra)
    return transaction.run(statement).first() is not None


def forget_findings_lacking_extra(transaction: Transaction) -> None:
    transaction.run(delete(findings).where(findings.c.lacks_extra))


def add_pending(transaction: Transaction, scans: Iterable[PendingScan]) -> None:
    rows = [scan._asdict() | {"at_us": now_us(), "claimed_us": 0} for scan in sorted(scans)]
    if rows:
        insert = transaction.dialect.insert_into(pending_scans).on_conflict_do_nothing()
        transaction.connection.execute(insert, rows)


def pending_of(transaction: Transaction, patients: Iterable[str]) -> list[PendingScan]:
    statement = select(_p.patient, _p.day, _p.is_live).where(_OF_GIVEN_PATIENTS)
    return [PendingScan(*row) for row in transaction.run_for(patients, statement)]


def remove_pending(transaction: Transaction, scans: Collection[tuple[str, int]]) -> None:
    if scans:
        transaction.run(delete(pending_scans).where(tuple_(_p.patient, _p.day).in_(list(scans))))


def count_pending(transaction: Transaction, queued_before_us: int | None = None) -> int:
    """All pending scans, or those queued before a time that are worth waiting for."""
    statement = select(func.count()).select_from(pending_scans)
    if queued_before_us is not None:
        statement = statement.where(_p.at_us < queued_before_us, _p.failure.is_(None))
    return int(transaction.run(statement).scalar_one())


def note_failure(transaction: Transaction, patient: str, day: int, failure: str) -> None:
    """The scan keeps its claim, so it is tried again only when that runs out."""
    failed = update(pending_scans).where(_p.patient == patient, _p.day == day)
    transaction.run(failed.values(failure=failure, claimed_us=now_us()))


def failures(transaction: Transaction) -> dict[tuple[str, int], str]:
    statement = select(_p.patient, _p.day, _p.failure).where(_p.failure.is_not(None))
    return {(patient, day): failure for patient, day, failure in transaction.run(statement)}


def retry_failures(transaction: Transaction) -> None:
    failed = update(pending_scans).where(_p.failure.is_not(None))
    transaction.run(failed.values(failure=None, claimed_us=0))


def unclaimed(transaction: Transaction, expired_us: int, most: int) -> list[str]:
    """The patients of the scans that have waited longest, and that nobody is working on."""
    return sorted(set(transaction.run(_UNCLAIMED, expired_us=expired_us, most=most).scalars()))


def set_claim(transaction: Transaction, patients: Iterable[str], claimed_us: int) -> None:
    """A claim only saves work: if two workers take one patient, both reach the same result."""
    claim = update(pending_scans).where(_OF_GIVEN_PATIENTS).values(claimed_us=claimed_us)
    transaction.run_for(patients, claim)
