"""Connections, transactions and the schema's version."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from sqlalchemy import Connection, CursorResult, Executable, Table, Text, bindparam, inspect, text
from sqlalchemy.exc import DBAPIError

from ranvier.schemas.errors import RanvierError, UnavailableError
from ranvier.store.dialects import Access, Dialect, JsonEntries, Sqlite, dialect_for
from ranvier.store.tables import REVISION

T = TypeVar("T")
Rows = CursorResult[*tuple[Any, ...]]

_ATTEMPTS = 50

# A table of the keys (and values) given to `Transaction.run_for`, to join a statement against.
GIVEN = JsonEntries(bindparam("given", type_=Text)).table_valued("key", "value", name="given")


class ContentionError(Exception):
    """Another writer got there first, and the transaction must start again."""


@dataclass(frozen=True, slots=True)
class Transaction:
    connection: Connection
    dialect: Dialect

    def run(self, statement: Executable, **parameters: object) -> Rows:
        return self.connection.execute(statement, parameters)

    def run_for(
        self, keys: Iterable[str] | Mapping[str, int], statement: Executable, **parameters: object
    ) -> Rows:
        given = keys if isinstance(keys, Mapping) else dict.fromkeys(keys, 0)
        return self.run(statement, given=msgspec.json.encode(given).decode(), **parameters)

    def append(self, table: Table, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            self.dialect.append(self.connection, table, rows)


class Database:
    def __init__(self, database_url: str, home: Path) -> None:
        self._dialect = dialect_for(database_url, home)
        # SQLite makes a blocked writer poll. Threads of one process can queue instead.
        self._turn: AbstractContextManager[object] = (
            threading.Lock() if isinstance(self._dialect, Sqlite) else nullcontext()
        )
        try:
            self._migrate()
        except RanvierError:
            self.close()
            raise

    def close(self) -> None:
        self._dialect.engine.dispose()

    def read(self) -> AbstractContextManager[Transaction]:
        return self._transaction("read")

    def write(self, work: Callable[[Transaction], T], access: Access = "write") -> T:
        """Run `work` in one transaction, and again from the start if it meets another writer."""
        for _ in range(_ATTEMPTS):
            try:
                with self._turn, self._transaction(access) as transaction:
                    return work(transaction)
            except ContentionError:
                continue
        raise UnavailableError("the store is too contended; try again")

    @contextmanager
    def _transaction(self, access: Access) -> Iterator[Transaction]:
        try:
            with self._dialect.engine.begin() as connection:
                self._dialect.begin(connection, access)
                yield Transaction(connection, self._dialect)
        except (DBAPIError, self._dialect.driver_error) as error:
            cause = error.orig or error if isinstance(error, DBAPIError) else error
            match self._dialect.classify(cause):
                case "contention":
                    raise ContentionError from None
                case "outage":
                    # Only the first line: the lines after it can quote a row.
                    summary = str(cause).partition("\n")[0]
                    raise UnavailableError(f"the store cannot be used: {summary}") from None
            raise

    def _migrate(self) -> None:
        with self.read() as transaction:
            is_current = _revision(transaction) == REVISION
        if not is_current:
            self.write(_upgrade, access="exclusive")


def _revision(transaction: Transaction) -> str | None:
    if not inspect(transaction.connection).has_table("alembic_version"):
        return None
    revision: str = transaction.run(text("SELECT version_num FROM alembic_version")).scalar_one()
    if revision > REVISION:
        raise RanvierError(
            f"this store was written by a newer Ranvier (format {revision}, and this release "
            f"reads up to {REVISION}); upgrade Ranvier"
        )
    return revision


def _upgrade(transaction: Transaction) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": transaction.connection})
    config.set_main_option("script_location", "ranvier.store:migrations")
    command.upgrade(config, "head")
