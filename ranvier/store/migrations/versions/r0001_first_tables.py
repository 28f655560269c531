"""Events, forecasts, refusals, the outbox, models and tokens."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def key(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, type_, primary_key=True) for name, type_ in types.items()]


def required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, type_, nullable=False) for name, type_ in types.items()]


def upgrade() -> None:
    op.create_table(
        "events",
        *key(id=KEY, source=KEY, number=sa.Integer),
        *required(recorded_us=sa.BigInteger, digest=sa.BigInteger, type=sa.Text),
        sa.Column("patient", KEY),
        sa.Column("merge_into", KEY),
        sa.Column("day", sa.Integer),
        *required(
            simulated=sa.Boolean, body=sa.Text, facts=sa.LargeBinary, stored_in=sa.BigInteger
        ),
        sa.Column("superseded_in", sa.BigInteger),
    )
    op.create_index("events_by_patient", "events", ["patient"])
    is_merge = sa.text("merge_into IS NOT NULL")
    for name, column in (("merges_by_patient", "patient"), ("merges_by_target", "merge_into")):
        op.create_index(name, "events", [column], sqlite_where=is_merge, postgresql_where=is_merge)

    op.create_table(
        "patients",
        *key(patient=KEY),
        sa.Column("sequence", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("promotion", sa.Integer, nullable=False, server_default="0"),
    )
    op.create_table(
        "forecasts",
        *key(patient=KEY, day=sa.Integer, sequence=sa.BigInteger),
        *required(cause=sa.Text, estimates=sa.Text),
        sqlite_with_rowid=False,
    )
    for name, columns in (
        ("refusals", required(reason=sa.Text, place=sa.Text, input=sa.LargeBinary)),
        ("notices", required(kind=sa.Text, patient=KEY, message=sa.Text)),
    ):
        op.create_table(
            name,
            *key(number=SERIAL),
            sa.Column("digest", sa.LargeBinary, nullable=False, unique=True),
            *required(at_us=sa.BigInteger),
            *columns,
        )
    op.create_table("outbox", *key(number=SERIAL), *required(payload=sa.LargeBinary))
    op.create_table(
        "positions",
        *key(topic=KEY, partition=sa.Integer, topic_id=KEY),
        *required(next_offset=sa.BigInteger, last_stamp_us=sa.BigInteger),
    )
    op.create_table("models", *key(version=KEY), *required(at_us=sa.BigInteger))
    op.create_table(
        "promotions",
        *key(number=sa.Integer, outcome=KEY),
        *required(version=KEY, at_us=sa.BigInteger),
    )
    op.create_table(
        "tokens",
        *key(digest=sa.LargeBinary),
        *required(role=sa.Text, name=sa.Text, at_us=sa.BigInteger),
    )
    op.create_table("marks", *key(name=KEY))
