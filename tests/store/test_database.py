from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from ranvier.schemas.errors import RanvierError, UnavailableError
from ranvier.schemas.intake import Refusal
from ranvier.schemas.records import Position
from ranvier.store import outbox, positions, reports, tables, tokens
from ranvier.store.database import Database
from tests.servers import free_ports
from tests.workspaces import environment, ranvier


@pytest.fixture
def database(open_workspace):
    return open_workspace().database


def test_the_migrations_build_exactly_the_declared_tables(database):
    with database.read() as transaction:
        context = MigrationContext.configure(transaction.connection)
        assert context.get_current_revision() == tables.REVISION
        assert compare_metadata(context, tables.metadata) == []


def test_a_store_from_a_newer_release_is_refused(open_workspace):
    workspace = open_workspace()
    workspace.database.write(
        lambda tx: tx.run(text("UPDATE alembic_version SET version_num = '9999'"))
    )
    with pytest.raises(RanvierError, match="newer Ranvier"):
        Database(workspace.settings.database_url, workspace.home)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_processes_that_start_together_create_one_store(kind, request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if kind == "postgresql" else ""
    env = environment(tmp_path, database_url=url)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: ranvier(env, "token", "create", "--role", "read"), range(3)))
    with closing(Database(url, tmp_path)) as database, database.read() as transaction:
        assert len(tokens.grants(transaction)) == 3


def test_a_database_that_is_down_is_an_outage_that_keeps_its_password(tmp_path):
    with pytest.raises(UnavailableError) as raised:
        Database(f"postgresql://me:hunter2@127.0.0.1:{free_ports(1)[0]}/ranvier", tmp_path)
    assert "hunter2" not in str(raised.value)


def test_a_position_moves_only_from_where_the_writer_saw_it(database):
    def move(start, end):
        moves = [(Position("t", 0, "id", start), Position("t", 0, "id", end))]
        database.write(lambda transaction: positions.advance(transaction, moves))

    move(0, 5)
    with pytest.raises(positions.OvertakenError):
        move(0, 3)
    move(5, 9)
    with database.read() as transaction:
        assert positions.load(transaction) == [Position("t", 0, "id", 9)]


def test_the_outbox_keeps_a_batch_until_it_has_been_sent(database):
    def broker_is_down(outgoing):
        raise UnavailableError("down")

    outgoing, sent = outbox.Outgoing([], [Refusal("why", "where", b"what")]), []
    database.write(lambda transaction: outbox.add(transaction, outgoing))
    with pytest.raises(UnavailableError):
        database.write(lambda transaction: outbox.send_oldest(transaction, broker_is_down))
    while database.write(lambda transaction: outbox.send_oldest(transaction, sent.append)):
        pass
    assert sent == [outgoing]


def test_a_refusal_keeps_any_bytes_and_is_listed_once(database):
    refusal = Refusal("bad \0", "a.csv row 2", bytes(range(256)))
    for _ in range(2):
        database.write(lambda transaction: reports.add_refusals(transaction, [refusal, refusal]))
    with database.read() as transaction:
        assert [kept.input for _, kept in reports.refusals_since(transaction)] == [refusal.input]


def test_the_workspace_is_private_and_holds_no_token(tmp_path):
    token = ranvier(environment(tmp_path / "home"), "token", "create", "--role", "read").stdout
    for path in (tmp_path / "home", *(tmp_path / "home").iterdir()):
        assert path.stat().st_mode & 0o077 == 0
        assert path.is_dir() or token.strip().encode() not in path.read_bytes()
