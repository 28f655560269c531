"""The tables. A change here needs a migration in `migrations/versions`."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

REVISION = "0003"

metadata = MetaData()

# Byte order in both databases, so that locks and exports have one order everywhere.
Key = Text().with_variant(Text(collation="C"), "postgresql")
Serial = BigInteger().with_variant(Integer, "sqlite")

_IS_MERGE = text("merge_into IS NOT NULL")

# Every version of every event; see `Version`. Two writers that add a version to one event both
# pick the next `number`, so the primary key makes one of them start again.
events = Table(
    "events",
    metadata,
    Column("id", Key, primary_key=True),
    Column("source", Key, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("recorded_us", BigInteger, nullable=False),
    Column("digest", BigInteger, nullable=False),
    Column("type", Text, nullable=False),
    Column("patient", Key),
    Column("merge_into", Key),
    Column("day", Integer),
    Column("simulated", Boolean, nullable=False),
    Column("body", Text, nullable=False),
    Column("facts", LargeBinary, nullable=False),
    Column("stored_in", BigInteger, nullable=False),
    Column("superseded_in", BigInteger),
    Column("scan", Text),
    Index("events_by_patient", "patient"),
    Index("merges_by_patient", "patient", sqlite_where=_IS_MERGE, postgresql_where=_IS_MERGE),
    Index("merges_by_target", "merge_into", sqlite_where=_IS_MERGE, postgresql_where=_IS_MERGE),
)

# One row for each id ever named. It is the lock on that patient.
patients = Table(
    "patients",
    metadata,
    Column("patient", Key, primary_key=True),
    Column("sequence", BigInteger, nullable=False, server_default="0"),
    Column("promotion", Integer, nullable=False, server_default="0"),  # the last one scored under
)

# Append-only. The row with a landmark's highest sequence is its current forecast.
forecasts = Table(
    "forecasts",
    metadata,
    Column("patient", Key, primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("cause", Text, nullable=False),
    Column("estimates", Text, nullable=False),
    sqlite_with_rowid=False,
)

# A cache, keyed by the hash of a task's inputs and of the method's or the CNN's version.
findings = Table(
    "findings",
    metadata,
    Column("task", Key, primary_key=True),
    Column("finding", Text, nullable=False),
    Column("lacks_extra", Boolean, nullable=False),
)

pending_scans = Table(
    "pending_scans",
    metadata,
    Column("patient", Key, primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("is_live", Boolean, nullable=False),
    Column("at_us", BigInteger, nullable=False),
    Column("claimed_us", BigInteger, nullable=False),
    Column("failure", Text),
    Index("pending_scans_in_turn", "claimed_us", "at_us"),
)

refusals = Table(
    "refusals",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
    Column("at_us", BigInteger, nullable=False),
    Column("reason", Text, nullable=False),
    Column("place", Text, nullable=False),
    Column("input", LargeBinary, nullable=False),
)

notices = Table(
    "notices",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
    Column("at_us", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("patient", Key, nullable=False),
    Column("message", Text, nullable=False),
)

# One row for each batch of messages that Kafka has not yet acknowledged.
outbox = Table(
    "outbox",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("payload", LargeBinary, nullable=False),
)

positions = Table(
    "positions",
    metadata,
    Column("topic", Key, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("topic_id", Key, primary_key=True),
    Column("next_offset", BigInteger, nullable=False),
    Column("last_stamp_us", BigInteger, nullable=False),
)

models = Table(
    "models",
    metadata,
    Column("version", Key, primary_key=True),
    Column("at_us", BigInteger, nullable=False),
)

# Append-only. An outcome's row with the highest number names its live model.
promotions = Table(
    "promotions",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("outcome", Key, primary_key=True),
    Column("version", Key, nullable=False),
    Column("at_us", BigInteger, nullable=False),
)

# At most one row.
shadow_model = Table("shadow_model", metadata, Column("version", Key, primary_key=True))

# A patient's forecasts by the shadow `version`, as the patient stood at `sequence`.
shadow_forecasts = Table(
    "shadow_forecasts",
    metadata,
    Column("patient", Key, primary_key=True),
    Column("version", Key, nullable=False),
    Column("sequence", BigInteger, nullable=False),
    Column("forecasts", Text, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("role", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("at_us", BigInteger, nullable=False),
)

# Facts about the workspace that an edit of its settings must not change, such as "demo".
marks = Table("marks", metadata, Column("name", Key, primary_key=True))
