"""An event as dated numbers.

Every value gets the day on which it became true, whichever event carries it: the end of a
treatment is a fact of its last day, not of its first. Features read facts up to the landmark and
nothing else, which is what rules out look-ahead.

Facts are stored beside each event, so that a history is rebuilt without parsing it. A change to
what an event yields therefore needs a migration that rewrites them.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache

import numpy as np

from ranvier.clinical.drugs import efficacy_of
from ranvier.clinical.series import FIRST_DAY, LAST_DAY
from ranvier.schemas.dates import day_of
from ranvier.schemas.events import (
    EVENT_TYPES,
    MRI_FILES,
    Event,
    Merge,
    Patient,
    Relapse,
    Retraction,
    Treatment,
    Visit,
    own_measures,
    type_of,
)
from ranvier.schemas.measures import Kind, Measure

# `origin` is the date of the event that carries the fact.
FACT = np.dtype([("variable", "<u4"), ("day", "<i4"), ("origin", "<i4"), ("value", "<f8")])
_pack = struct.Struct("<Iiid").pack

TIMELESS = FIRST_DAY
DAYS_TO_RECOVERY = 180


@lru_cache(maxsize=4096)
def code_of(text: str) -> int:
    """A stable number for a variable's name, or for a free-text value such as a site."""
    return zlib.crc32(text.strip().lower().encode())


def variable_of(event_type: type[Event], measure: Measure) -> str:
    return f"relapse_{measure.name}" if event_type is Relapse else measure.name


def variables_of(event_type: type[Event], measure: Measure) -> list[str]:
    """A measure's variables: one, or for a list a flag for each code (`symptoms_fatigue`)."""
    variable = variable_of(event_type, measure)
    if measure.kind is Kind.CODES:
        return [f"{variable}_{level}" for level in measure.levels]
    return [variable]


@cache
def recorded_measures(event_type: type[Event]) -> list[Measure]:
    """The fields of an event type whose values go on the timeline."""
    if event_type in (Treatment, Merge, Retraction):
        return []
    kinds = (Kind.NUMBER, Kind.FLAG, Kind.CODE, Kind.CODES, Kind.TEXT)
    return [m for m in own_measures(event_type, *kinds) if m.name not in (*MRI_FILES, "space")]


MEASURES = {
    variable: measure
    for event_type in EVENT_TYPES.values()
    for measure in recorded_measures(event_type)
    for variable in variables_of(event_type, measure)
}


def facts_of(event: Event) -> bytes:
    """The event's facts, packed as an array of `FACT`."""
    if isinstance(event, Merge | Retraction):
        return b""
    origin = day_of(event.date)
    return b"".join(
        [_pack(code_of(name), day, origin, value) for name, day, value in _facts(event, origin)]
    )


def computed_facts(values: Mapping[str, float], day: int, sent: Iterable[bytes]) -> bytes:
    """Facts for the values measured from a scan's files, but for any that an event gives itself."""
    facts = np.frombuffer(b"".join(sent), FACT)
    given = set(facts["variable"][facts["day"] == day].tolist())
    codes = ((code_of(name), value) for name, value in values.items())
    return b"".join(_pack(code, day, day, value) for code, value in codes if code not in given)


def total_between(sent: Iterable[bytes], variable: str, after_day: int, before_day: int) -> float:
    """The sum, over the days strictly between the two, of each day's highest value."""
    facts = np.frombuffer(b"".join(sent), FACT)
    own = facts[facts["variable"] == code_of(variable)]
    by_day = dict(sorted(zip(own["day"].tolist(), own["value"].tolist(), strict=True)))
    return float(sum(value for day, value in by_day.items() if after_day < day < before_day))


def earliest_day(facts: bytes) -> int:
    """The first day whose features these facts can change."""
    return min((fact[1] for fact in struct.iter_unpack("<Iiid", facts)), default=LAST_DAY)


def _facts(event: Event, day: int) -> Iterator[tuple[str, int, float]]:
    if isinstance(event, Treatment):
        yield from _treatment_facts(event, day)
    else:
        yield type_of(event), day, 1
    if isinstance(event, Visit) and event.simulated:
        yield "simulated", day, 1  # so that an exported visit keeps its mark
    if isinstance(event, Patient):
        yield from _life_dates(event)
    event_type = type(event)
    for measure in recorded_measures(event_type):
        value = getattr(event, measure.name)
        if value is None:
            continue
        variable = variable_of(event_type, measure)
        if measure.kind is Kind.CODES:
            for level in measure.levels:
                yield f"{variable}_{level}", day, level in value
        elif measure.kind is Kind.CODE:
            yield variable, _day_known(event, measure, day), measure.levels.index(value)
        else:
            yield variable, day, code_of(value) if isinstance(value, str) else value
    for name, value in (event.extra or {}).items():
        if value is not None:
            yield f"extra_{name}", day, code_of(value) if isinstance(value, str) else value


def _day_known(event: Event, measure: Measure, day: int) -> int:
    if measure.name == "sex":
        return TIMELESS
    if isinstance(event, Relapse) and measure.name == "recovery":
        if event.recovery_date is None:
            return day + DAYS_TO_RECOVERY
        return max(day, day_of(event.recovery_date))
    return day


def _life_dates(patient: Patient) -> Iterator[tuple[str, int, float]]:
    for variable, date in (("birth_date", patient.birth_date), ("onset_date", patient.onset_date)):
        if date is not None:
            yield variable, TIMELESS, day_of(date)
    for variable, date in (("diagnosis", patient.diagnosis_date), ("death", patient.death_date)):
        if date is not None:
            yield variable, day_of(date), 1


def _treatment_facts(treatment: Treatment, start: int) -> Iterator[tuple[str, int, float]]:
    if efficacy := efficacy_of(treatment.drug):
        yield "treatment_start", start, efficacy
        if treatment.end_date is not None:
            # Registries write an open end as 9999-12-31, which is past what a moment can hold.
            yield "treatment_end", min(max(start, day_of(treatment.end_date)), LAST_DAY), efficacy
