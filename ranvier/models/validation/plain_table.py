"""A file with one row for each patient, as columns of numbers or categories and a label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ranvier.clinical.series import Flags, Floats
from ranvier.feeds.cells import cell_reader
from ranvier.feeds.conventions import Conventions
from ranvier.feeds.delimited import DelimitedTable
from ranvier.feeds.names import EXTRA, measure_named, plain, suggestion
from ranvier.feeds.rows import Row
from ranvier.feeds.rules import FileSettings, Rule
from ranvier.models.metrics import FEWEST_PATIENTS
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.intake import Notice

_PATIENT_HEADINGS = ("patient", "patientid", "id", "subject", "subjectid", "mrn")
_MOST_VALUES_LISTED = 5


@dataclass(frozen=True)
class Variable:
    """`values` are NaN where missing. With `levels`, they are positions among those."""

    name: str
    values: Floats
    levels: Sequence[str] = ()

    @property
    def distinct(self) -> Floats:
        return np.unique(self.values[~np.isnan(self.values)])

    @property
    def names_patients(self) -> bool:
        return plain(self.name) in _PATIENT_HEADINGS


@dataclass(frozen=True)
class PlainTable:
    """The labelled rows, shuffled. `event` marks those whose `label` is `positive`."""

    name: str
    label: str
    positive: str
    event: Flags
    variables: list[Variable]
    unlabelled: int
    notices: list[str]

    def named(self, heading: str) -> Variable:
        return self.variables[_position(heading, [v.name for v in self.variables], self.name)]


def read_plain_table(
    path: Path, label: str, positive: str | None, settings: FileSettings
) -> PlainTable:
    """Raises `RanvierError` for a row that cannot be read, since dropping it could bias scores."""
    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise RanvierError(f"{path}: only .csv, .tsv and .txt can be read (save it as CSV UTF-8)")
    file = DelimitedTable(path, settings, lambda heading: plain(heading) == plain(label))
    names = [heading or f"column {i + 1}" for i, heading in enumerate(file.header)]
    label_column = _position(label, names, file.name)
    if repeated := [name for name, times in Counter(map(plain, names)).items() if times > 1]:
        raise RanvierError(f"{file.name}: two columns are named {repeated[0]!r} (rename one)")
    rows, notices = _rows(file)
    conventions = Conventions(file, settings)
    readers = [cell_reader(measure_named(EXTRA), Rule(), i, conventions) for i in range(len(names))]

    read_label = readers[label_column]
    labelled = [row for row in rows if read_label(row.cells[label_column]) is not None]
    # Files are often sorted by outcome, and nothing that follows may depend on that.
    labelled = [labelled[i] for i in np.random.default_rng(0).permutation(len(labelled))]
    columns = [[read(row.cells[i]) for row in labelled] for i, read in enumerate(readers)]
    labels, label = [*map(_spelled, columns.pop(label_column))], names.pop(label_column)
    wanted = None if positive is None else _spelled(read_label(positive))
    positive = _positive(f"{file.name}: column {label!r}", labels, labelled, wanted)
    variables = [_variable(*column, notices) for column in zip(names, columns, strict=True)]
    _check_one_row_each(file.name, variables)
    event = np.array(labels) == positive
    return PlainTable(
        file.name, label, positive, event, variables, len(rows) - len(labelled), notices
    )


def _position(heading: str, names: Sequence[str], file_name: str) -> int:
    for position, name in enumerate(names):
        if plain(name) == plain(heading):
            return position
    cure = suggestion(heading, names, f"choose from {', '.join(names)}")
    raise RanvierError(f"{file_name}: there is no column {heading!r} ({cure})")


def _rows(file: DelimitedTable) -> tuple[list[Row], list[str]]:
    rows, notices = [], []
    for row in file.rows():
        if isinstance(row, Row):
            rows.append(row)
        elif isinstance(row, Notice):
            notices.append(f"{row.message}.")
        else:
            raise RanvierError(f"{row.place}: {row.reason}")
    return rows, notices


def _spelled(value: object) -> str:
    return str(value).casefold()


def _positive(place: str, labels: list[str], rows: list[Row], wanted: str | None) -> str:
    """Unless told, the event is true, or 1 beside 0, or else the rarer value."""
    counts = Counter(labels)
    rarest_first = sorted(counts, key=lambda value: (counts[value], value))
    if len(counts) != 2 or counts[rarest_first[0]] < FEWEST_PATIENTS:
        found = [
            f"{value[:30]!r} in "
            + (
                f"{counts[value]} rows"
                if counts[value] > 1
                else f"row {rows[labels.index(value)].number}"
            )
            for value in rarest_first[:_MOST_VALUES_LISTED]
        ]
        raise RanvierError(
            f"{place} needs two values with {FEWEST_PATIENTS} rows each, and has {len(counts)}: "
            f"{', '.join(found) or 'every cell is empty'} (name a yes-or-no column, and leave its "
            "cell empty in any row that has no outcome)"
        )
    if wanted is None:
        usual = {("0", "1"): "1", ("false", "true"): "true"}
        return usual.get((min(counts), max(counts)), rarest_first[0])
    if wanted not in counts:
        raise RanvierError(f"{place} never has {wanted!r} (choose {' or '.join(sorted(counts))})")
    return wanted


def _variable(name: str, cells: list[object], notices: list[str]) -> Variable:
    """A column of mostly numbers is numbers, and its stray text, such as "?", is missing."""
    numbers = np.array([c if isinstance(c, int | float) else np.nan for c in cells], np.float64)
    numbers[np.isinf(numbers)] = np.nan
    texts = sum(isinstance(cell, str) for cell in cells)
    if texts <= np.isfinite(numbers).sum():
        if texts:
            notices.append(f"{name}: text among the numbers is taken as missing ({texts} rows).")
        return Variable(name, numbers)
    levels = sorted({_spelled(cell) for cell in cells if cell is not None})
    positions = {level: position for position, level in enumerate(levels)}
    codes = [np.nan if cell is None else positions[_spelled(cell)] for cell in cells]
    return Variable(name, np.array(codes, np.float64), levels)


def _check_one_row_each(file_name: str, variables: list[Variable]) -> None:
    for each in variables:
        if each.names_patients and len(each.distinct) < np.isfinite(each.values).sum():
            raise RanvierError(
                f"{file_name}: column {each.name!r} repeats a patient, who would be both learnt "
                "from and tested (keep one row for each, or use `ranvier ingest` and `train`)"
            )
