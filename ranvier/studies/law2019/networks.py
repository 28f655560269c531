"""`law2019-cnn`: the thesis's two networks on lesion masks, against logistic regression."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
from imblearn.under_sampling import RandomUnderSampler
from scipy.special import expit

from ranvier.clinical.series import Flags
from ranvier.imaging.extra import require
from ranvier.models.networks.architectures import ARCHITECTURES, Architecture, Schedule
from ranvier.models.networks.saved import Cnn
from ranvier.models.scans import Scans
from ranvier.reports.document import Note, Paragraph, Report, Section
from ranvier.studies.law2019 import exhibits, flaws, published, scores
from ranvier.studies.law2019.cohort import EDSS_CODINGS, FEATURES, RECENT_DAYS, enrol, outcomes_of
from ranvier.studies.law2019.learners import LR, thesis_learners
from ranvier.studies.law2019.validation import (
    Fold,
    Validated,
    cross_validate,
    even_odds,
    stratified_folds,
)
from ranvier.studies.protocol import Findings, Options, Progress, StudyCohort

require("torch", "law2019-cnn")

from ranvier.models.networks.fitting import Epoch, Examples, fit_network  # noqa: E402
from ranvier.models.networks.scoring import CnnScorer  # noqa: E402

_NETWORKS = {"lmDLN": "lmdln", "coDLN": "codln"}
_QUICK_EPOCHS = 1
# Measured by benchmarks.imaging on one thread of a server's processor.
_CPU_SECONDS_PER_SCAN = 0.45


def run(cohort: StudyCohort, options: Options, progress: Progress) -> Findings:
    scans = cohort.scans
    assert scans is not None
    participants = enrol("law2019-cnn", cohort.chunks)
    baselines = participants.rows["baseline_day"].items()
    masks = {patient: baseline_mask(scans, str(patient), day) for patient, day in baselines}
    participants.keep(
        "With a lesion mask in standard space from the year up to baseline",
        [mask is not None for mask in masks.values()],
    )
    outcomes = outcomes_of(participants, options)
    rows, folds = participants.rows, stratified_folds(outcomes, options)
    keys = [mask for mask in masks.values() if mask is not None]
    examples = Examples(lambda row: scans.volume(keys[row]), outcomes, np.arange(len(keys)))

    balanced = [_under_sampled(fold, outcomes, options.seed) for fold in folds]
    schedule = _schedule(options)
    epochs, done = len(_NETWORKS) * len(folds) * schedule.epochs, count(1)
    progress.say(time_estimate(balanced, schedule.epochs))

    regression = [thesis_learners(options.seed)[LR]] * len(folds)
    models: dict[str, Validated] = {
        f"LR, EDSS as a {coding}": cross_validate(
            regression, rows[features], outcomes, folds, even_odds
        )
        for coding, features in EDSS_CODINGS.items()
    }
    checkpoints = scans.checkpoints / "law2019-cnn"
    for model, name in _NETWORKS.items():
        architecture = replace(ARCHITECTURES[name], schedule=schedule)
        clinical = rows[FEATURES].to_numpy() if architecture.clinical_predictors else None
        models[model] = _cross_validate_network(
            architecture,
            replace(examples, clinical=clinical),
            balanced,
            options.seed,
            checkpoints,
            lambda _: progress.move_to(next(done), epochs),
        )
    for checkpoint in checkpoints.glob("*.safetensors"):
        checkpoint.unlink(missing_ok=True)

    sections = [
        exhibits.cohort_section(participants, outcomes),
        _results(models, len(folds), schedule),
        Section("Flaws of the protocol", [*flaws.COHORT, flaws.FOLD_TESTS, flaws.MANY_TESTS]),
    ]
    title = "Law 2019: progression in SPMS from lesion masks"
    aucs = {model: float(result.by_fold()["AUC"].mean()) for model, result in models.items()}
    return Findings(Report(title, sections, cohort.simulated, options.description), len(rows), aucs)


def baseline_mask(scans: Scans, patient: str, baseline_day: float) -> str | None:
    own = scans.days_by_patient.get(patient, ())
    recent = [key for day, key in own if 0 <= baseline_day - day <= RECENT_DAYS]
    return recent[-1] if recent else None


def time_estimate(balanced: Sequence[Fold], epochs: int) -> str:
    passes = len(_NETWORKS) * epochs * sum(len(fold.training) for fold in balanced)
    minutes = passes * _CPU_SECONDS_PER_SCAN / 60
    duration = f"{minutes / 60:,.0f} hours" if minutes > 120 else f"{max(minutes, 2):.0f} minutes"
    return (
        f"Training makes {passes:,} passes over a scan: about {duration} on one CPU core. A GPU is "
        "used if there is one, --epochs shortens it, and a run that is stopped resumes."
    )


def _schedule(options: Options) -> Schedule:
    """The thesis holds no patients back for stopping early."""
    schedule = ARCHITECTURES["lmdln"].schedule
    epochs = options.epochs or (_QUICK_EPOCHS if options.quick else schedule.epochs)
    return replace(schedule, epochs=epochs, patience=None)


def _under_sampled(fold: Fold, outcomes: Flags, seed: int) -> Fold:
    """The same patients as the logistic regression's pipeline keeps."""
    sampler = RandomUnderSampler(random_state=seed)
    kept, _ = sampler.fit_resample(fold.training[:, None], outcomes[fold.training])
    return Fold(kept.ravel(), fold.held_out)


def _cross_validate_network(
    architecture: Architecture,
    examples: Examples,
    folds: Sequence[Fold],
    seed: int,
    checkpoints: Path,
    on_epoch: Callable[[Epoch], None],
) -> Validated:
    risks = np.empty(len(examples.targets))
    for training, held_out in folds:
        weights = fit_network(
            architecture,
            examples.subset(training),
            seed=seed,
            checkpoints=checkpoints,
            on_epoch=on_epoch,
        )
        scorer = CnnScorer(Cnn.of(architecture, [weights]))
        batches = examples.subset(held_out).batches(architecture.schedule.batch_size)
        risks[held_out] = expit(np.concatenate([scorer.score(*inputs) for inputs, _ in batches]))
    return Validated(examples.targets, folds, risks, risks >= 0.5)


def _results(models: dict[str, Validated], folds: int, schedule: Schedule) -> Section:
    method = Paragraph(
        f"Stratified {folds}-fold cross-validation, with under-sampling and a threshold of one "
        "half. lmDLN reads the baseline mask's distance map, and coDLN also the nine predictors, "
        f"with EDSS as a number. Epochs of training: {schedule.epochs}."
    )
    in_thesis = ARCHITECTURES["lmdln"].schedule.epochs
    shortened = Note(
        f"The thesis trained for {in_thesis} epochs. Its learning rate is so low that a much "
        "shorter run leaves the networks near their random start."
    )
    return Section(
        "The networks against logistic regression",
        [
            method,
            *([shortened] if schedule.epochs < in_thesis else []),
            scores.fold_scores("scores", models, published.NETWORKS),
            exhibits.held_out_roc(models),
            exhibits.enrichment("enrichment", models),
            scores.fold_comparisons("comparisons", models),
        ],
    )
