"""The study from cohort to report."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from ranvier.clinical.facts import MEASURES
from ranvier.clinical.series import Floats
from ranvier.reports import plots
from ranvier.reports.document import Figure, Note, Paragraph, Report, Section, Table
from ranvier.studies.participants import Participants
from ranvier.studies.protocol import Findings, Options, Progress, StudyCohort
from ranvier.studies.score_frames import mean_and_sd, scores_of, table_of
from ranvier.studies.tayyab2023.cohort import FEATURES, VOLUMES, enrol
from ranvier.studies.tayyab2023.method import Forest, Tested, cross_validate

SCORES = ["AUC", "F1", "Precision", "Recall"]
PUBLISHED = {
    Forest.EXCLUDING: (0.69, 0.826, 0.770, 0.902),
    Forest.NAIVE: (0.71, 0.768, 0.864, 0.720),
    Forest.PROBABILISTIC: (0.76, 0.866, 0.823, 0.923),
}
FLAWS = (
    "Only known outcomes are tested. A patient who leaves early counts if active and not if "
    "stable, so activity looks more common than it is, which raises precision and F1.",
    "An unknown outcome gets a probability of 0.5, however long the patient had stayed stable.",
    "The paper's AUCs differ by at most 0.07, less than their SD over folds (0.09 to 0.16), and it "
    "gives no test of the difference.",
    "The paper's ten predictors were chosen in earlier work on the same patients, which flatters "
    "its figures. Here the list is fixed in advance, so that leak does not reach these results.",
    "Classes are reweighted, so the forests' outputs rank patients and are not risks.",
)


def run(cohort: StudyCohort, options: Options, progress: Progress) -> Findings:
    participants = enrol(cohort.chunks)
    rows = participants.rows
    outcomes = rows["active"].to_numpy()[options.outcome_order(len(rows))]
    tested = list(cross_validate(rows[list(FEATURES)].to_numpy(), outcomes, options, progress))
    by_fold = pd.DataFrame(
        {"Model": str(each.forest), **scores_of(each.outcomes, each.risks > 0.5, each.risks)}
        for each in tested
    ).rename(columns={"Sensitivity": "Recall"})
    scores = mean_and_sd(by_fold, ["Model"], SCORES)
    sections = [
        _participants(participants, outcomes),
        _performance(scores, tested),
        _predictors(tested),
        Section("Flaws of the protocol", [Note(flaw) for flaw in FLAWS]),
    ]
    title = "Tayyab 2023: disease activity within two years of CIS"
    report = Report(title, sections, cohort.simulated, options.description)
    return Findings(report, len(rows), dict(zip(scores["Model"], scores["AUC"], strict=True)))


def _participants(participants: Participants, outcomes: Floats) -> Section:
    counts = [
        ("Active", int(np.sum(outcomes == 1)), 81),
        ("Stable", int(np.sum(outcomes == 0)), 29),
        ("Unknown", int(np.isnan(outcomes).sum()), 32),
    ]
    definition = Paragraph(
        "Activity is a relapse, a new or enhancing lesion, or conversion from CIS. The outcome is "
        "unknown if follow-up ended within two years without any. The paper's patients were in a "
        "trial of minocycline, and any disease-modifying drug stands in for its treatment arm."
    )
    table = Table("outcomes", "Outcomes at two years", ["Outcome", "Patients", "Paper"], counts)
    return Section("Participants", [definition, participants.flow(), table])


def _performance(scores: pd.DataFrame, tested: list[Tested]) -> Section:
    published = Table(
        "published",
        "For context: the paper's figures, on its own private cohort",
        ["Model", *SCORES],
        [(str(forest), *figures) for forest, figures in PUBLISHED.items()],
    )
    curves = {
        str(forest): _mean_roc([t for t in tested if t.forest is forest]) for forest in Forest
    }
    settings = [
        (i // len(Forest) + 1, str(t.forest), ", ".join(f"{k} {v}" for k, v in t.settings.items()))
        for i, t in enumerate(tested)
    ]
    return Section(
        "Performance",
        [
            table_of("performance", "Means over seven folds, on known outcomes only", scores),
            published,
            Figure("ROC curves, averaged over the folds", plots.roc(curves)),
            Table(
                "settings", "What the inner folds chose", ["Fold", "Model", "Settings"], settings
            ),
        ],
    )


def _mean_roc(tested: list[Tested]) -> tuple[Floats, Floats]:
    grid = np.linspace(0, 1, 101)
    curves = [np.interp(grid, *roc_curve(each.outcomes, each.risks)[:2]) for each in tested]
    return np.append(0, grid), np.append(0, np.mean(curves, axis=0))


def _predictors(tested: list[Tested]) -> Section:
    names = [*(MEASURES[volume].label for volume in VOLUMES), "Treatment"]
    shares = {
        str(forest): np.mean([t.importances for t in tested if t.forest is forest], axis=0)
        for forest in Forest
    }
    caption = "Each predictor's share of the decrease in Gini impurity"
    return Section(
        "Predictors",
        [
            Paragraph("In the paper, lesion volume and the thalami ranked highest in every model."),
            table_of("importances", caption, pd.DataFrame({"Predictor": names, **shares})),
            Figure(caption, plots.bars(names, shares, "Importance")),
        ],
    )
