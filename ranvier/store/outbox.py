"""Messages for Kafka, written in the transaction that caused them and deleted once sent."""

import zlib
from collections.abc import Callable

import msgspec
from sqlalchemy import bindparam, delete, func, insert, select

from ranvier.schemas.intake import Refusal
from ranvier.schemas.predictions import Forecast
from ranvier.store.database import Transaction
from ranvier.store.tables import outbox

_ADD = insert(outbox)
_CLAIM = select(outbox).order_by(outbox.c.number).limit(1).with_for_update(skip_locked=True)
_DELETE = delete(outbox).where(outbox.c.number == bindparam("sent"))


class Outgoing(msgspec.Struct):
    forecasts: list[Forecast]
    refusals: list[Refusal]


def add(transaction: Transaction, outgoing: Outgoing) -> None:
    if outgoing.forecasts or outgoing.refusals:
        # Left to PostgreSQL, compression takes several times as long.
        transaction.run(_ADD, payload=zlib.compress(msgspec.msgpack.encode(outgoing), level=1))


def send_oldest(transaction: Transaction, send: Callable[[Outgoing], None]) -> bool:
    """Send and delete one batch that no other worker is sending. False if there is none."""
    row = transaction.run(_CLAIM).first()
    if row is None:
        return False
    send(msgspec.msgpack.decode(zlib.decompress(row.payload), type=Outgoing))
    transaction.run(_DELETE, sent=row.number)
    return True


def count(transaction: Transaction) -> int:
    return int(transaction.run(select(func.count()).select_from(outbox)).scalar_one())
