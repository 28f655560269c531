"""Which column of a table fills which field of which event, from its header and the mapping."""

from collections.abc import Callable, Iterable
from functools import partial
from operator import eq

from msgspec import Struct, structs

from ranvier.feeds.mapping import Mapping
from ranvier.feeds.names import field_named, has_field, plain, suggestion, types_with
from ranvier.feeds.rows import Table
from ranvier.feeds.rules import Column, Rule, Section
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.events import EVENT_TYPES, DatedEvent


class EventLayout(Struct, frozen=True):
    """One event that each row may give."""

    rules: dict[str, Rule]
    when: Rule | None = None
    own_fields: tuple[str, ...] = ()
    """If all of these are empty, the row gives no such event."""
    label: str = ""
    """Tells this event from the row's others, if there are any."""
    shares_id: bool = False
    takes_type: Callable[[object], bool] | None = None
    """Picks this layout's rows, in a table that has both a type column and sections."""


def is_known_heading(mapping: Mapping, heading: str) -> bool:
    mapped = (plain(column) for column in mapping.columns if isinstance(column, str))
    return field_named(heading) is not None or plain(heading) in mapped


def index_of(table: Table, column: Column) -> int:
    """Where a column is. Raises `RanvierError` unless the table has it exactly once."""
    if isinstance(column, int):
        found = [column - 1] if column <= len(table.header) else []
    else:
        found = [i for i, heading in enumerate(table.header) if heading == column] or [
            i for i, heading in enumerate(table.header) if plain(heading) == plain(column)
        ]
    if not found:
        cure = suggestion(str(column), table.header, f"its columns are {_listed(table.header)}")
        raise RanvierError(f"{table.name}: has no column {column!r}, which is mapped ({cure})")
    if len(found) > 1:
        raise _repeated(table, found[0], found[1], str(column))
    return found[0]


def layouts_of(table: Table, mapping: Mapping) -> list[EventLayout]:
    """Raises `RanvierError` if the table cannot give events."""
    mapped = {index_of(table, column) for column in mapping.columns}
    named = _named_columns(table, mapped)
    shared = named | mapping.shared
    if "type" in shared:
        return _typed_layouts(table, mapping.sections, shared)
    sections = mapping.sections or (Section(_only_type(table, shared), {}),)
    layouts = [_layout(section, sections, shared) for section in sections]
    for section, layout in zip(sections, layouts, strict=True):
        _check_required(table, section.type, EVENT_TYPES[section.type], layout.rules)
    return layouts


def unused_columns(table: Table, layouts: list[EventLayout]) -> list[int]:
    rules = [rule for layout in layouts for rule in (*layout.rules.values(), layout.when) if rule]
    used = {index_of(table, column) for rule in rules for column in rule.columns}
    return [index for index in range(len(table.header)) if index not in used]


def _named_columns(table: Table, mapped: set[int]) -> dict[str, Rule]:
    """Columns that have a field's name. A mapped one, such as ID for the patient, is spoken for."""
    indices: dict[str, int] = {}
    for index, heading in enumerate(table.header):
        field = field_named(heading)
        if field is not None and (index not in mapped or field in ("patient", "date")):
            if field in indices:
                raise _repeated(table, indices[field], index, field)
            indices[field] = index
    return {field: Rule(column=index + 1) for field, index in indices.items()}


def _typed_layouts(
    table: Table, sections: tuple[Section, ...], shared: dict[str, Rule]
) -> list[EventLayout]:
    """Each row names its type. A section adds rules for the rows of its type."""
    if not sections:
        if "target" not in shared:
            _check_required(table, "all", DatedEvent, shared)
        return [EventLayout(shared)]
    layouts = [
        structs.replace(
            _layout(section, tuple(s for s in sections if s.type == section.type), shared),
            rules=shared | section.rules,
            takes_type=partial(eq, section.type),
        )
        for section in sections
    ]
    mapped = {section.type for section in sections}
    return [*layouts, EventLayout(shared, takes_type=lambda type_name: type_name not in mapped)]


def _only_type(table: Table, rules: dict[str, Rule]) -> str:
    telling = {types[0]: field for field in rules if len(types := types_with(field)) == 1}
    if len(telling) == 1:
        return next(iter(telling))
    cause = (
        "its columns belong to several: "
        + ", ".join(f"{field} to {type_name}" for type_name, field in telling.items())
        if telling
        else f"its columns are {_listed(table.header)}"
    )
    raise RanvierError(
        f"{table.name}: the event type is unknown, as {cause} "
        "(add a type column, or a mapping file with a section for each type, such as [visit])"
    )


def _layout(
    section: Section, sections: tuple[Section, ...], shared: dict[str, Rule]
) -> EventLayout:
    inherited = {field: rule for field, rule in shared.items() if has_field(section.type, field)}
    rules = {"type": Rule(value=section.type)} | inherited | section.rules
    if len(sections) == 1:
        return EventLayout(rules, section.when)
    own = [
        field
        for field, rule in rules.items()
        if rule.columns
        and (len(types_with(field)) == 1 or (field in section.rules and field != "patient"))
    ]
    alike = [other for other in sections if other.type == section.type]
    place = next(n for n, other in enumerate(alike, start=1) if other is section)
    return EventLayout(
        rules,
        section.when,
        own_fields=() if section.when else tuple(own),
        label=section.type if place == 1 else f"{section.type}-{place}",
        shares_id="id" in inherited and "id" not in section.rules,
    )


def _check_required(
    table: Table, section: str, event_type: type[Struct], rules: dict[str, Rule]
) -> None:
    for field in structs.fields(event_type):
        if field.required and field.name not in rules:
            raise RanvierError(
                f"{table.name}: no column gives the {field.name} of {section} events, among "
                f"{_listed(table.header)} (rename one, or set {field.name} under [{section}] "
                "in a mapping file)"
            )


def _repeated(table: Table, first: int, second: int, name: str) -> RanvierError:
    return RanvierError(
        f"{table.name}: columns {first + 1} and {second + 1} are both {name!r} (rename one)"
    )


def _listed(header: Iterable[str]) -> str:
    listed = ", ".join(map(repr, header))
    return listed if len(listed) <= 400 else f"{listed[:397]}..."
