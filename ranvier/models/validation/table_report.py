"""The evaluation of a plain table: the leak guard, cross-validation, and the report."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from ranvier.feeds.names import plain
from ranvier.models.evaluation import Performance
from ranvier.models.held_out import BASE_RATE, Predictions
from ranvier.models.validation import leaks, performance, subgroups
from ranvier.models.validation.leaks import Screened
from ranvier.models.validation.plain_table import PlainTable, Variable
from ranvier.models.validation.table_models import FOLDS, LOGISTIC, cross_validate, stratified_folds
from ranvier.reports.document import Block, Cell, Column, Note, Paragraph, Report, Section, Table
from ranvier.schemas.errors import RanvierError

_USUAL_GROUPS = ("sex", "gender", "age", "course", "edss", "site")
_METHODS = (
    f"The rows are shuffled and dealt into {FOLDS} folds with equal shares of events. The model is "
    "a ridge logistic regression, and its comparators are gradient boosting and the base rate. "
    "Filling of missing values, scaling and the choice of penalty are repeated inside each fold, "
    "and AUC compares patients of the same fold only. Every label is taken as known: nothing here "
    "allows for loss to follow-up, and nothing is validated on later years or left-out sites."
)
_GUARD = (
    f"A column is left out if its value or its missingness alone reaches AUC {leaks.LEAK_AUC}, and "
    f"is suspect from {leaks.SUSPECT_AUC}. The guard reads all the labels, and one column at a "
    "time. It cannot find a weak leak, or one that takes two columns."
)


class TableEvaluation(NamedTuple):
    screened: list[Screened]
    scores: dict[str, Performance]
    warnings: list[str]
    report: Report


def evaluate_table(
    table: PlainTable,
    *,
    keep: Collection[str] = (),
    drop: Collection[str] = (),
    by: Collection[str] = (),
    on_step: Callable[[int, int], None] = lambda done, total: None,
) -> TableEvaluation:
    """`keep` overrides the guard, `drop` leaves columns out, and `by` names the subgroups."""
    folds = stratified_folds(table.event)
    screened = leaks.screen(table, folds, keep, drop)
    warnings = [*table.notices, *(each.warning for each in screened if each.warning)]
    used = [each.variable for each in screened if each.is_used]
    if not used:
        cause = f"{table.name}: no column is left to predict from (--keep COLUMN keeps one)"
        raise RanvierError("\n".join([cause, *warnings]))
    usual = [each for each in used if plain(each.name) in _USUAL_GROUPS]
    groups = _groups([*map(table.named, by)] or usual)

    predictions = cross_validate(used, table.event, folds, on_step)
    scores = {name: predictions.performance(name) for name in predictions.risks}
    outcome = f"{table.label} = {table.positive}"
    if not scores[LOGISTIC].beats(scores[BASE_RATE]):
        warnings.append(performance.weak_note(outcome).text)
    sections = [
        Section("Participants", [_flow(table), *map(Note, warnings)]),
        Section("Columns and the leak guard", [Paragraph(_GUARD), _columns(screened)]),
        Section("Performance", [*_performance({outcome: predictions})]),
        Section("Subgroups", [*_subgroups(predictions, groups)]),
        Section(
            "Trial enrichment", [performance.enrichment_table("table", {outcome: predictions})]
        ),
    ]
    report = Report(f"Evaluation of {table.name}", sections, False, f"The event is {outcome}.")
    return TableEvaluation(screened, scores, warnings, report)


def _flow(table: PlainTable) -> Table:
    rows: list[list[Cell]] = [
        ["In the file", len(table.event) + table.unlabelled],
        ["Left out: no label", table.unlabelled],
        ["Analysed", len(table.event)],
        ["With the event", int(table.event.sum())],
    ]
    return Table("table_flow", "Participant flow.", ["Step", "Patients"], rows)


def _columns(screened: list[Screened]) -> Table:
    rows: list[list[Cell]] = [
        [variable.name, float(np.isnan(variable.values).mean()), of_value, of_gaps, str(verdict)]
        for variable, of_value, of_gaps, verdict in screened
    ]
    aucs = Column("AUC of value", ".2f"), Column("AUC of missingness", ".2f")
    caption = "Each column's missing values, and how well it predicts alone."
    return Table(
        "table_columns", caption, ["Column", Column("Missing", ".0%"), *aucs, "Verdict"], rows
    )


def _performance(outcomes: performance.ByOutcome) -> Iterator[Block]:
    yield Paragraph(_METHODS)
    yield Paragraph(performance.READING_SCORES)
    yield performance.score_table("table_scores", "Cross-validated scores.", outcomes)
    yield from performance.calibration_and_benefit("table", outcomes)


def _groups(variables: list[Variable]) -> subgroups.Groups:
    """Each category or code, or else each third of the values."""
    groups: subgroups.Groups = {}
    for each in variables:
        if each.levels or len(each.distinct) <= leaks.MOST_CODES:
            names = each.levels or [f"{code:g}" for code in each.distinct]
            codes = dict(zip(each.distinct.tolist(), names, strict=True))
            groups |= subgroups.by_code(each.name, each.values, codes)
        else:
            thirds = np.unique(np.nanquantile(each.values, [1 / 3, 2 / 3]))
            groups |= subgroups.by_range(each.name, each.values, thirds.tolist())
    return groups


def _subgroups(predictions: Predictions, groups: subgroups.Groups) -> Iterator[Block]:
    if not groups:
        yield Paragraph(f"No column used is named {', '.join(_USUAL_GROUPS)}. Name one with --by.")
    yield from subgroups.subgroup_table("table_subgroups", f"{LOGISTIC}.", predictions, groups)
    yield from subgroups.hidden_note(predictions.horizon.follow_up, groups)
