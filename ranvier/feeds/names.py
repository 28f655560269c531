"""The names that a table's columns and a mapping's keys may have."""

import difflib
import re
from collections.abc import Iterable

from ranvier.schemas.events import EVENT_TYPES
from ranvier.schemas.measures import Kind, Measure, measures_of

FIELDS = {"type": Measure("type", "Event type", Kind.CODE, levels=tuple(EVENT_TYPES))} | {
    name: measure
    for event_type in EVENT_TYPES.values()
    for name, measure in measures_of(event_type).items()
    if measure.kind is not Kind.EXTRA
}
EXTRA = "extra."

_SPACING = re.compile(r"[\s_\-\ufeff]+")


def plain(name: str) -> str:
    """A name without its case and spacing, so that `Birth Date` equals `birth_date`."""
    return _SPACING.sub("", name).casefold()


_FIELDS_BY_PLAIN_NAME = {plain(name): name for name in FIELDS}


def field_named(heading: str) -> str | None:
    """The field that a column fills without any mapping."""
    prefix, dot, variable = heading.partition(".")
    if plain(prefix) + dot == EXTRA:
        return EXTRA + "_".join(variable.split())
    return _FIELDS_BY_PLAIN_NAME.get(plain(heading))


def measure_named(field: str) -> Measure:
    return Measure(field, field, Kind.EXTRA) if field.startswith(EXTRA) else FIELDS[field]


def has_field(type_name: str, field: str) -> bool:
    return field.startswith(EXTRA) or field in measures_of(EVENT_TYPES[type_name])


def types_with(field: str) -> list[str]:
    return [type_name for type_name in EVENT_TYPES if has_field(type_name, field)]


def suggestion(name: str, known: Iterable[str], otherwise: str) -> str:
    """The cure for a name that is not among the known ones."""
    by_plain_name = {plain(option): option for option in known}
    similar = difflib.get_close_matches(plain(name[:100]), by_plain_name, n=1, cutoff=0.75)
    return f"did you mean {by_plain_name[similar[0]]}?" if similar else otherwise
