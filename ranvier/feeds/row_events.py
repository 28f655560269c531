"""One event from one row."""

from collections.abc import Callable

import msgspec

from ranvier.feeds.cells import CellReader, cell_reader
from ranvier.feeds.conventions import Conventions
from ranvier.feeds.date_spellings import shifted
from ranvier.feeds.layout import EventLayout, index_of
from ranvier.feeds.names import EXTRA, measure_named
from ranvier.feeds.rows import Table
from ranvier.feeds.rules import Rule, as_cell
from ranvier.schemas.decoding import event_from_fields
from ranvier.schemas.errors import InvalidEventError, RanvierError
from ranvier.schemas.events import EVENT_TYPES, Event
from ranvier.schemas.measures import Kind, Measure

_WHEN = Measure("when", "Whether the row gives the event", Kind.FLAG)
_OFFSET = Measure("offset", "Offset from a date", Kind.NUMBER)

_Source = tuple[int, CellReader]


class EventReader:
    """Reads the event of one layout from each row of one table."""

    def __init__(self, table: Table, layout: EventLayout, conventions: Conventions) -> None:
        self.label = layout.label
        self._table, self._conventions = table, conventions
        self._shares_id = layout.shares_id
        self._takes_type = layout.takes_type
        self._type = self._source(measure_named("type"), layout.rules["type"])
        self._when = self._source(_WHEN, layout.when) if layout.when else None
        self._fields: list[tuple[str, int, CellReader]] = []
        self._extras: list[tuple[str, int, CellReader]] = []
        self._offsets: dict[str, tuple[int, CellReader, Callable[[str, object], str]]] = {}
        self._own: list[_Source] = []
        for field, rule in layout.rules.items():
            source = self._source(measure_named(field), rule)
            readers = self._extras if field.startswith(EXTRA) else self._fields
            readers.append((field.removeprefix(EXTRA), *source))
            if rule.offset is not None:
                source = self._source(_OFFSET, Rule(column=rule.offset, missing=rule.missing))
                self._offsets[field] = (*source, _shifter(field, rule))
            if field in layout.own_fields:
                self._own.append(source)

    def event_in(self, cells: list[str]) -> Event | None:
        """The row's event, or None if it has none of this kind. Raises `InvalidEventError`."""
        if not self._applies(cells):
            return None
        fields = {
            field: value
            for field, index, read in self._fields
            if (value := read(cells[index])) is not None
        }
        for field, (index, read, shift) in self._offsets.items():
            start, amount = fields.pop(field, None), read(cells[index])
            if start is not None and amount is not None:
                fields[field] = shift(str(start), amount)
        if self._extras:
            values = ((name, read(cells[index])) for name, index, read in self._extras)
            fields["extra"] = {name: value for name, value in values if value is not None} or None
        if self._shares_id and "id" in fields:
            fields["id"] = f"{fields['id']}/{self.label}"
        try:
            # Cells are tidy already, so only a faulty row needs the slower, explaining path.
            return msgspec.convert(fields, EVENT_TYPES[str(fields["type"])])
        except (KeyError, msgspec.ValidationError):
            return event_from_fields(fields)

    def _applies(self, cells: list[str]) -> bool:
        if self._takes_type is not None:
            index, read = self._type
            if not self._takes_type(read(cells[index])):
                return False
        if self._when is not None:
            index, read = self._when
            answer = read(cells[index])
            if isinstance(answer, str):
                raise InvalidEventError(
                    f"{self._table.header[index]} {answer[:60]!r} is not yes or no "
                    "(add it to the codes of `when` in the mapping file)"
                )
            if not answer:
                return False
        if "date" in self._offsets:
            index, read, _ = self._offsets["date"]
            return read(cells[index]) is not None
        return not self._own or any(read(cells[index]) is not None for index, read in self._own)

    def _source(self, measure: Measure, rule: Rule) -> _Source:
        if rule.column is not None:
            index = index_of(self._table, rule.column)
            return index, cell_reader(measure, rule, index, self._conventions)
        assert rule.value is not None, "a rule has a column or a value"
        try:
            constant = cell_reader(measure, rule, None, self._conventions)(as_cell(rule.value))
        except InvalidEventError as error:
            raise RanvierError(f"the mapping file's {error}") from None
        return 0, lambda _cell: constant


def _shifter(field: str, rule: Rule) -> Callable[[str, object], str]:
    sign = 1 if rule.minus is None else -1
    unit = str(rule.unit)

    def shift(date: str, amount: object) -> str:
        problem = "is not a number of"
        if isinstance(amount, int | float):
            try:
                return shifted(date, sign * (abs(amount) if rule.absolute else amount), unit)
            except (ValueError, OverflowError):
                problem = "is too many"
        raise InvalidEventError(f"{field}: {rule.offset} {str(amount)[:60]!r} {problem} {unit}")

    return shift
