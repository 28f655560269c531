"""Scans' files, the cache of imaging results, and pending imaging work."""

import sqlalchemy as sa
from alembic import op

from ranvier.store.migrations.versions.r0001_first_tables import KEY, key, required

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("events", sa.Column("scan", sa.Text))
    op.create_table("findings", *key(task=KEY), *required(finding=sa.Text, lacks_extra=sa.Boolean))
    op.create_table(
        "pending_scans",
        *key(patient=KEY, day=sa.Integer),
        *required(is_live=sa.Boolean, at_us=sa.BigInteger, claimed_us=sa.BigInteger),
        sa.Column("failure", sa.Text),
    )
    op.create_index("pending_scans_in_turn", "pending_scans", ["claimed_us", "at_us"])
