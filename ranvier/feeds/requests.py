"""The events in the body of a request."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import msgspec

from ranvier.feeds.batches import Batch
from ranvier.feeds.combining import CombiningKeys, combine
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
    try:
        items = _items(body.removeprefix(b"\xef\xbb\xbf").strip(), is_json_lines)
    except (msgspec.DecodeError, RecursionError) as error:
        reason = (
            f"the list is not valid JSON, so all of it is refused ({error}; write NaN as null, or "
            "send JSON Lines, where a bad line is refused alone)"
        )
        refusal = Refusal(reason, _place(), body[:LARGEST_EVENT_BYTES])
        return Submission(Batch(refusals=[refusal]), [], [Receipt(0, Fate.REFUSED, reason=reason)])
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
    return [bytes(item) for item in _decode_list(body)] if body.startswith(b"[") else [body]


def _place() -> str:
    return f"request at {timestamp_of(next_stamp_us())}"


def _combined(items: list[bytes], batch: Batch) -> Iterator[tuple[list[int], Arrival | Refusal]]:
    request, keys = _place(), CombiningKeys()
    groups: dict[str | int, dict[int, Arrival]] = {}
    for index, data in enumerate(items):
        place = f"{request} item {index}"
        try:
            event = decode_event(data)
        except InvalidEventError as error:
            yield [index], Refusal(str(error), place, data[:LARGEST_EVENT_BYTES])
        else:
            arrival = Arrival(event, place, next_stamp_us())
            groups.setdefault(keys.next(event) or index, {})[index] = arrival
    for rows in groups.values():
        item, notices = combine(list(rows.values()))
        batch.notices += notices
        yield list(rows), item
