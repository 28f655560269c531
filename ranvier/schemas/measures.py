"""How a field is declared, once, and read back by validation, features, tables and schemas."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from msgspec import Meta, Struct


class Kind(Enum):
    NUMBER = auto()
    FLAG = auto()
    CODE = auto()
    CODES = auto()
    TEXT = auto()
    DATE = auto()
    EXTRA = auto()


@dataclass(frozen=True, slots=True)
class Measure:
    """One field of an event."""

    name: str
    label: str
    kind: Kind
    unit: str = ""
    low: float = 0
    high: float = 0
    whole: bool = False
    levels: tuple[str, ...] = ()
    longest: int = 0

    def from_number(self, value: float) -> str | bool | float:
        """The code, flag or number that a value on the timeline stands for."""
        if self.kind is Kind.CODE:
            return self.levels[int(value)]
        if self.kind is Kind.FLAG:
            return bool(value)
        return int(value) if self.whole else value


def number(label: str, low: float, high: float, unit: str = "") -> Meta:
    return Meta(title=label, ge=low, le=high, extra_json_schema={"x-unit": unit} if unit else None)


def text(label: str, longest: int = 200) -> Meta:
    return Meta(title=label, min_length=1, max_length=longest, pattern=r"^[^\x00-\x1f\x7f]*$")


def dated(label: str) -> Meta:
    return Meta(title=label, max_length=40, examples=["2021-03-04"], extra={"kind": Kind.DATE})


def named(label: str) -> Meta:
    return Meta(title=label)


@cache
def measures_of(event_type: type[Struct]) -> dict[str, Measure]:
    """Every field of an event type, by name, in the order declared."""
    hints = get_type_hints(event_type, include_extras=True)
    return {name: _measure(name, hints[name]) for name in event_type.__struct_fields__}


def _measure(name: str, hint: Any) -> Measure:
    if get_origin(hint) in (Union, UnionType):
        (hint,) = (option for option in get_args(hint) if option is not NoneType)
    assert get_origin(hint) is Annotated, f"{name} is not declared as a measure"
    base, meta = get_args(hint)
    if base in (int, float):
        unit = (meta.extra_json_schema or {}).get("x-unit", "")
        return Measure(name, meta.title, Kind.NUMBER, unit, meta.ge, meta.le, whole=base is int)
    if base is str:
        kind = (meta.extra or {}).get("kind", Kind.TEXT)
        return Measure(name, meta.title, kind, longest=meta.max_length)
    if get_origin(base) is Literal:
        return Measure(name, meta.title, Kind.CODE, levels=get_args(base))
    if get_origin(base) is list:
        return Measure(name, meta.title, Kind.CODES, levels=get_args(get_args(base)[0]))
    return Measure(name, meta.title, Kind.FLAG if base is bool else Kind.EXTRA)
