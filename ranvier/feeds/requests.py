"""The events in the body of a request."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import msgspec

from ranvier.feeds.batches import Batch
from ranvier.feeds.combining import combine, combining_key
from ranvier.schemas.api import Receipt
from ranvier.schemas.dates import next_stamp_us, timestamp_of
from ranvier.schemas.decoding import LARGEST_EVENT_BYTES, decode_event
from ranvier.schemas.errors import InvalidEventError, RanvierError
from ranvier.schemas.events import id_of
from ranvier.schemas.intake import Arrival, Fate, Refusal

MOST_EVENTS = 10_000

Screen = Callable[[Arrival], Arrival | Refusal]
"""The last check of each valid event."""

_decode_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


class TooManyEventsError(RanvierError):
    pass


@dataclass(frozen=True, slots=True)
class Submission:
    batch: Batch
    arrival_indexes: list[list[int]]
    """For each of the batch's arrivals, the items of the request that were combined into it."""
    refused: list[Receipt]

    def receipts(self, fates: list[Fate]) -> list[Receipt]:
        accepted = [
            Receipt(index, fate, id_of(arrival.event))
            for arrival, indexes, fate in zip(
                self.batch.arrivals, self.arrival_indexes, fates, strict=True
            )
            for index in indexes
        ]
        return sorted([*accepted, *self.refused], key=lambda receipt: receipt.index)


def read_request(body: bytes, screen: Screen, *, is_json_lines: bool) -> Submission:
    """Read one event, a list or JSON Lines. As in a file, items that share a derived id combine."""
    items = _items(body.removeprefix(b"\xef\xbb\xbf"), is_json_lines)
    if len(items) > MOST_EVENTS:
        raise TooManyEventsError(f"a request may hold {MOST_EVENTS:,} events at most")

    submission = Submission(Batch(), [], [])
    for indexes, decoded in _combined(items, submission.batch):
        item = screen(decoded) if isinstance(decoded, Arrival) else decoded
        submission.batch.add(item)
        if isinstance(item, Arrival):
            submission.arrival_indexes.append(indexes)
        else:
            submission.refused.extend(Receipt(i, Fate.REFUSED, reason=item.reason) for i in indexes)
    return submission


def _items(body: bytes, is_json_lines: bool) -> list[bytes]:
    if is_json_lines:
        return [line for line in body.splitlines() if line.strip()]
    try:
        return [bytes(item) for item in _decode_list(body)]
    except (msgspec.DecodeError, RecursionError):
        return [body]  # one event, or something that `decode_event` will refuse by cause


def _combined(items: list[bytes], batch: Batch) -> Iterator[tuple[list[int], Arrival | Refusal]]:
    request = f"request at {timestamp_of(next_stamp_us())}"
    groups: dict[str | int, dict[int, Arrival]] = {}
    for index, data in enumerate(items):
        place = f"{request} item {index}"
        try:
            event = decode_event(data)
        except InvalidEventError as error:
            yield [index], Refusal(str(error), place, data[:LARGEST_EVENT_BYTES])
        else:
            arrival = Arrival(event, place, next_stamp_us())
            groups.setdefault(combining_key(event) or index, {})[index] = arrival
    for rows in groups.values():
        item, notices = combine(list(rows.values()))
        batch.notices += notices
        yield list(rows), item
