"""The CNN's score as a feature, fitted so that no evaluation rests on a CNN that saw the patient.

Patients are dealt into three folds, which every outcome then shares, and six networks are trained:

1. Three leave one fold out. Each scores the fold that it left out, and the final model learns from
   those scores. Their mean serves.
2. Three see one fold only. When fold A is held out to evaluate the model, the training rows of B
   cannot take their score from step 1, whose network saw A. They take it from the network of C.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ranvier.clinical.series import Flags, Floats, Ints
from ranvier.imaging.extra import MissingExtraError, require
from ranvier.models.cohort import LESION_VOLUME, Cohort
from ranvier.models.evaluation import CnnEvaluation
from ranvier.models.metrics import Horizon
from ranvier.models.networks.architectures import ARCHITECTURES
from ranvier.models.networks.saved import Cnn, Weights
from ranvier.models.recipes import Recipe
from ranvier.models.scans import LatestScans

FOLDS = 3
FEWEST_PATIENTS_WITH_EVENT = 10 * FOLDS
FEWEST_PATIENTS = 2 * FEWEST_PATIENTS_WITH_EVENT

_JUDGED_AT_YEARS = 2


@dataclass(frozen=True)
class Stack:
    """Folds and scores are by landmark, and a score is NaN before the first scan."""

    cnn: Cnn
    folds: Ints
    out_of_fold: Floats
    by_one_fold: Floats
    """A row for each network that saw a single fold."""
    evaluation: CnnEvaluation

    def blind_to(self, fold: int) -> Floats:
        """Scores from networks that saw neither this fold nor the patient whom they score."""
        third = (sum(range(FOLDS)) - fold - self.folds) % FOLDS
        by_third = self.by_one_fold[third, np.arange(len(third))]
        return np.where(self.folds == fold, self.out_of_fold, by_third)


def why_no_cnn(recipe: Recipe, cohort: Cohort, scans: LatestScans) -> str | None:
    follow_up = cohort.follow_up["worsening"].until(recipe.cnn_outcome.horizons_years[-1])
    followed = scans.exists & (follow_up.years > 0)
    patients, events = map(follow_up.count_patients, (followed, followed & follow_up.event))
    if patients < FEWEST_PATIENTS or events < FEWEST_PATIENTS_WITH_EVENT:
        return (
            f"The CNN is left out: it needs {FEWEST_PATIENTS} patients followed after a mask in "
            f"MNI space and {FEWEST_PATIENTS_WITH_EVENT} who worsened, and has {patients} and "
            f"{events}."
        )
    try:
        require("torch", "it")
    except MissingExtraError as error:
        return f"The CNN is left out, because {error}."
    return None


def most_epochs(recipe: Recipe) -> int:
    return 2 * FOLDS * ARCHITECTURES[recipe.cnn].schedule.epochs


def cross_fit(
    recipe: Recipe, cohort: Cohort, scans: LatestScans, on_epochs: Callable[[int], None]
) -> Stack:
    """`on_epochs` counts up to `most_epochs`, and jumps when a network stops early."""
    from ranvier.models.networks.hazard import fit_hazard_network  # imports torch

    architecture, horizons = ARCHITECTURES[recipe.cnn], recipe.cnn_outcome.horizons_years
    follow_up, epochs = cohort.follow_up["worsening"], architecture.schedule.epochs
    followed = scans.exists & (follow_up.years > 0)
    events = [each.event for each in cohort.follow_up.values()]
    worsened = followed & follow_up.until(horizons[-1]).event
    folds = follow_up.dealt(FOLDS, *events, followed, worsened)

    def fit(number: int, seen: Flags) -> tuple[Weights, Floats]:
        before = number * epochs
        fitted = fit_hazard_network(
            architecture,
            scans,
            follow_up,
            horizons,
            seen,
            lambda epoch: on_epochs(before + epoch.number),
        )
        on_epochs(before + epochs)
        return fitted

    members, scores = zip(*(fit(fold, folds != fold) for fold in range(FOLDS)), strict=True)
    by_one_fold = np.array([fit(FOLDS + fold, folds == fold)[1] for fold in range(FOLDS)])
    out_of_fold = np.choose(folds, scores)
    evaluation = _judged(cohort, scans, followed, out_of_fold, folds)
    return Stack(Cnn.of(architecture, members), folds, out_of_fold, by_one_fold, evaluation)


def _judged(
    cohort: Cohort, scans: LatestScans, followed: Flags, scores: Floats, folds: Ints
) -> CnnEvaluation:
    follow_up = cohort.follow_up["worsening"].where(followed)
    horizon = Horizon(follow_up, _JUDGED_AT_YEARS)
    volumes = cohort.table(followed, [LESION_VOLUME])[:, 0]
    return CnnEvaluation(
        scans=len(np.unique(scans.numbers[followed])),
        patients=len(follow_up.first_rows),
        horizon_years=_JUDGED_AT_YEARS,
        auc=horizon.auc(scores[followed], folds[followed]),
        lesion_volume_auc=None
        if np.isnan(volumes).any()
        else horizon.auc(volumes, folds[followed]),
    )
