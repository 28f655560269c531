"""All that differs between SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import GenericFunction

from ranvier.schemas.errors import RanvierError

Access = Literal["read", "write", "exclusive"]
Failure = Literal["contention", "outage", "bug"]


class Dialect(Hashable, Protocol):
    engine: Engine
    driver_error: type[Exception]

    def begin(self, connection: Connection, access: Access) -> None:
        """A reader sees one snapshot. An exclusive writer waits for all others, and they for it."""

    def append(self, connection: Connection, table: Table, rows: Iterable[Sequence[Any]]) -> None:
        """Append whole rows by the driver's quickest way."""

    def insert_into(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that can say what happens on a conflict."""

    def classify(self, error: BaseException) -> Failure: ...


class Sqlite:
    driver_error: type[Exception] = sqlite3.Error

    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": 60, "isolation_level": None},
            hide_parameters=True,
            max_overflow=-1,
        )
        event.listen(self.engine, "connect", self._configure)

    @staticmethod
    def _configure(connection: sqlite3.Connection, _: object) -> None:
        # FULL syncs the log at every commit, so an acknowledged event survives a power cut.
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -32000;"
            "PRAGMA wal_autocheckpoint = 10000"
        )

    def begin(self, connection: Connection, access: Access) -> None:
        connection.exec_driver_sql("BEGIN" if access == "read" else "BEGIN IMMEDIATE")

    def append(self, connection: Connection, table: Table, rows: Iterable[Sequence[Any]]) -> None:
        names, slots = ", ".join(table.c.keys()), ", ".join("?" * len(table.c))
        cursor = connection.connection.cursor()
        cursor.executemany(f"INSERT INTO {table.name} ({names}) VALUES ({slots})", list(rows))

    def insert_into(self, table: Table) -> sqlite.Insert:
        return sqlite.insert(table)

    def classify(self, error: BaseException) -> Failure:
        is_bug = getattr(error, "sqlite_errorname", "SQLITE_ERROR") == "SQLITE_ERROR"
        return "bug" if is_bug or isinstance(error, sqlite3.IntegrityError) else "outage"


class Postgres:
    _WRITERS_LOCK = 0x52414E56
    # Every query here looks up a list of keys. While the statistics lag behind a load, the planner
    # would read whole tables for them instead.
    _BY_INDEX = ", ".join(
        f"set_config('{setting}', 'off', true)"
        for setting in ("enable_seqscan", "enable_hashjoin", "enable_mergejoin", "jit")
    )

    def __init__(self, url: URL) -> None:
        import psycopg

        self.driver_error: type[Exception] = psycopg.Error
        self.engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={"connect_timeout": 10, "client_encoding": "utf8"},
            hide_parameters=True,
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            max_overflow=40,
        )

    def begin(self, connection: Connection, access: Access) -> None:
        if access == "read":
            connection.exec_driver_sql(
                f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT {self._BY_INDEX}"
            )
        else:
            lock = "pg_advisory_xact_lock" + ("" if access == "exclusive" else "_shared")
            connection.exec_driver_sql(f"SELECT {lock}({self._WRITERS_LOCK}), {self._BY_INDEX}")

    def append(self, connection: Connection, table: Table, rows: Iterable[Sequence[Any]]) -> None:
        cursor = connection.connection.cursor()
        with cursor.copy(f"COPY {table.name} ({', '.join(table.c.keys())}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def insert_into(self, table: Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def classify(self, error: BaseException) -> Failure:
        import psycopg

        if isinstance(error, psycopg.errors.UniqueViolation | psycopg.errors.DeadlockDetected):
            return "contention"
        if isinstance(error, psycopg.errors.ProgramLimitExceeded):
            return "bug"  # an OperationalError, but one that waiting does not cure
        is_outage = psycopg.OperationalError | psycopg.errors.InsufficientPrivilege
        return "outage" if isinstance(error, is_outage) else "bug"


def dialect_for(database_url: str, home: Path) -> Dialect:
    if not database_url:
        return Sqlite(home / "ranvier.db")
    try:
        url = make_url(database_url)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise RanvierError(
            "database_url must look like postgresql://user@host/name, or be empty for SQLite"
        )
    return Postgres(url)


class JsonEntries(GenericFunction[Any]):
    """The keys and values of a JSON object as rows, which passes any number of keys at once."""

    name = "json_each"
    identifier = "json_entries"
    inherit_cache = True


@compiles(JsonEntries, "postgresql")
def _json_entries_as_text(element: JsonEntries, compiler: SQLCompiler, **options: Any) -> str:
    return f"json_each_text(CAST({compiler.process(element.clauses, **options)} AS json))"
