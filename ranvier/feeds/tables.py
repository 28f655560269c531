"""Events from the rows of a table, whatever kind of file holds it."""

from collections.abc import Iterator

from ranvier.feeds.conventions import Conventions
from ranvier.feeds.layout import layouts_of, unused_columns
from ranvier.feeds.mapping import Mapping
from ranvier.feeds.row_events import EventReader
from ranvier.feeds.rows import Progress, Row, RowTally, Table, refusal
from ranvier.schemas.errors import InvalidEventError, RanvierError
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
    row = None
    for row in table.rows(on_bytes):
        if not isinstance(row, Row):
            yield row
        elif _is_totals_or_header(row, table):
            skipped.add(row.number)
        else:
            if hollow:
                hollow = {index for index in hollow if not row.cells[index].strip()}
            if results := _results(row, f"{table.name} row {row.number}", readers):
                yield from results
            else:
                eventless.add(row.number)
    if row is None:
        raise RanvierError(f"{table.name}: is empty (it has a header, but no rows)")
    yield from skipped.notices(table.name)
    yield from eventless.notices(table.name)
    if names := [table.header[i] or f"column {i + 1}" for i in unused if i not in hollow]:
        yield Notice("unused_columns", "", f"{table.name}: columns not used: {', '.join(names)}")


def _is_totals_or_header(row: Row, table: Table) -> bool:
    first = row.cells[0].strip(" \ufeff")
    if first != table.header[0]:
        return first.lower().rstrip(":") in _TOTALS
    headings = [first, *(cell.strip() for cell in row.cells[1:])]
    if headings != table.header and len(set(headings) & set(table.header) - {""}) > 1:
        raise RanvierError(
            f"{table.name} row {row.number}: a table with other columns starts here "
            "(save each table as a file of its own)"
        )
    return headings == table.header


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
