"""What a feed hands to the pipeline, and what the pipeline says about it."""

from enum import StrEnum

from msgspec import Struct

from ranvier.schemas.events import Event


class Arrival(Struct, gc=False):
    """A valid event and where it came from."""

    event: Event
    place: str
    stamp_us: int = 0
    """The time of intake, which orders versions whose source gave no `recorded_at`."""
    is_current_truth: bool = False
    """An unstamped copy of a superseded version is meant, and is not a resend."""
    is_backfill: bool = False


class Refusal(Struct, gc=False):
    """Input that cannot be used, kept so that it can be mended and sent again."""

    reason: str
    place: str
    input: bytes

    def as_text(self) -> dict[str, str]:
        shown = self.input.decode(errors="backslashreplace")
        return {"reason": self.reason, "place": self.place, "input": shown}


class Fate(StrEnum):
    STORED = "stored"
    CORRECTED = "corrected"
    RETRACTED = "retracted"
    DUPLICATE = "duplicate"
    OUTDATED = "outdated"
    RESEND = "resend"
    QUEUED = "queued"
    REFUSED = "refused"


class Notice(Struct, frozen=True, gc=False):
    """Something accepted that a person should know about, such as two values for one day."""

    kind: str
    patient: str
    message: str
