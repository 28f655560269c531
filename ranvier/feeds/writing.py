"""Rows to CSV or JSON Lines."""

import csv
from collections.abc import Callable, Iterable, Sequence
from typing import TextIO

import msgspec

Cell = str | float | bool | list[str] | None
Row = Sequence[Cell]
WriteRows = Callable[[Iterable[Row]], None]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_writer(file: TextIO, columns: Sequence[str]) -> WriteRows:
    """Write the header now, and give the function that writes rows."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    return lambda rows: writer.writerows(
        [cell if cell is None or type(cell) is float else _spelled(cell) for cell in row]
        for row in rows
    )


def json_lines_writer(file: TextIO, columns: Sequence[str]) -> WriteRows:
    def write(rows: Iterable[Row]) -> None:
        for row in rows:
            fields = {k: cell for k, cell in zip(columns, row, strict=True) if cell is not None}
            file.write(msgspec.json.encode(fields).decode() + "\n")

    return write


WRITERS = {"csv": csv_writer, "jsonl": json_lines_writer}


def _spelled(cell: Cell) -> Cell:
    if isinstance(cell, str):
        # The apostrophe keeps a spreadsheet from running the text. The table reader removes it.
        return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell
    if isinstance(cell, list):
        return ";".join(cell) or "none"
    return str(cell).lower() if isinstance(cell, bool) else cell
