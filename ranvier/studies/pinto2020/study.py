"""The study from cohort to report."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ranvier.reports.document import Note, Report, Section
from ranvier.schemas.errors import RanvierError
from ranvier.studies.participants import Participants
from ranvier.studies.pinto2020 import report
from ranvier.studies.pinto2020.cohort import (
    LEAST_PER_CLASS,
    MODEL_YEARS,
    PREDICTIONS,
    SPMS,
    Prediction,
    enrol,
    enrol_for,
)
from ranvier.studies.pinto2020.features import model_features
from ranvier.studies.pinto2020.method import SVM, Validated, validate
from ranvier.studies.pinto2020.outcomes import SEVERE_ABOVE_EDSS
from ranvier.studies.pinto2020.report import YearModel
from ranvier.studies.protocol import Findings, Options, Progress, StudyCohort

HEADLINE_YEARS = {"spms": 2, "severe_year_6": 2, "severe_year_10": 5}


def run(cohort: StudyCohort, options: Options, progress: Progress) -> Findings:
    """A prediction that the cohort cannot support is left out, with the reason, unless all are."""
    relapsing = enrol(cohort.chunks)
    enrolled: dict[Prediction, Participants] = {}
    refusals: dict[Prediction, str] = {}
    for prediction in PREDICTIONS:
        try:
            enrolled[prediction] = enrol_for(prediction, relapsing)
        except RanvierError as refusal:
            refusals[prediction] = str(refusal)
    if not enrolled:
        raise RanvierError("\n".join(refusals.values()))

    sections, done = [], 0
    aucs: dict[str, float] = {}
    for prediction, participants in enrolled.items():
        models = []
        for model in year_models(prediction, participants.rows, options):
            models.append(model)
            progress.move_to(done := done + 1, len(enrolled) * len(MODEL_YEARS))
        sections.append(report.results(prediction, participants, models))
        aucs |= _headline(prediction, models)
    for prediction, reason in refusals.items():
        progress.say(f"Left out: {reason}")
        sections.append(Section(prediction.title, [Note(reason)]))

    title = "Pinto 2020: secondary progression and severe disease"
    whole = Report(title, [*sections, report.FLAWS], cohort.simulated, options.description)
    patients = {patient for each in enrolled.values() for patient in each.rows.index}
    return Findings(whole, len(patients), aucs)


def year_models(
    prediction: Prediction, rows: pd.DataFrame, options: Options
) -> Iterator[YearModel]:
    dealt = rows.iloc[options.outcome_order(len(rows))]
    outcomes = dealt[prediction.name].to_numpy() == 1
    settled_in_year = dealt[prediction.settled_column].to_numpy()
    for years in MODEL_YEARS:
        X = rows[[feature.column for feature in model_features(years)]].to_numpy()
        as_published = validate(X, outcomes, options)
        is_open = settled_in_year > years
        without_leak: Validated | None = None
        if is_open.all():
            without_leak = as_published
        elif np.bincount(outcomes[is_open], minlength=2).min() >= LEAST_PER_CLASS:
            without_leak = validate(X[is_open], outcomes[is_open], options)
        is_severe = rows[f"mean_edss_{years}"].to_numpy() > SEVERE_ABOVE_EDSS
        control = (~is_open if prediction is SPMS else is_severe)[outcomes].mean()
        yield YearModel(years, as_published, without_leak, int(np.sum(~is_open)), float(control))


def _headline(prediction: Prediction, models: list[YearModel]) -> dict[str, float]:
    model = models[MODEL_YEARS.index(HEADLINE_YEARS[prediction.name])]
    name = f"{prediction.name}, {model.years}-year SVM"
    aucs = {name: model.as_published.mean("AUC", SVM)}
    if model.leaked and model.without_leak is not None:
        aucs[f"{name}, without the leak"] = model.without_leak.mean("AUC", SVM)
    return aucs
