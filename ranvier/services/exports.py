"""The store as tables, each in a fixed order and produced a chunk of patients at a time."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ranvier.clinical.episodes import Episode, episodes
from ranvier.clinical.facts import recorded_measures, variables_of
from ranvier.clinical.features import all_features, cnn_variable, compute_features
from ranvier.clinical.outcomes import label
from ranvier.clinical.series import FIRST_DAY, Floats, Ints
from ranvier.clinical.timelines import Timelines
from ranvier.feeds.writing import Cell, Row
from ranvier.schemas.dates import date_of, timestamp_of
from ranvier.schemas.events import NUCLEI, Visit
from ranvier.schemas.measures import Kind, Measure, measures_of
from ranvier.schemas.predictions import predictions_of
from ranvier.schemas.rules import Rule, WorseningRule
from ranvier.services.histories import PATIENTS_PER_CHUNK, Histories, whole_cohort
from ranvier.store import forecasts, imaging, patients, reports, shadow
from ranvier.store.database import Transaction


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Iterable[Row]


@dataclass(frozen=True)
class Exports:
    """Each method gives one table of the snapshot that `transaction` sees."""

    transaction: Transaction
    on_patients: Callable[[int], None]
    """Told how many more patients are done."""
    cnns: Collection[str] = ()
    """The CNNs whose scores are joined to the scans."""

    def predictions(
        self, *, history: bool = False, without_risk: bool = False, of_shadow: bool = False
    ) -> Table:
        columns = (
            *("patient", "date", "outcome", "horizon_years", "risk", "model"),
            *(("reason", "imaging_pending") if history or without_risk else ()),
            *(("sequence", "issued_at", "cause", "withdrawn") if history else ()),
            "no_better_than_base_rate",
        )
        cells = attrgetter(*columns)
        issued = forecasts.history if history else forecasts.current
        select = shadow.current if of_shadow else issued

        def rows() -> Iterator[Row]:
            for page in patients.pages(self.transaction, PATIENTS_PER_CHUNK):
                for p in predictions_of(select(self.transaction, dict.fromkeys(page, FIRST_DAY))):
                    if history or without_risk or p.risk is not None:
                        yield cells(p)
                self.on_patients(len(page))

        return Table(columns, rows())

    def outcomes(self, rules: Mapping[str, Rule]) -> Table:
        def rows(timelines: Timelines) -> list[Row]:
            found: list[tuple[str, str, str, int, int, int]] = []
            for outcome, rule in rules.items():
                labels = label(rule, timelines, timelines.landmarks)
                known = labels.labelled
                values = np.array([labels.event[known], labels.days[known], labels.died[known]])
                found += [
                    (patient, date, outcome, event, days, died)
                    for (patient, date), (event, days, died) in zip(
                        _places(timelines, timelines.landmarks[known]),
                        values.T.astype(int).tolist(),
                        strict=True,
                    )
                ]
            return [*sorted(found)]

        return self._table(("patient", "date", "outcome", "event", "days", "died"), rows)

    def episodes(self, rule: WorseningRule) -> Table:
        return self._table(Episode._fields, lambda timelines: episodes(rule, timelines))

    def features(self, also: Iterable[str] = ()) -> Table:
        names = list(dict.fromkeys([*all_features(), *also]))

        def rows(timelines: Timelines) -> Iterator[Row]:
            values = compute_features(timelines, timelines.landmarks, names)
            for place, row in zip(_places(timelines, timelines.landmarks), values, strict=True):
                yield [*place, *_cells(row)]

        return self._table(("patient", "date", *names), rows)

    def visits(self) -> Table:
        measures = [*recorded_measures(Visit), measures_of(Visit)["simulated"]]

        def rows(timelines: Timelines) -> Iterator[Row]:
            visits = timelines["visit"].moments
            columns = [_visit_column(timelines, visits, measure) for measure in measures]
            for place, *cells in zip(_places(timelines, visits), *columns, strict=True):
                yield [*place, *cells]

        return self._table(("patient", "date", *(measure.name for measure in measures)), rows)

    def scans(self) -> Table:
        measured = ["lesion_volume_mm3", "lesion_count", "new_lesions", "bpf", *NUCLEI]
        measured += map(cnn_variable, sorted(self.cnns))
        failures = imaging.failures(self.transaction)

        def rows() -> Iterator[Row]:
            for scan in (scan for histories in self._cohort() for scan in histories.scans):
                r = scan.report()
                note = failures.get((scan.patient, scan.day), r.note)
                yield [r.patient, r.date, r.status, note, *map(r.values.get, measured)]

        return Table(("patient", "date", "status", "note", *measured), rows())

    def rejected(self) -> Table:
        rows = (
            [refusal.reason, refusal.place, timestamp_of(at_us), refusal.as_text()["input"]]
            for at_us, refusal in reports.refusals_since(self.transaction)
        )
        return Table(("reason", "place", "rejected_at", "input"), rows)

    def notices(self) -> Table:
        rows = (
            [notice.kind, notice.patient, notice.message, timestamp_of(at_us)]
            for at_us, notice in reports.notices_since(self.transaction)
        )
        return Table(("kind", "patient", "message", "noticed_at"), rows)

    def _table(
        self, columns: Sequence[str], rows_of: Callable[[Timelines], Iterable[Row]]
    ) -> Table:
        def rows() -> Iterator[Row]:
            for histories in self._cohort():
                yield from rows_of(histories.timelines)

        return Table(columns, rows())

    def _cohort(self) -> Iterator[Histories]:
        for histories, covered in whole_cohort(self.transaction, self.cnns):
            yield histories
            self.on_patients(covered)


def _places(timelines: Timelines, moments: Ints) -> list[tuple[str, str]]:
    return [(patient, date_of(day)) for patient, day in timelines.locate(moments)]


def _cells(values: Floats) -> list[float | None]:
    cells: list[float | None] = np.where(np.isnan(values), np.array(None), values).tolist()
    return cells


def _visit_column(timelines: Timelines, visits: Ints, measure: Measure) -> list[Cell]:
    values = [_cells(timelines[variable].on(visits)) for variable in variables_of(Visit, measure)]
    if measure.kind is not Kind.CODES:
        return [None if value is None else measure.from_number(value) for value in values[0]]
    return [
        None if flags[0] is None else list(compress(measure.levels, flags))
        for flags in zip(*values, strict=True)
    ]
