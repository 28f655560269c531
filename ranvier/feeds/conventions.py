"""What one cell leaves open and the rest of the table settles: date order and decimal mark."""

from collections.abc import Callable, Collection
from functools import cached_property, lru_cache
from typing import TypeVar

from ranvier.feeds.date_spellings import shows_day_first
from ranvier.feeds.number_spellings import shows_decimal_mark
from ranvier.feeds.rows import Row, Table
from ranvier.feeds.rules import FileSettings
from ranvier.schemas.errors import RanvierError

_Verdict = TypeVar("_Verdict")


class Conventions:
    """Looks through the table only when a cell is ambiguous, so a clean file is read once."""

    def __init__(self, table: Table, settings: FileSettings) -> None:
        self.settings = settings
        self.number_columns: set[int] = set()
        self._table = table
        self._day_first: dict[int, bool] = {}

    def is_day_first(self, column: int | None, cell: str) -> bool:
        if column is None:
            raise RanvierError(f"the mapping file's date {cell!r} is ambiguous (write 2021-03-04)")
        if column not in self._day_first:
            shown = self._evidence([column], shows_day_first)
            if len(shown) != 1:
                doubt = (
                    f"has dates that are day-first ({shown[True]}) and month-first ({shown[False]})"
                    if shown
                    else f"could be day-first or month-first, as in {cell!r}"
                )
                raise RanvierError(
                    f"{self._table.name}: column {self._table.header[column]!r} {doubt} (set "
                    'date_format under [file] in the mapping file: "%d/%m/%Y" or "%m/%d/%Y")'
                )
            (self._day_first[column],) = shown
        return self._day_first[column]

    def decimal_mark(self, cell: str) -> str:
        if self.settings.decimal is not None:
            return self.settings.decimal
        marks, usual = self._decimal_marks_shown, self._table.usual_decimal_mark
        if len(marks) == 1:
            return marks[0]
        if not marks and usual is not None and usual in cell:
            return usual
        raise RanvierError(
            f"{self._table.name}: {cell!r} could have decimals or thousands "
            '(set decimal under [file] in the mapping file: "." or ",")'
        )

    @cached_property
    def _decimal_marks_shown(self) -> list[str]:
        return list(self._evidence(self.number_columns, shows_decimal_mark))

    def _evidence(
        self, columns: Collection[int], verdict_of: Callable[[str], _Verdict | None]
    ) -> dict[_Verdict, str]:
        """The first cell that shows each verdict."""
        verdict_of = lru_cache(maxsize=16_384)(verdict_of)
        shown: dict[_Verdict, str] = {}
        for row in self._table.rows():
            if isinstance(row, Row):
                for column in columns:
                    verdict = verdict_of(cell := row.cells[column].strip())
                    if verdict is not None and verdict not in shown:
                        shown[verdict] = f"{cell!r} in row {row.number}"
        return shown
