"""The cohort's description, ROC curves, predictor shares and trial enrichment."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from ranvier.clinical.series import Flags, Floats
from ranvier.models.validation.curves import ALPHA, POWER, RISK_REDUCTION, trial_size
from ranvier.reports import plots
from ranvier.reports.document import Block, Cell, Column, Figure, Paragraph, Section, Table
from ranvier.studies.law2019 import published
from ranvier.studies.law2019.cohort import PREDICTORS
from ranvier.studies.law2019.validation import Validated, ValidatedLearner
from ranvier.studies.participants import Participants

_SKEWED = ("edss", "lesion_volume_mm3")


def cohort_section(participants: Participants, outcomes: Flags) -> Section:
    outcome = Paragraph(
        f"Of {len(outcomes):,} patients, {outcomes.sum():,} ({outcomes.mean():.1%}) progressed: "
        "their EDSS rose by 1.0, or by 0.5 from 6.0, by month 18, and stayed so for six months. "
        f"In the trial, {published.PROGRESSORS} of {published.PATIENTS} did. Its data are private, "
        "so the published figures are context: no result here reproduces or beats them."
    )
    rows = participants.rows
    baseline = Table(
        "baseline",
        "Predictors at baseline",
        ["Predictor", "Statistic", "Progressed", "Did not", "All", "Published, all"],
        [
            [
                label,
                "median" if name in _SKEWED else "mean",
                *(_typical(group[name]) for group in (rows[outcomes], rows[~outcomes], rows)),
                published.BASELINE[name],
            ]
            for name, label in PREDICTORS.items()
        ],
    )
    return Section("Participants", [outcome, participants.flow(), baseline])


def held_out_roc(models: Mapping[str, Validated]) -> Figure:
    curves = {model: (result.outcomes, result.risks) for model, result in models.items()}
    return _roc("ROC curves of the held-out patients, all folds together", curves)


def training_roc(models: Mapping[str, ValidatedLearner]) -> Figure:
    curves = {
        model: (each.training_outcomes, each.training_risks) for model, each in models.items()
    }
    return _roc("ROC curves of the training patients, which show fit and not skill", curves)


def predictor_shares(name: str, models: Mapping[str, ValidatedLearner]) -> list[Block]:
    caption = (
        "Each predictor's mean share over the folds: of the absolute coefficients for linear "
        "models, and of the decrease in impurity for trees"
    )
    labels = list(PREDICTORS.values())
    means = {model: result.predictor_shares.mean(axis=0) for model, result in models.items()}
    columns: list[str | Column] = ["Predictor", *(Column(model, ".1%") for model in models)]
    rows = [[label, *(mean[i] for mean in means.values())] for i, label in enumerate(labels)]
    picture = plots.heat_map(
        np.transpose(list(means.values())), labels, list(models), "Share", format=".0%"
    )
    return [Table(name, caption, columns, rows), Figure("The same shares as a map", picture)]


def enrichment(name: str, models: Mapping[str, Validated]) -> Table:
    caption = (
        "A trial that enrols only the patients whom a model flags. Its size is for a treatment "
        f"that prevents {RISK_REDUCTION:.0%} of progressions, with two equal arms, {POWER:.0%} "
        f"power and a two-sided {ALPHA:.0%} test. It is as uncertain as the PPV."
    )
    outcomes = next(iter(models.values())).outcomes
    enrolled = {"No selection": np.ones(len(outcomes), np.bool_)}
    enrolled |= {model: result.flagged for model, result in models.items()}
    columns: list[str | Column] = [
        "Model",
        Column("Screened who are enrolled", ".0%"),
        Column("Progressors in 100 enrolled", ".1f"),
        Column("Patients to enrol", ",.0f"),
        Column("Patients to screen", ",.0f"),
    ]
    rows = [[model, *trial_of(outcomes, flagged)] for model, flagged in enrolled.items()]
    return Table(name, caption, columns, rows)


def trial_of(outcomes: Flags, enrolled: Flags) -> list[Cell]:
    share = float(enrolled.mean())
    if not outcomes[enrolled].any():
        return [share, 0.0 if share else None, None, None]
    risk = float(outcomes[enrolled].mean())
    size = float(trial_size(np.array(risk)))
    return [share, 100 * risk, size, size / share]


def _typical(values: "pd.Series[float]") -> float:
    return float(values.median() if values.name in _SKEWED else values.mean())


def _roc(caption: str, curves: Mapping[str, tuple[Flags, Floats]]) -> Figure:
    return Figure(caption, plots.roc({name: roc_curve(*each)[:2] for name, each in curves.items()}))
