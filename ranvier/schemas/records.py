"""What the store remembers, in the shape that the pipeline works with."""

from typing import NamedTuple

from msgspec import Struct


class Version(Struct, gc=False):
    """One version of one event. The fields are the columns of the `events` table, in order.

    A *sequence* numbers a transaction. It is the time in microseconds, raised where needed so that
    it grows for every patient touched, and so it keeps growing after a backup is restored.
    """

    id: str
    source: str
    number: int
    """Counts this event's versions in the order they arrived."""
    recorded_us: int
    digest: int
    type: str
    patient: str | None
    merge_into: str | None
    day: int | None
    simulated: bool
    body: str
    """The event as JSON, without `recorded_at`."""
    facts: bytes
    stored_in: int = 0
    """0 until it is stored."""
    superseded_in: int | None = None
    scan: str | None = None
    """The `Scan` of an `mri` event that has files to analyse, as JSON."""


class MergeLink(NamedTuple):
    patient: str
    into: str
    day: int


class Position(NamedTuple):
    """How far one partition has been applied."""

    topic: str
    partition: int
    topic_id: str
    next_offset: int
    last_stamp_us: int = 0
    """The stamp last given to a record that came without one."""
