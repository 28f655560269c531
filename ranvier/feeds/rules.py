"""What a mapping says: how a file is written, and where each field's value comes from."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

Column = Annotated[str, Meta(min_length=1)] | Annotated[int, Meta(ge=1)]
"""A column's heading, or its position counted from 1."""
Value = str | bool | int | float | list[str]


class FileSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[file]` section."""

    encoding: str = "utf-8"
    separator: Annotated[str, Meta(pattern=r'^[^"\r\n]\Z')] | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    missing: tuple[str | int | float, ...] = ()


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    """Where one field's value comes from: a column or a constant, perhaps converted."""

    column: Column | None = None
    value: Value | None = None
    unit: str | None = None
    codes: dict[str, Value] = field(default_factory=dict)
    missing: tuple[str | int | float, ...] = ()
    date_format: str | None = None
    plus: Column | None = None
    minus: Column | None = None
    absolute: bool = False

    @property
    def offset(self) -> Column | None:
        return self.plus or self.minus

    @property
    def columns(self) -> list[Column]:
        return [column for column in (self.column, self.offset) if column is not None]


class Section(Struct, frozen=True):
    """One event that a row may give."""

    type: str
    rules: dict[str, Rule]
    when: Rule | None = None


def as_cell(value: Value) -> str:
    """A value from a mapping file as it would stand in a table."""
    if isinstance(value, list):
        return ";".join(value) or "none"
    # 1.125 would be read as thousands in a file of decimal commas, and 1.1250 cannot be.
    is_ambiguous = isinstance(value, float) and str(value)[-4:-3] == "."
    return f"{value}0" if is_ambiguous else str(value)
