"""Rows of one file that describe one event, such as a row for each measure of a visit."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from ranvier.schemas.decoding import event_from_fields
from ranvier.schemas.errors import InvalidEventError
from ranvier.schemas.events import Event, Retraction, id_of
from ranvier.schemas.intake import Arrival, Notice, Refusal
from ranvier.schemas.measures import Kind, Measure, measures_of


class CombiningKeys:
    """Says, row by row through one file, what the rows to combine have in common."""

    def __init__(self) -> None:
        self._retractions: Counter[tuple[str, str]] = Counter()

    def next(self, event: Event) -> str | None:
        """None for an event with its own id, and for a stamped one, which the ledger adds up."""
        if isinstance(event, Retraction):
            self._retractions[event.source, event.target] += 1  # later rows start afresh
            return None
        if event.id is not None or event.recorded_at is not None:
            return None
        derived = id_of(event)
        return f"{event.source}\n{derived}\n{self._retractions[event.source, derived]}"


def combine(rows: Sequence[Arrival]) -> tuple[Arrival | Refusal, list[Notice]]:
    """One event with every row's values. As on the timeline, the higher of two values is kept."""
    last = rows[-1]
    if all(row.event == last.event for row in rows):
        return last, []

    measures = measures_of(type(last.event))
    offered: dict[str, list[Any]] = {}
    for row in rows:
        fields = msgspec.to_builtins(row.event)
        extras = {f"extra.{name}": value for name, value in fields.pop("extra", {}).items()}
        for name, value in (fields | extras).items():
            if value is not None and value not in offered.setdefault(name, []):
                offered[name].append(value)

    combined: dict[str, Any] = {}
    notices = []
    for name, values in offered.items():
        value = _settled(measures.get(name), values)
        if name.startswith("extra."):
            combined.setdefault("extra", {})[name.removeprefix("extra.")] = value
        else:
            combined[name] = value
        if len(values) > 1 and not isinstance(value, list) and name != "drug":
            message = (
                f"{name} on {last.event.date} is given as {' and as '.join(map(str, values))} "
                f"({last.place}); {value} counts"
            )
            notices.append(Notice("conflict", str(last.event.patient), message))
    try:
        return msgspec.structs.replace(last, event=event_from_fields(combined)), notices
    except InvalidEventError as error:
        reason = f"once combined with {rows[0].place}, {error}"
        return Refusal(reason, last.place, msgspec.json.encode(combined)), []


def _settled(measure: Measure | None, values: list[Any]) -> Any:
    if measure is not None and measure.kind is Kind.CODES:
        return [level for level in measure.levels if any(level in codes for codes in values)]
    if measure is not None and measure.kind is Kind.CODE:
        return max(values, key=measure.levels.index)
    return max(values, key=lambda value: (isinstance(value, str), value))
