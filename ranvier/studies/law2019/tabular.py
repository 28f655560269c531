"""`law2019`: seven learners as in the paper, and four as in the thesis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

import pandas as pd
from imblearn.pipeline import Pipeline
from sklearn.metrics import roc_auc_score

from ranvier.clinical.series import Flags
from ranvier.reports.document import Block, Column, Paragraph, Report, Section, Table
from ranvier.studies.comparisons import auc_against_chance
from ranvier.studies.law2019 import exhibits, flaws, published, scores
from ranvier.studies.law2019.cohort import EDSS_CODINGS, FEATURES, enrol, outcomes_of
from ranvier.studies.law2019.learners import (
    THESIS_SVMS,
    Settings,
    consensus,
    paper_learners,
    thesis_learners,
    tune,
)
from ranvier.studies.law2019.validation import (
    Fold,
    Threshold,
    ValidatedLearner,
    cross_validate,
    even_odds,
    hull_threshold,
    stratified_folds,
)
from ranvier.studies.protocol import Findings, Options, Progress, StudyCohort

Models = dict[str, ValidatedLearner]

# With ten members, the ensembles of SVMs would take most of a quick run.
_QUICK_SVMS = 2


def run(cohort: StudyCohort, options: Options, progress: Progress) -> Findings:
    participants = enrol("law2019", cohort.chunks)
    outcomes = outcomes_of(participants, options)
    folds = stratified_folds(outcomes, options)
    # One step for each search, and one for each set of learners that is validated.
    steps, done = 3 if options.quick else len(folds) + 4, count(1)
    trial = _Trial(
        participants.rows,
        outcomes,
        folds,
        options.seed,
        lambda: progress.move_to(next(done), steps),
    )

    settings, tuning = _untuned() if options.quick else _tuned(trial)
    paper = trial.as_in_paper([settings] * len(folds))
    svms = _QUICK_SVMS if options.quick else THESIS_SVMS
    thesis = {coding: trial.as_in_thesis(names, svms) for coding, names in EDSS_CODINGS.items()}

    sections = [
        exhibits.cohort_section(participants, outcomes),
        _paper_section(paper, len(folds)),
        Section("The paper's tuning", tuning),
        *(_thesis_section(coding, models, svms) for coding, models in thesis.items()),
        Section(
            "Flaws of the protocol",
            [*flaws.COHORT, flaws.TUNING, flaws.POOLING, flaws.FOLD_TESTS, flaws.MANY_TESTS],
        ),
    ]
    aucs = {
        f"{model} (paper)": roc_auc_score(outcomes, each.risks) for model, each in paper.items()
    }
    aucs |= {
        f"{model} (thesis, EDSS as a {coding})": float(result.by_fold()["AUC"].mean())
        for coding, models in thesis.items()
        for model, result in models.items()
    }
    title = "Law 2019: disability progression in SPMS"
    report = Report(title, sections, cohort.simulated, options.description)
    return Findings(report, len(outcomes), aucs)


@dataclass(frozen=True)
class _Trial:
    rows: pd.DataFrame
    outcomes: Flags
    folds: Sequence[Fold]
    seed: int
    advance: Callable[[], None]

    def search(self, fold: Fold) -> Settings:
        X = self.rows[FEATURES].to_numpy()
        settings = tune(X[fold.training], self.outcomes[fold.training], self.seed)
        self.advance()
        return settings

    def as_in_paper(self, settings_by_fold: Sequence[Settings]) -> Models:
        learners = [paper_learners(settings, self.seed) for settings in settings_by_fold]
        return self._validate(learners, FEATURES, hull_threshold)

    def as_in_thesis(self, features: list[str], svms: int) -> Models:
        learners = thesis_learners(self.seed, svms)
        return self._validate([learners] * len(self.folds), features, even_odds)

    def _validate(
        self, by_fold: Sequence[dict[str, Pipeline]], features: list[str], threshold: Threshold
    ) -> Models:
        table = self.rows[features]
        models = {
            model: cross_validate(
                [learners[model] for learners in by_fold],
                table,
                self.outcomes,
                self.folds,
                threshold,
            )
            for model in by_fold[0]
        }
        self.advance()
        return models


def _untuned() -> tuple[Settings, list[Block]]:
    said = Paragraph(
        "The quick protocol does not tune. It takes the settings that the paper chose, but with "
        f"{_QUICK_SVMS} SVMs in the ensemble."
    )
    return Settings(svm_members=_QUICK_SVMS), [said]


def _tuned(trial: _Trial) -> tuple[Settings, list[Block]]:
    chosen = [trial.search(fold) for fold in trial.folds]
    settings = consensus(chosen)
    named = {f"Fold {number}": each for number, each in enumerate(chosen, 1)}
    named |= {"Merged, and used above": settings, "Published": Settings()}
    ensembles = ("LRs", "SVMs", "Forest's trees", "AdaBoost's trees")
    choices = Table(
        "paper_settings",
        "The settings with the best AUC in a five-fold search among each fold's training patients",
        ["Chosen by", Column("SVM's C", ".2f"), Column("Smallest leaf", ".0%"), *ensembles],
        [[name, *each] for name, each in named.items()],
    )
    without_leak = Table(
        "paper_auc_without_leak",
        "Without the leak: pooled AUC when each fold keeps its own settings",
        ["Model", "AUC"],
        [
            [model, auc_against_chance(trial.outcomes, result.risks)]
            for model, result in trial.as_in_paper(chosen).items()
        ],
    )
    return settings, [choices, without_leak]


def _paper_section(models: Models, folds: int) -> Section:
    method = Paragraph(
        f"Stratified {folds}-fold cross-validation. In each fold, predictors are scaled by their "
        "median and IQR, the larger class is under-sampled, and the threshold is the corner of the "
        "training patients' ROC convex hull with the highest sensitivity plus specificity."
    )
    return Section(
        "The paper's protocol",
        [
            method,
            scores.pooled_scores("paper_scores", models, published.PAPER),
            exhibits.held_out_roc(models),
            exhibits.training_roc(models),
            *exhibits.predictor_shares("paper_predictor_shares", models),
            exhibits.enrichment("paper_enrichment", models),
            scores.pooled_comparisons("paper_comparisons", models),
        ],
    )


def _thesis_section(coding: str, models: Models, svms: int) -> Section:
    method = Paragraph(
        "The same folds, scaling and under-sampling, with no tuning and a threshold of one half. "
        f"The ensemble has {svms} SVMs, the forest 100 trees, and AdaBoost 50 stumps."
    )
    name = f"thesis_edss_{coding}"
    return Section(
        f"The thesis's protocol, with EDSS as a {coding}",
        [
            method,
            scores.fold_scores(f"{name}_scores", models, published.THESIS[coding]),
            *exhibits.predictor_shares(f"{name}_predictor_shares", models),
            scores.fold_comparisons(f"{name}_comparisons", models),
        ],
    )
