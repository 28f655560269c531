"""From files of any size and order to bounded batches of whole patients."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

import msgspec

from ranvier.feeds.combining import CombiningKeys, combine
from ranvier.schemas.dates import next_stamp_us
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.intake import Arrival, Notice, Refusal

Item = Arrival | Refusal | Notice

_encode = msgspec.msgpack.Encoder().encode
_DECODERS: dict[str, Callable[[bytes], Any]] = {
    kind.__name__: msgspec.msgpack.Decoder(kind).decode for kind in (Arrival, Refusal, Notice)
}


@dataclass(slots=True)
class Batch:
    arrivals: list[Arrival] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.arrivals) + len(self.refusals) + len(self.notices)

    def add(self, item: Item) -> None:
        if isinstance(item, Arrival):
            self.arrivals.append(item)
        elif isinstance(item, Refusal):
            self.refusals.append(item)
        else:
            self.notices.append(item)


class Staging:
    """Holds files in a private temporary database until all of them have been read.

    Nothing is stored from a file that fails part-way. Sorting on disk brings together the rows to
    combine, and lets each patient be scored once instead of once for every batch they appear in.
    """

    def __init__(self) -> None:
        self._disk = sqlite3.connect("")
        self._disk.execute("CREATE TABLE items (patient, file, combining_key, kind, payload)")
        self._files = 0
        self.size = 0

    def close(self) -> None:
        self._disk.close()

    def add_file(self, items: Iterable[Item]) -> None:
        """Stamp each event, so that a later row or file is the later version."""
        self._files += 1
        try:
            rows = map(partial(self._row, CombiningKeys()), items)
            self.size += self._disk.executemany(
                "INSERT INTO items VALUES (?,?,?,?,?)", rows
            ).rowcount
        except sqlite3.OperationalError as error:
            raise RanvierError(
                f"cannot stage the files: {error} (TMPDIR names the folder)"
            ) from None

    def batches(self, size: int) -> Iterator[tuple[Batch, int]]:
        """Each batch, with how many of the staged items it holds."""
        ordered = self._disk.execute(
            "SELECT patient, file, coalesce(combining_key, rowid) AS event, kind, payload "
            "FROM items ORDER BY patient, file, event, rowid"
        )
        batch, staged, last_patient = Batch(), 0, None
        for (patient, _, _), rows in groupby(ordered, itemgetter(0, 1, 2)):
            # A batch ends between two patients, unless one of them alone would overfill it.
            if len(batch) >= (2 * size if patient and patient == last_patient else size):
                yield batch, staged
                batch, staged = Batch(), 0
            items = [_DECODERS[kind](payload) for *_, kind, payload in rows]
            item, notices = combine(items) if len(items) > 1 else (items[0], [])
            batch.add(item)
            batch.notices += notices
            staged, last_patient = staged + len(items), patient
        if staged:
            yield batch, staged

    def _row(self, keys: CombiningKeys, item: Item) -> tuple[str, int, str | None, str, bytes]:
        patient, key = "", None
        if isinstance(item, Arrival):
            item.stamp_us = next_stamp_us()
            patient, key = item.event.patient or "", keys.next(item.event)
        return patient, self._files, key, type(item).__name__, _encode(item)
