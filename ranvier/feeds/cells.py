"""From the text of a cell to a field's value.

Text that cannot be read is passed on as it is, and the event's validation says what was expected.
"""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache, partial

from ranvier.feeds import units
from ranvier.feeds.conventions import Conventions
from ranvier.feeds.date_spellings import iso_date
from ranvier.feeds.names import plain
from ranvier.feeds.number_spellings import number_in
from ranvier.feeds.rules import Rule, as_cell
from ranvier.schemas.errors import InvalidEventError
from ranvier.schemas.measures import Kind, Measure

CellReader = Callable[[str], object]
"""Gives None for a missing value. Raises `InvalidEventError`."""

# "None" is not here: it is a grade of recovery, and in a count it may mean zero.
_MISSING = frozenset(
    ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", r"\n", ".", "-")
)
_WORD_FLAGS = {"true": True, "yes": True, "false": False, "no": False}
_FLAGS = _WORD_FLAGS | {"t": True, "y": True, "1": True, "f": False, "n": False, "0": False}
_IDENTIFIERS = ("patient", "into", "id", "target")

_ZERO_DECIMALS = re.compile(r"(?<=\d)[.,]0{1,2}$")
_NUMBER_AND_UNIT = re.compile(r"(.{0,30}?\d) ?([^\d\s.,]+3?)")
_LIST_SEPARATOR = re.compile(r"[;|,]")
_FORMULA_GUARD = re.compile(r"^'(?=[=+\-@])")
_ROUNDED_BY_SPREADSHEET = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")
_LEADING_ZERO = re.compile(r"0\d")
_CELLS_REMEMBERED = 16_384


def cell_reader(
    measure: Measure, rule: Rule, column: int | None, conventions: Conventions
) -> CellReader:
    """How to read one column, or a constant if `column` is None."""
    codes = {_code(code): as_cell(value) for code, value in rule.codes.items()}
    # A site's marker such as 99 is also somebody's id.
    site_markers = () if measure.name in _IDENTIFIERS else conventions.settings.missing
    missing = _MISSING | {_code(str(marker)) for marker in (*site_markers, *rule.missing)}
    parse = _parser(measure, rule, column, conventions, codes)

    # A column repeats few values, so remembering them leaves one look-up for most cells.
    @lru_cache(maxsize=_CELLS_REMEMBERED)
    def read(cell: str) -> object:
        code = _code(cell)
        if code in codes:
            return parse(codes[code]) if codes[code] else None
        return None if code in missing else parse(cell.strip())

    return read


def _parser(
    measure: Measure,
    rule: Rule,
    column: int | None,
    conventions: Conventions,
    codes: dict[str, str],
) -> CellReader:
    levels = {plain(level): level for level in measure.levels}
    if column is not None and measure.kind in (Kind.NUMBER, Kind.EXTRA):
        conventions.number_columns.add(column)
    match measure.kind:
        case Kind.NUMBER:
            return partial(_quantity, rule.unit, measure.unit, conventions)
        case Kind.DATE:
            date_format = rule.date_format or conventions.settings.date_format
            return partial(_date, measure.name, date_format, column, conventions)
        case Kind.FLAG:
            return lambda text: _FLAGS.get(_code(text), text)
        case Kind.CODE:
            return lambda text: levels.get(plain(text), text)
        case Kind.CODES:
            return partial(_list, levels, codes)
        case Kind.TEXT:
            return partial(_identifier, measure.name) if measure.name in _IDENTIFIERS else _text
        case Kind.EXTRA:
            return partial(_extra, conventions)


def _code(cell: str) -> str:
    """A cell as codes and markers are matched: in any case, and with 2.0 equal to 2."""
    return _ZERO_DECIMALS.sub("", cell.strip().casefold())


def _quantity(unit: str | None, event_unit: str, conventions: Conventions, text: str) -> object:
    """A number in the event's unit. A unit written in the cell, as in 81%, outranks the rule's."""
    written = _NUMBER_AND_UNIT.fullmatch(text)
    if written and (size := units.size_of(written[2], event_unit)):
        return _number(size, conventions, written[1])
    return _number(units.size_of(unit or "", event_unit) or Decimal(1), conventions, text)


def _number(size: Decimal, conventions: Conventions, text: str) -> object:
    number = number_in(text, partial(conventions.decimal_mark, text))
    if number is None:
        return text
    value = float(number * size)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _date(
    field: str, date_format: str | None, column: int | None, conventions: Conventions, text: str
) -> str:
    date = iso_date(text, date_format, partial(conventions.is_day_first, column, text))
    if date is None:
        cure = (
            f"date_format is {date_format!r}"
            if date_format
            else "write 2021-03-04, or set date_format under [file] in the mapping file"
        )
        raise InvalidEventError(f"{field} {text[:60]!r} is not a date ({cure})")
    return date


def _list(levels: dict[str, str], codes: dict[str, str], text: str) -> list[str]:
    decoded = ";".join(codes.get(_code(item), item) for item in _LIST_SEPARATOR.split(text))
    items = (item.strip() for item in _LIST_SEPARATOR.split(decoded))
    return [levels.get(plain(item), item) for item in items if plain(item) not in ("", "none")]


def _text(text: str) -> str:
    """Exports put an apostrophe before text that a spreadsheet would take for a formula."""
    return _FORMULA_GUARD.sub("", text)


def _identifier(field: str, text: str) -> str:
    if _ROUNDED_BY_SPREADSHEET.fullmatch(text):
        raise InvalidEventError(
            f"{field} {text[:60]!r} has been rounded by a spreadsheet and may stand for several "
            "(export it again with that column as text)"
        )
    return _text(text)


def _extra(conventions: Conventions, text: str) -> object:
    if text.lower() in _WORD_FLAGS:
        return _WORD_FLAGS[text.lower()]
    if _LEADING_ZERO.match(text):
        return text
    value = _number(Decimal(1), conventions, text)
    return _text(value) if isinstance(value, str) else value
