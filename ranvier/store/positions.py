"""How far each Kafka partition has been applied, committed together with its events."""

from collections.abc import Iterable

from sqlalchemy import select

from ranvier.schemas.records import Position
from ranvier.store.database import Transaction
from ranvier.store.tables import positions

_ALL = select(positions)


class OvertakenError(Exception):
    """Another worker has applied some of these records, so the batch must be worked out again."""


def load(transaction: Transaction) -> list[Position]:
    return [Position(*row) for row in transaction.run(_ALL)]


def advance(transaction: Transaction, moves: Iterable[tuple[Position, Position]]) -> None:
    """Move each partition from one position to the next, only if it is still at the first."""
    for before, after in sorted(moves):
        move = (
            transaction.dialect.insert_into(positions)
            .values(after._asdict())
            .on_conflict_do_update(
                index_elements=positions.primary_key.columns,
                set_={"next_offset": after.next_offset, "last_stamp_us": after.last_stamp_us},
                where=positions.c.next_offset == before.next_offset,
            )
        )
        if transaction.run(move.returning(positions.c.next_offset)).first() is None:
            raise OvertakenError
