"""What a report says, apart from how it looks. All text is plain and is never read as markup."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable


@runtime_checkable
class Interval(Protocol):
    """A value with its interval, such as `ranvier.models.evaluation.Estimate`."""

    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


Cell = str | int | float | Interval | None


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Note:
    """A caveat, set apart so that a reader who skims still sees it."""

    text: str


@dataclass(frozen=True)
class Column:
    """`format` rounds the page's floats, as in ".0%". The CSV keeps every digit."""

    heading: str
    format: str = ".3f"


@dataclass(frozen=True)
class Table:
    """Also saved as `name`.csv, where an interval takes three columns.

    A bare heading stands for `Column(heading)`. None and NaN are missing values. A table that
    is not `shown` is only saved, and the page names its file.
    """

    name: str
    caption: str
    columns: Sequence[str | Column]
    rows: Sequence[Sequence[Cell]]
    shown: bool = True


@dataclass(frozen=True)
class Figure:
    """`svg` comes from `ranvier.reports.plots`."""

    caption: str
    svg: str


Block = Paragraph | Note | Table | Figure


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    title: str
    sections: Sequence[Section]
    simulated: bool
    subtitle: str = ""

    @property
    def tables(self) -> list[Table]:
        blocks = (block for section in self.sections for block in section.blocks)
        return [block for block in blocks if isinstance(block, Table)]
