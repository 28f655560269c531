"""The lines of a text file, in flat memory however long they are."""

import codecs
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ranvier.feeds.rows import Progress
from ranvier.schemas.decoding import LARGEST_EVENT_BYTES
from ranvier.schemas.errors import RanvierError

ENCODING_CURE = (
    'save it as UTF-8, or set encoding under [file] in the mapping file, such as "cp1252" '
    'or "utf-16"'
)

_LONGEST_READ = LARGEST_EVENT_BYTES + len("\r\n")
_LINES_BETWEEN_REPORTS = 2048


@contextmanager
def opened(path: Path, encoding: str, errors: str = "strict") -> Iterator[TextIO]:
    """The file as text, with faults of reading and decoding raised as `RanvierError`."""
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    try:
        with path.open(encoding=codec, errors=errors, newline="") as file:
            yield file
    except OSError as error:
        raise RanvierError(f"{path}: cannot be read ({error.strerror})") from None
    except UnicodeError:
        raise RanvierError(f"{path.name}: is not {encoding} text ({ENCODING_CURE})") from None


def lines_of(file: TextIO, on_bytes: Progress) -> Generator[str, None, None]:
    """Each line with its end. One that is too long for an event is cut, and is still too long."""
    count = reported = 0
    while line := file.readline(_LONGEST_READ):
        rest = line
        while len(rest) == _LONGEST_READ and rest[-1] not in "\r\n":
            rest = file.readline(_LONGEST_READ)
        yield line
        count += 1
        if count % _LINES_BETWEEN_REPORTS == 0:
            on_bytes(file.buffer.tell() - reported)
            reported = file.buffer.tell()
    on_bytes(file.buffer.tell() - reported)
