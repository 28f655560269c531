"""The mapping file, which says how a site's own table becomes events."""

import codecs
import datetime as dt
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ranvier.feeds import units
from ranvier.feeds.date_spellings import OFFSET_UNITS, is_date_format
from ranvier.feeds.names import EXTRA, FIELDS, has_field, measure_named, suggestion
from ranvier.feeds.rules import Column, FileSettings, Rule, Section, as_cell
from ranvier.schemas.decoding import expected
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.events import EVENT_TYPES
from ranvier.schemas.measures import Kind, Measure

_Table = TypeVar("_Table", FileSettings, Rule)

_EXAMPLES = {
    "encoding": '"cp1252"',
    "separator": '";" or "\\t"',
    "decimal": '"," or "."',
    "date_format": '"%d/%m/%Y"',
    "missing": '["unknown", 999]',
    "column": '"Heading", or a position from 1',
    "value": '"clinic-a"',
    "unit": '"mL"',
    "codes": '{ F = "female" }',
    "plus": '"Heading of the offset"',
    "minus": '"Heading of the offset"',
    "absolute": "true",
}


class Mapping(msgspec.Struct, frozen=True):
    """A checked mapping file. The empty mapping reads columns that have fields' names."""

    file: FileSettings = FileSettings()
    shared: dict[str, Rule] = {}
    sections: tuple[Section, ...] = ()

    @property
    def columns(self) -> list[Column]:
        """Every column that the mapping names."""
        rules = list(self.shared.values())
        for section in self.sections:
            rules += [*section.rules.values(), *([section.when] if section.when else [])]
        return [column for rule in rules for column in rule.columns]


def load_mapping(path: Path) -> Mapping:
    """Read and check a TOML mapping file. Raises `RanvierError`, naming the key at fault."""
    try:
        return _mapping(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise RanvierError(f"{path}: cannot be read ({error.strerror})") from None
    except UnicodeDecodeError:
        raise RanvierError(f"{path.name}: is not UTF-8 text (save it as UTF-8)") from None
    except tomllib.TOMLDecodeError as error:
        raise RanvierError(f"{path.name}: is not valid TOML: {error}") from None
    except RanvierError as error:
        raise RanvierError(f"{path.name}: {error}") from None


def _mapping(document: dict[str, Any]) -> Mapping:
    known = ["file", "all", *EVENT_TYPES]
    sections = []
    for name, content in document.items():
        repeats = isinstance(content, list) and name in EVENT_TYPES
        tables = content if repeats else [content]
        if not all(isinstance(table, dict) for table in tables):
            home = "[file]" if name in FileSettings.__struct_fields__ else "[all] or an event type"
            raise RanvierError(f"{name} stands outside any section (put it under {home})")
        if name not in known:
            cure = suggestion(name, known, f"use {', '.join(known)}")
            raise RanvierError(f"[{name}] is not a section ({cure})")
        if name in EVENT_TYPES:
            sections += [_section(name, table) for table in tables]
    shared = _rules("all", document.get("all", {}), list(FIELDS))
    for name in shared:
        fits = any(has_field(section.type, name) for section in sections)
        if sections and "type" not in shared and not fits:
            raise RanvierError(f"all.{name} fits none of the event sections (remove it)")
    return Mapping(_file_settings(document.get("file", {})), shared, tuple(sections))


def _file_settings(table: dict[str, Any]) -> FileSettings:
    settings = _converted("file", table, FileSettings)
    try:
        "".encode(settings.encoding)
        codecs.getincrementaldecoder(settings.encoding)
    except (LookupError, ValueError):
        raise _wrong("file", "encoding", settings.encoding) from None
    _check_date_format("file", settings.date_format)
    return settings


def _section(type_name: str, table: dict[str, Any]) -> Section:
    fields = dict(table)
    when = None
    if "when" in fields:
        when = _rule(f"{type_name}.when", fields.pop("when"), Measure("when", "", Kind.FLAG))
    known = [name for name in FIELDS if has_field(type_name, name)]
    return Section(type_name, _rules(type_name, fields, known), when)


def _rules(section: str, table: dict[str, Any], known: list[str]) -> dict[str, Rule]:
    entries = dict(table)
    if isinstance(entries.get("extra"), dict):
        entries |= {EXTRA + name: entry for name, entry in entries.pop("extra").items()}
    for name in entries:
        if name not in known and not name.startswith(EXTRA):
            cure = suggestion(name, known, "a site's own variables are written extra.NAME")
            raise RanvierError(f"{section}.{name} is not a field ({cure})")
    return {
        name: _rule(f"{section}.{name}", entry, measure_named(name))
        for name, entry in entries.items()
    }


def _rule(key: str, entry: object, measure: Measure) -> Rule:
    if isinstance(entry, str):
        entry = {"column": entry}
    if not isinstance(entry, dict):
        raise RanvierError(f'{key} needs a heading in quotes, or a constant as {{ value = "..." }}')
    if isinstance(entry.get("value"), dt.date):
        entry = entry | {"value": entry["value"].isoformat()}
    rule = _converted(key, entry, Rule)
    if (rule.column is None) == (rule.value is None):
        raise RanvierError(f"{key} needs either a column or a value, and not both")
    if rule.offset is not None:
        _check_offset(key, rule, measure)
    elif rule.absolute:
        raise RanvierError(f"{key}.absolute applies to an offset (add plus or minus)")
    elif rule.unit is not None and units.size_of(rule.unit, measure.unit) is None:
        fitting = ", ".join(units.units_for(measure.unit))
        cure = f"use {fitting}" if fitting else f"{measure.name} has no unit, so remove it"
        raise RanvierError(f"{key}.unit {rule.unit!r} does not fit ({cure})")
    if rule.date_format is not None and measure.kind is not Kind.DATE:
        raise RanvierError(f"{key}.date_format applies only to dates (remove it)")
    _check_date_format(key, rule.date_format)
    if measure.kind is Kind.CODE:
        _check_levels(key, rule, measure)
    return rule


def _check_offset(key: str, rule: Rule, measure: Measure) -> None:
    if measure.kind is not Kind.DATE:
        raise RanvierError(f"{key} is not a date, so it takes no plus or minus (remove it)")
    if rule.plus is not None and rule.minus is not None:
        raise RanvierError(f"{key} has both plus and minus (keep one)")
    if rule.unit not in OFFSET_UNITS:
        raise RanvierError(f"{key}.unit must be the offset's unit (use {', '.join(OFFSET_UNITS)})")


def _check_levels(key: str, rule: Rule, measure: Measure) -> None:
    for value in [*rule.codes.values(), rule.value]:
        if value not in (None, "") and as_cell(value).lower() not in measure.levels:
            raise RanvierError(f"{key} gives {value!r}, which is not {expected(measure)}")


def _check_date_format(key: str, date_format: str | None) -> None:
    if date_format is not None and not is_date_format(date_format):
        raise _wrong(key, "date_format", date_format)


def _converted(key: str, table: dict[str, Any], struct: type[_Table]) -> _Table:
    known = struct.__struct_fields__
    for name, value in table.items():
        if name not in known:
            cure = suggestion(name, known, f"use {', '.join(known)}")
            raise RanvierError(f"{key}.{name} is not a setting ({cure})")
        try:
            msgspec.convert({name: value}, struct)
        except msgspec.ValidationError:
            raise _wrong(key, name, value) from None
    return msgspec.convert(table, struct)


def _wrong(key: str, name: str, value: object) -> RanvierError:
    return RanvierError(f"{key}.{name} cannot be {value!r} (write, for example, {_EXAMPLES[name]})")
