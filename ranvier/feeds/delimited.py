"""CSV and TSV files as tables: the separator, the header, and rows that lost their shape."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from ranvier.feeds.lines import lines_of, opened
from ranvier.feeds.rows import Progress, Row, RowTally, no_progress, refusal
from ranvier.feeds.rules import FileSettings
from ranvier.schemas.decoding import LARGEST_EVENT_BYTES
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.intake import Notice, Refusal

_SEPARATORS = ",;\t|"
_LAST_HEADER_ROW = 50
_TOO_LONG = f"a row may take {LARGEST_EVENT_BYTES:,} characters at most"
_STRAY_QUOTE = 'a quote is out of place (close it, or write a quote inside a cell as "")'


class DelimitedTable:
    """A `Table` whose header is the early row with the most headings that `is_known` accepts."""

    def __init__(self, path: Path, settings: FileSettings, is_known: Callable[[str], bool]) -> None:
        self.name = path.name
        self._path, self._encoding = path, settings.encoding
        with opened(path, settings.encoding) as file:
            top = list(islice(lines_of(file, no_progress), _LAST_HEADER_ROW))
        candidates = [
            (row, separator)
            for separator in settings.separator or _SEPARATORS
            for row in _split(iter(top), separator)
            if isinstance(row, Row) and _is_filled(row.cells)
        ]
        if not candidates:
            raise RanvierError(f"{self.name}: is empty (it should have a header and rows)")
        header, self._separator = max(candidates, key=lambda c: _likeness(c[0], is_known))
        self.header = [heading.strip() for heading in header.cells]
        self._header_number = header.number
        self.usual_decimal_mark = "." if self._separator == "," else None

    def rows(self, on_bytes: Progress = no_progress) -> Iterator[Row | Refusal | Notice]:
        width = len(self.header)
        padded = RowTally("short_rows", "fewer cells than headings, so the last are taken as empty")
        titles = RowTally("skipped_rows", "skipped, as a title above the header")
        for row in self._rows_as_written(on_bytes):
            if row.number < self._header_number:
                titles.add(row.number)
            elif isinstance(row, _Broken):
                yield refusal(row.reason, f"{self.name} row {row.number}", row.raw)
            elif len(row.cells) == width:
                yield row
            elif self._is_aligned(row):
                if any(self.header[len(row.cells) :]):
                    padded.add(row.number)
                yield Row(row.number, (row.cells + [""] * width)[:width], row.raw)
            else:
                reason = (
                    f"the row has {len(row.cells)} cells and the header has {width} (keep the "
                    f"{self._separator!r} of empty cells, and quote a cell that contains one)"
                )
                yield refusal(reason, f"{self.name} row {row.number}", row.raw)
        yield from titles.notices(self.name)
        yield from padded.notices(self.name)

    def _rows_as_written(self, on_bytes: Progress) -> Iterator["Row | _Broken"]:
        with opened(self._path, self._encoding) as file:
            for row in _split(lines_of(file, on_bytes), self._separator, len(self.header)):
                if row.number != self._header_number and (
                    isinstance(row, _Broken) or _is_filled(row.cells)
                ):
                    yield row

    def _is_aligned(self, row: Row) -> bool:
        """Whether a row's odd length is the whole file's habit, and not a cell lost or split."""
        usual_width, keeps_empty_ends = self._habits
        if len(row.cells) > len(self.header):
            return len(row.cells) == usual_width and not _is_filled(row.cells[len(self.header) :])
        # A short last row with no line end is how a file cut off in transfer looks.
        return not keeps_empty_ends and row.raw.endswith(("\n", "\r"))

    @cached_property
    def _habits(self) -> tuple[int, bool]:
        widths: Counter[int] = Counter()
        keeps_empty_ends = False
        for row in self._rows_as_written(no_progress):
            if isinstance(row, Row) and row.number > self._header_number:
                widths[len(row.cells)] += 1
                keeps_empty_ends |= len(row.cells) >= len(self.header) and not row.cells[-1]
        return widths.most_common(1)[0][0], keeps_empty_ends


class _Broken:
    """A line that cannot be split into cells."""

    def __init__(self, number: int, raw: str) -> None:
        self.number, self.raw = number, raw
        self.reason = _TOO_LONG if len(raw) > LARGEST_EVENT_BYTES else _STRAY_QUOTE


class _Rewindable:
    """Feeds `csv.reader`, and takes back the lines that an unclosed quote swallowed."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self._returned: list[str] = []
        self.taken: list[str] = []
        self._size = 0

    def __iter__(self) -> "_Rewindable":
        return self

    def __next__(self) -> str:
        line = self._returned.pop() if self._returned else next(self._lines)
        self._size = self._size + len(line) if self.taken else len(line)
        self.taken.append(line)
        if self._size > LARGEST_EVENT_BYTES:
            raise csv.Error(_TOO_LONG)
        return line

    def rewind_to_second_line(self) -> None:
        self._returned += reversed(self.taken[1:])


def _split(lines: Iterator[str], separator: str, width: int = 0) -> Iterator[Row | _Broken]:
    source = _Rewindable(lines)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    while True:
        number += 1
        taken = source.taken = []
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        if cells is None or (len(taken) > 1 and _are_whole_rows(taken, separator, width)):
            source.rewind_to_second_line()
            yield _Broken(number, taken[0])
        else:
            yield Row(number, cells, "".join(taken))


def _are_whole_rows(lines: list[str], separator: str, width: int) -> bool:
    """Tells rows caught between two stray quotes from a cell with line breaks in it."""
    return width > 1 and all(line.count(separator) >= width - 1 for line in (lines[0], lines[-1]))


def _likeness(row: Row, is_known: Callable[[str], bool]) -> tuple[int, bool, int]:
    # A header with no known heading is still found, so that the error can list its headings.
    known = len({cell for cell in row.cells if is_known(cell)})
    return known, len(row.cells) > 1, -row.number


def _is_filled(cells: list[str]) -> bool:
    return any(map(str.strip, cells))
