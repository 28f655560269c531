"""A table as a header and rows of text, whatever kind of file holds it."""

from collections.abc import Callable, Iterator
from typing import Protocol

from msgspec import Struct

from ranvier.schemas.decoding import LARGEST_EVENT_BYTES
from ranvier.schemas.intake import Notice, Refusal

Progress = Callable[[int], None]
"""Told now and then how many more bytes of the file have been read."""


class Row(Struct, gc=False):
    number: int
    """As a spreadsheet numbers it."""
    cells: list[str]
    """One for each heading."""
    raw: str


class Table(Protocol):
    name: str
    header: list[str]
    usual_decimal_mark: str | None
    """The mark that this kind of file implies when its cells show none."""

    def rows(self, on_bytes: Progress = ...) -> Iterator[Row | Refusal | Notice]:
        """The rows below the header. Each call starts afresh, so that one pass can look ahead."""


def no_progress(_bytes: int) -> None:
    pass


def refusal(reason: str, place: str, raw: str) -> Refusal:
    data = raw.rstrip("\r\n").encode(errors="surrogateescape")
    return Refusal(reason, place, data[:LARGEST_EVENT_BYTES])


class RowTally:
    """Counts the rows that share a peculiarity, for one notice about them all."""

    _MOST_LISTED = 5

    def __init__(self, kind: str, peculiarity: str) -> None:
        self._kind, self._peculiarity = kind, peculiarity
        self._listed: list[str] = []
        self._count = 0

    def add(self, number: int) -> None:
        self._count += 1
        if self._count <= self._MOST_LISTED:
            self._listed.append(str(number))

    def notices(self, file_name: str) -> Iterator[Notice]:
        if self._count:
            rows = f"{'row' if self._count == 1 else 'rows'} {', '.join(self._listed)}"
            if unlisted := self._count - len(self._listed):
                rows += f" and {unlisted:,} more"
            yield Notice(self._kind, "", f"{file_name} {rows}: {self._peculiarity}")
