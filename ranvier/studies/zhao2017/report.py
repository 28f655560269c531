"""The experiments' tables and figures, and what is wrong with the protocol."""

from typing import NamedTuple

import pandas as pd

from ranvier.reports import plots
from ranvier.reports.document import Block, Cell, Column, Figure, Note, Paragraph, Section, Table
from ranvier.studies.participants import Participants
from ranvier.studies.score_frames import table_of
from ranvier.studies.zhao2017.cohort import DATA, EVERYONE, LEAST_PER_CLASS, MILD, Data
from ranvier.studies.zhao2017.method import BAGGED_SVM, MISS_COSTS, Learner, Validated

SCORES = ["Sensitivity", "Specificity", "Accuracy", "AUC"]
RANKED_LEARNER = BAGGED_SVM._replace(miss_cost=1.5)
RANKED_PREDICTORS = 20
PUBLISHED = {
    Data(12, mri=False): (1331, 476, 0.62, 0.65, 0.64),
    Data(12, mri=True): (574, 216, 0.71, 0.68, 0.69),
    Data(24, mri=False): (1236, 409, 0.61, 0.79, 0.73),
    Data(24, mri=True): (574, 212, 0.65, 0.74, 0.71),
}
FLAWS = (
    "The outcome leaks. Gaps are filled from all five years of a patient's record, so a missed "
    "visit's EDSS can be interpolated towards the score that defines the outcome. The results "
    "without the leak fill gaps from the model's own visits alone, for the same patients.",
    "The outcome is one unconfirmed score, so a relapse or an examiner's error can decide it, and "
    "a baseline that was low by chance predicts a rise.",
    "Patients without a visit at five years are left out, and they may be the ones doing worst.",
    "The models with MRI are tested on fewer patients than those without, so the difference "
    "between them is not the value of MRI alone.",
    "Under-sampling and costs move the threshold, and trade specificity for sensitivity without "
    "showing a better model. The paper gives no AUC, which is added here.",
)


class Experiment(NamedTuple):
    """One kind of data in one group. It has no results if the group is too small."""

    data: Data
    group: str
    patients: int
    worsened: int
    predictors: list[str]
    as_published: dict[Learner, Validated]
    without_leak: dict[Learner, Validated]


def sections(participants: Participants, experiments: list[Experiment]) -> list[Section]:
    run = [each for each in experiments if each.as_published]
    by_data = {data: [each for each in run if each.data == data] for data in DATA}
    return [
        _participants(participants, experiments),
        _overview(run),
        *(Section(str(data), _results(data, own)) for data, own in by_data.items() if own),
        Section("Flaws of the protocol", [Note(flaw) for flaw in FLAWS]),
    ]


def ranked_predictors(names: list[str], validated: Validated) -> pd.DataFrame:
    """For each class, the predictors whose weights point to it, by their mean rank over folds."""
    tables = []
    for points_to, sign in (("Worsening", 1), ("Not worsening", -1)):
        weights = pd.DataFrame(validated.weights, columns=names)
        ranks = (sign * weights).rank(axis="columns", ascending=False).mean()
        table = pd.DataFrame(
            {
                "Points to": points_to,
                "Predictor": names,
                "Mean rank": ranks,
                "Weight": weights.mean(),
            }
        )
        tables.append(table[sign * table["Weight"] > 0].nsmallest(RANKED_PREDICTORS, "Mean rank"))
    return pd.concat(tables)


def _participants(participants: Participants, experiments: list[Experiment]) -> Section:
    sizes = Table(
        "groups",
        f"Patients in each experiment. One with under {LEAST_PER_CLASS} in a class is not run.",
        ["Data", "Baseline EDSS", "Patients", "Worsened", "Run"],
        [
            (str(e.data), e.group, e.patients, e.worsened, "yes" if e.as_published else "no")
            for e in experiments
        ],
    )
    rules = Paragraph(
        "Each half-yearly visit takes the values nearest to it within three months. An experiment "
        "needs an EDSS at half of its follow-up visits, and with MRI also a brain parenchymal "
        "fraction and a lesion volume at one of its visits."
    )
    return Section("Participants", [participants.flow(), rules, sizes])


def _overview(run: list[Experiment]) -> Section:
    ours = Table(
        "bagged_svm",
        "The bagged linear SVM at equal costs, by the paper's protocol and without its leak",
        ["Data", "Baseline EDSS", *SCORES, *(f"{score} without the leak" for score in SCORES)],
        [
            (
                str(each.data),
                each.group,
                *_scores(each.as_published[BAGGED_SVM]),
                *_scores(each.without_leak[BAGGED_SVM]),
            )
            for each in run
        ],
    )
    published = Table(
        "published",
        "For context: the paper's bagged linear SVM, on all of its own private cohort",
        ["Data", "Patients", "Worsened", *(Column(score, ".2f") for score in SCORES[:3])],
        [(str(data), *figures) for data, figures in PUBLISHED.items()],
    )
    return Section("Overview", [ours, published])


def _results(data: Data, experiments: list[Experiment]) -> list[Block]:
    rows: list[tuple[Cell, ...]] = [
        (each.group, str(learner), learner.miss_cost, *_scores(validated))
        for each in experiments
        for learner, validated in each.as_published.items()
    ]
    columns: list[str | Column] = ["Baseline EDSS", "Learner", Column("Miss cost", ".1f"), *SCORES]
    by_group = {each.group: each for each in experiments}
    # The paper ranks predictors in its mildest group.
    ranked = by_group.get(MILD, by_group[EVERYONE])
    return [
        Table(f"scores {data}", "Cross-validated, by the paper's protocol", columns, rows),
        _by_cost(by_group[EVERYONE]),
        table_of(
            f"predictors {data}",
            f"The bagged linear SVM's predictors at a miss cost of {RANKED_LEARNER.miss_cost} "
            f"(baseline EDSS: {ranked.group.lower()})",
            ranked_predictors(ranked.predictors, ranked.as_published[RANKED_LEARNER]),
        ),
    ]


def _by_cost(experiment: Experiment) -> Figure:
    scores = [
        _scores(experiment.as_published[BAGGED_SVM._replace(miss_cost=c)]) for c in MISS_COSTS
    ]
    lines = [
        plots.Line(name, MISS_COSTS, [at_cost[i] for at_cost in scores], markers=True)
        for i, name in enumerate(SCORES)
    ]
    svg = plots.lines(lines, "Miss cost", "Score", y_limits=(0, 1), x_ticks=MISS_COSTS)
    return Figure("The bagged linear SVM on all patients, as a missed worsening costs more", svg)


def _scores(validated: Validated) -> tuple[float, float, float, float]:
    confusion = validated.confusion
    return confusion.sensitivity, confusion.specificity, confusion.accuracy, validated.auc
