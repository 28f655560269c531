"""A table's cells as the page shows them, and as CSV."""

import io
import math
import re
from collections.abc import Iterator
from numbers import Integral

from ranvier.feeds.writing import csv_writer
from ranvier.reports.document import Cell, Column, Interval, Table

_MISSING = "\N{EN DASH}"


def columns_of(table: Table) -> list[Column]:
    return [Column(each) if isinstance(each, str) else each for each in table.columns]


def numeric_columns(table: Table) -> list[bool]:
    return [
        any(not isinstance(row[i], str | None) for row in table.rows)
        for i in range(len(table.columns))
    ]


def shown(cell: Cell, column: Column) -> tuple[str, str]:
    """The cell's value, and its interval if it has one."""
    if isinstance(cell, str):
        return cell, ""
    if isinstance(cell, Interval):
        value, low, high = (shown(each, column)[0] for each in (cell.value, cell.low, cell.high))
        return value, "" if cell.low == cell.high else f"({low}, {high})"
    if cell is None or math.isnan(cell):
        return _MISSING, ""
    return format(cell, "," if isinstance(cell, Integral) else column.format), ""


def csv_name(table: Table) -> str:
    """Names may be built from a user's words, so none can leave the report's folder."""
    return re.sub(r"[^\w-]+", "_", table.name.lower()).strip("_") + ".csv"


def as_csv(table: Table) -> str:
    ends = [
        ("", " low", " high") if any(isinstance(row[i], Interval) for row in table.rows) else ("",)
        for i in range(len(table.columns))
    ]
    headings = [
        column.heading + end
        for column, its_ends in zip(columns_of(table), ends, strict=True)
        for end in its_ends
    ]
    file = io.StringIO()
    csv_writer(file, headings)(
        [part for cell, each in zip(row, ends, strict=True) for part in _parts(cell, len(each))]
        for row in table.rows
    )
    return file.getvalue()


def _parts(cell: Cell, width: int) -> Iterator[str | float | None]:
    parts = [cell.value, cell.low, cell.high] if isinstance(cell, Interval) else [cell, None, None]
    for part in parts[:width]:
        if isinstance(part, str | Integral | None):
            yield part
        else:
            yield None if math.isnan(part) else float(part)
