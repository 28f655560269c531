"""Refused input and notices. A repeat of either is kept once, with its latest time."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Any

import msgspec
from sqlalchemy import Table, select

from ranvier.schemas.dates import now_us
from ranvier.schemas.intake import Notice, Refusal
from ranvier.store.database import Transaction
from ranvier.store.tables import notices, refusals


def add_refusals(transaction: Transaction, refused: Iterable[Refusal]) -> None:
    _add(transaction, refusals, refused)


def add_notices(transaction: Transaction, noticed: Iterable[Notice]) -> None:
    _add(transaction, notices, noticed)


def refusals_since(transaction: Transaction, since_us: int = 0) -> Iterator[tuple[int, Refusal]]:
    for row in _since(transaction, refusals, since_us):
        yield row.at_us, Refusal(row.reason, row.place, row.input)


def notices_since(transaction: Transaction, since_us: int = 0) -> Iterator[tuple[int, Notice]]:
    for row in _since(transaction, notices, since_us):
        yield row.at_us, Notice(row.kind, row.patient, row.message)


def _add(transaction: Transaction, table: Table, reports: Iterable[Refusal | Notice]) -> None:
    rows = {}
    for report in reports:
        digest = blake2b(msgspec.msgpack.encode(report), digest_size=16).digest()
        fields = {name: _storable(value) for name, value in msgspec.structs.asdict(report).items()}
        rows[digest] = {"digest": digest, "at_us": now_us(), **fields}
    if rows:
        insert = transaction.dialect.insert_into(table)
        upsert = insert.on_conflict_do_update(
            index_elements=["digest"], set_={"at_us": insert.excluded.at_us}
        )
        transaction.connection.execute(upsert, list(rows.values()))


def _storable(value: str | bytes) -> str | bytes:
    """A reason may quote its input, and PostgreSQL's text cannot hold a NUL."""
    return value.replace("\0", "\\0") if isinstance(value, str) else value


def _since(transaction: Transaction, table: Table, since_us: int) -> Iterable[Any]:
    statement = select(table).where(table.c.at_us >= since_us).order_by(table.c.number)
    return transaction.run(statement.execution_options(yield_per=1000))
