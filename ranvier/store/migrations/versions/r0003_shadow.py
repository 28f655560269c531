"""The shadow model and its forecasts, and the base-rate mark on predictions already issued."""

import sqlalchemy as sa
from alembic import op

from ranvier.store.migrations.versions.r0001_first_tables import KEY, key, required

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table("shadow_model", *key(version=KEY))
    op.create_table(
        "shadow_forecasts",
        *key(patient=KEY),
        *required(version=KEY, sequence=sa.BigInteger, forecasts=sa.Text),
    )
    # This asks for a rescore, which reissues only the predictions that lack their mark.
    op.execute("UPDATE patients SET promotion = 0")
