"""One prediction's tables and figures, and what is wrong with the protocol."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ranvier.reports import plots
from ranvier.reports.document import Block, Figure, Note, Paragraph, Section, Table
from ranvier.studies.participants import Participants
from ranvier.studies.pinto2020.cohort import LEAST_PER_CLASS, MODEL_YEARS, SPMS, Prediction
from ranvier.studies.pinto2020.features import model_features
from ranvier.studies.pinto2020.method import SVM, Validated
from ranvier.studies.score_frames import mean_and_sd, table_of

SCORES = ["AUC", "G-mean", "Sensitivity", "Specificity", "F1"]
LEAST_SHARE_CHOSEN = 0.1
PUBLISHED_COUNTS = {"spms": (21, 187), "severe_year_6": (38, 145), "severe_year_10": (30, 67)}
PUBLISHED_SVM_AUCS = {
    "spms": (0.81, 0.86, 0.83, 0.85, 0.86),
    "severe_year_6": (0.80, 0.89, 0.90, 0.92, 0.94),
    "severe_year_10": (0.73, 0.71, 0.75, 0.80, 0.85),
}
_FLAWS = (
    "The outcome leaks. Over 60% of the paper's converters had SPMS by year 5, so its models "
    "partly recognise a conversion that has already happened. Severity in year 6 is read from year "
    "5 when years 6 and 7 have no EDSS, and the 5-year model sees that year. The results without "
    "the leak leave out each patient whose outcome was settled inside the model's window.",
    "A patient who has not converted counts as a non-converter after five years or after twenty, "
    "and one who left the clinic sooner is not counted at all.",
    "The paper takes patients tracked since diagnosis, but admits later referrals if they convert "
    "after year 5, which selects on the outcome. Here neither rule applies: year 1 begins at the "
    "first visit, however long after diagnosis that is.",
    "The splits share their patients, so the SD over splits is not a standard error. The paper "
    "also picks its best classifier and year from the test results.",
    "Training sets are balanced, so the classifiers call far more patients positive than are.",
)
FLAWS = Section("Flaws of the protocol", [Note(flaw) for flaw in _FLAWS])


class YearModel(NamedTuple):
    years: int
    as_published: Validated
    without_leak: Validated | None
    """None if too few patients remain."""
    leaked: int
    """How many patients' outcomes were settled inside the window."""
    control: float
    """Of the patients with the outcome, the share who show it in the window's last year."""


def results(prediction: Prediction, participants: Participants, models: list[YearModel]) -> Section:
    name, rows = prediction.name, participants.rows
    events, patients = PUBLISHED_COUNTS[name]
    blocks: list[Block] = [
        Paragraph(
            f"{int(rows[name].sum()):,} of {len(rows):,} patients have the outcome. In the paper's "
            f"private cohort, whose figures are only context here, {events} of {patients} did."
        ),
        participants.flow(f"{name}_participant_flow"),
        _overview(name, models),
        _by_year(prediction, models),
        table_of(
            f"{name}_scores",
            "Means over the splits, by the paper's protocol",
            _scores({model.years: model.as_published for model in models}),
        ),
    ]
    clean = {m.years: m.without_leak for m in models if m.leaked and m.without_leak is not None}
    if clean:
        caption = "Means over the splits, without the leak"
        blocks.append(table_of(f"{name}_scores_without_leak", caption, _scores(clean)))
    return Section(prediction.title, [*blocks, *_predictors(name, models)])


def source_map(models: list[YearModel]) -> pd.DataFrame:
    """By source and model: the share of splits that chose it, signed as its correlation."""
    shares = {}
    for model in models:
        sources = np.array([feature.source for feature in model_features(model.years)])
        by_source = pd.DataFrame(model.as_published.chosen.T).groupby(sources, sort=False)
        share = (by_source.count() > 0).mean(axis="columns")
        shares[f"{model.years}-year model"] = share * np.sign(by_source.sum().sum(axis="columns"))
    table = pd.concat(shares, axis="columns", sort=False)
    return table.where(table.abs() >= LEAST_SHARE_CHOSEN).dropna(how="all")


def _overview(name: str, models: list[YearModel]) -> Table:
    return Table(
        f"{name}_svm",
        "The linear SVM. There is no AUC without the leak where that leaves a class with under "
        f"{LEAST_PER_CLASS} patients.",
        ["Years", "AUC", "Paper's AUC", "Leaked outcomes", "AUC without the leak", "Control"],
        [
            (
                model.years,
                model.as_published.mean("AUC", SVM),
                published,
                model.leaked,
                model.without_leak.mean("AUC", SVM) if model.without_leak else None,
                model.control,
            )
            for model, published in zip(models, PUBLISHED_SVM_AUCS[name], strict=True)
        ],
    )


def _by_year(prediction: Prediction, models: list[YearModel]) -> Figure:
    lines = [
        plots.Line(
            score, MODEL_YEARS, [m.as_published.mean(score, SVM) for m in models], markers=True
        )
        for score in SCORES
    ]
    control = plots.Line("Control", MODEL_YEARS, [m.control for m in models], reference=True)
    shows_it = "had converted by" if prediction is SPMS else "had a mean EDSS above 3 in"
    return Figure(
        "The linear SVM by years of data. Compare its sensitivity with the control: of the "
        f"patients with the outcome, the share who {shows_it} that year.",
        plots.lines([*lines, control], "Years", "Score", y_limits=(0, 1), x_ticks=MODEL_YEARS),
    )


def _scores(by_years: dict[int, Validated]) -> pd.DataFrame:
    splits = pd.concat(each.scores.assign(Years=years) for years, each in by_years.items())
    return mean_and_sd(splits, ["Years", "Classifier"], SCORES)


def _predictors(name: str, models: list[YearModel]) -> list[Block]:
    shares = source_map(models)
    if shares.empty:
        return [Paragraph(f"No source was chosen in {LEAST_SHARE_CHOSEN:.0%} of the splits.")]
    caption = (
        f"The share of splits that chose each source, from {LEAST_SHARE_CHOSEN:.0%} up. "
        "A negative one goes with a better outcome."
    )
    svg = plots.heat_map(shares, list(shares.index), list(shares.columns), "Share of splits")
    table = table_of(f"{name}_sources", caption, shares.reset_index(names="Source"))
    return [Figure(caption, svg), table]
