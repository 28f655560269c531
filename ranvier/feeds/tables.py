"""Events from the rows of a table, whatever kind of file holds it."""

from collections.abc import Iterator

from ranvier.feeds.conventions import Conventions
from ranvier.feeds.layout import layouts_of, unused_columns
from ranvier.feeds.mapping import Mapping
from ranvier.feeds.row_events import EventReader
from ranvier.feeds.rows import Progress, Row, RowTally, Table, refusal
from ranvier.schemas.errors import InvalidEventError
from ranvier.schemas.intake import Arrival, Notice, Refusal

_TOTALS = frozenset(("total", "totals", "subtotal", "grand total"))


def read_table(
    table: Table, mapping: Mapping, on_bytes: Progress
) -> Iterator[Arrival | Refusal | Notice]:
    layouts = layouts_of(table, mapping)
    conventions = Conventions(table, mapping.file)
    readers = [EventReader(table, layout, conventions) for layout in layouts]
    unused = unused_columns(table, layouts)
    # A trailing separator makes a column with no heading and nothing in it: no loss to report.
    hollow = {index for index in unused if not table.header[index]}
    skipped = RowTally("skipped_rows", "skipped, as totals or a repeated header")
    eventless = RowTally("rows_without_events", "no section of the mapping file gives an event")
    for row in table.rows(on_bytes):
        if not isinstance(row, Row):
            yield row
        elif _is_furniture(row.cells, table.header):
            skipped.add(row.number)
        else:
            if hollow:
                hollow = {index for index in hollow if not row.cells[index].strip()}
            if results := _results(row, f"{table.name} row {row.number}", readers):
                yield from results
            else:
                eventless.add(row.number)
    yield from skipped.notices(table.name)
    yield from eventless.notices(table.name)
    if names := [table.header[i] or f"column {i + 1}" for i in unused if i not in hollow]:
        yield Notice("unused_columns", "", f"{table.name}: columns not used: {', '.join(names)}")


def _is_furniture(cells: list[str], header: list[str]) -> bool:
    first = cells[0].strip(" :\ufeff")
    if first == header[0]:
        return [cell.strip() for cell in cells[1:]] == header[1:]
    return first.lower() in _TOTALS


def _results(row: Row, place: str, readers: list[EventReader]) -> list[Arrival | Refusal]:
    results: list[Arrival | Refusal] = []
    for reader in readers:
        try:
            if (event := reader.event_in(row.cells)) is not None:
                results.append(Arrival(event, place))
        except InvalidEventError as error:
            reason = f"{reader.label}: {error}" if reader.label else str(error)
            results.append(refusal(reason, place, row.raw))
    return results
