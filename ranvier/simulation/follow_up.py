"""A record as it stood on an earlier day."""

from collections.abc import Iterable

from msgspec.structs import replace

from ranvier.clinical.facts import DAYS_TO_RECOVERY
from ranvier.schemas.dates import day_of
from ranvier.schemas.events import Event, Patient, Relapse, Treatment


def cut_at(events: Iterable[Event], day: int) -> list[Event]:
    """The events dated up to that day number, less whatever they say of later days.

    The events given are left as they are, and a cut one keeps its id and `recorded_at`.
    """
    return [_as_of(event, day) for event in events if not _is_after(event.date, day)]


def _as_of(event: Event, day: int) -> Event:
    later = _later_fields(event, day)
    return replace(event, **dict.fromkeys(later)) if later else event


def _later_fields(event: Event, day: int) -> list[str]:
    match event:
        case Patient():
            dated = ("diagnosis_date", "death_date")
            return [field for field in dated if _is_after(getattr(event, field), day)]
        case Treatment() if _is_after(event.end_date, day):
            return ["end_date"]
        case Relapse() if _recovery_day(event) > day:
            return ["recovery", "recovery_date"]
    return []


def _recovery_day(relapse: Relapse) -> int:
    if relapse.recovery_date is None:
        return day_of(relapse.date) + DAYS_TO_RECOVERY
    return day_of(relapse.recovery_date)


def _is_after(date: str | None, day: int) -> bool:
    return date is not None and day_of(date) > day
