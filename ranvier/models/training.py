"""Trains a model, and judges the whole procedure on patients whom it never saw."""

from collections.abc import Callable, Iterator
from importlib.metadata import version
from itertools import count
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ranvier.clinical.features import CNN_SCORE
from ranvier.clinical.series import Flags
from ranvier.models.cohort import Cohort
from ranvier.models.cross_fitting import FOLDS, Stack, cross_fit, most_epochs, why_no_cnn
from ranvier.models.evaluation import Evaluation, HorizonEvaluation
from ranvier.models.fitting import Sample, fit_incidence
from ranvier.models.held_out import (
    BASE_RATE,
    EDSS_ALONE,
    MODEL,
    Fold,
    HeldOut,
    Predictions,
    predict_held_out,
)
from ranvier.models.incidence import Incidence
from ranvier.models.learners import LEARNERS
from ranvier.models.metrics import Horizon
from ranvier.models.model import Description, FittedOutcome, Model, Provenance
from ranvier.models.recipes import Recipe, in_years
from ranvier.schemas.errors import RanvierError

_LARGE_SAMPLE_LANDMARKS = 20_000
_LIBRARIES = ("ranvier", "numpy", "scipy", "scikit-learn")


class Training(NamedTuple):
    """A model, with the landmarks behind each outcome and their cross-validated risks."""

    model: Model
    samples: dict[str, Sample]
    held_out: dict[str, HeldOut]


def train(
    recipe: Recipe,
    cohort: Cohort,
    provenance: Provenance,
    on_step: Callable[[int, int], None] = lambda done, total: None,
) -> Model:
    """Fit every horizon that has enough patients. Raises `RanvierError` if none has."""
    return train_keeping_risks(recipe, cohort, provenance, on_step).model


def train_keeping_risks(
    recipe: Recipe, cohort: Cohort, provenance: Provenance, on_step: Callable[[int, int], None]
) -> Training:
    samples, left_out = _samples(recipe, cohort)
    if not samples:
        raise RanvierError("\n".join(["no outcome can be fitted on this cohort:", *left_out]))
    why_not = why_no_cnn(recipe, cohort, cohort.scans) if cohort.scans else None
    scans = None if why_not else cohort.scans
    epochs = most_epochs(recipe) if scans else 0
    folds = [FOLDS if scans else _folds(sample) for sample in samples.values()]
    steps, total = count(epochs + 1), epochs + sum(folds) + len(samples)

    def step() -> None:
        on_step(next(steps), total)

    on_step(0, total)
    stack = cross_fit(recipe, cohort, scans, lambda done: on_step(done, total)) if scans else None
    outcomes, incidences, held_out = {}, {}, {}
    # One thread adds in one order, so the model does not depend on the number of cores.
    with threadpool_limits(1):
        for name, sample in samples.items():
            fitted = _fit(recipe, name, sample, cohort, stack, step)
            outcomes[name], incidences[name], held_out[name] = fitted

    used = np.unique(np.concatenate([each.columns_used() for each in incidences.values()]))
    features = [recipe.features[column] for column in used]
    cnn = stack.cnn if stack and CNN_SCORE in features else None
    description = Description(
        recipe=recipe,
        provenance=provenance,
        features=features,
        outcomes=outcomes,
        left_out=[*left_out, why_not] if why_not else left_out,
        landmarks_drawn=len(cohort.X),
        landmarks_offered=cohort.landmarks_offered,
        median_visit_gap_days=cohort.median_visit_gap_days,
        libraries={each: version(each) for each in ((*_LIBRARIES, "torch") if cnn else _LIBRARIES)},
        cnn_version=cnn.version if cnn else None,
        cnn_evaluation=stack.evaluation if stack else None,
        ranges=cohort.ranges(features),
    )
    model = Model.of(description, {name: each.reading(used) for name, each in incidences.items()})
    model.cnn = cnn
    if scans:
        scans.clear_checkpoints()
    return Training(model, samples, held_out)


def _fit(
    recipe: Recipe,
    name: str,
    sample: Sample,
    cohort: Cohort,
    stack: Stack | None,
    step: Callable[[], None],
) -> tuple[FittedOutcome, Incidence, HeldOut]:
    followed = cohort.follow_up[name].years > 0
    splits = _splits(sample, stack, followed)
    held_out = predict_held_out(splits, cohort, name, step)
    judged = [_judged(years, held_out.at(years)) for years in sample.horizons_years]
    evaluation = Evaluation(
        len(sample.follow_up.first_rows), len(sample.X), held_out.learners, judged
    )
    if stack:
        sample = sample.with_feature(CNN_SCORE, stack.out_of_fold[followed])
    incidence, learner = fit_incidence(sample, LEARNERS)
    step()
    rule, horizons = recipe.outcomes[name].rule, list(sample.horizons_years)
    return FittedOutcome(rule, horizons, learner.name, evaluation), incidence, held_out


def _samples(recipe: Recipe, cohort: Cohort) -> tuple[dict[str, Sample], list[str]]:
    """The outcomes that can be fitted, and a sentence for each horizon that cannot."""
    samples, left_out = {}, []
    for name, outcome in recipe.outcomes.items():
        followed = cohort.follow_up[name].years > 0
        follow_up = cohort.follow_up[name].where(followed)
        lacks = {years: Horizon(follow_up, years).shortfall for years in outcome.horizons_years}
        horizons = [years for years, shortfall in lacks.items() if not shortfall]
        left_out += [
            f"{name} at {in_years(years)} is left out: it {shortfall}."
            for years, shortfall in lacks.items()
            if shortfall
        ]
        if horizons:
            X, follow_up = cohort.table(followed, recipe.features), follow_up.until(horizons[-1])
            samples[name] = Sample(X, recipe.features, recipe.core_features, follow_up, horizons)
    return samples, left_out


def _folds(sample: Sample) -> int:
    """A large sample loses little by holding out more, and it halves the time."""
    return 3 if len(sample.X) > _LARGE_SAMPLE_LANDMARKS else 5


def _splits(sample: Sample, stack: Stack | None, followed: Flags) -> Iterator[Fold]:
    if stack is None:
        for held_out in sample.follow_up.held_out_folds(_folds(sample)):
            yield Fold(sample, ~held_out, held_out)
    else:
        for fold in range(FOLDS):
            scores = stack.blind_to(fold)[followed]
            held_out = stack.folds[followed] == fold
            yield Fold(sample.with_feature(CNN_SCORE, scores), ~held_out, held_out)


def _judged(years: int, predictions: Predictions) -> HorizonEvaluation:
    horizon = predictions.horizon
    return HorizonEvaluation(
        years,
        horizon.patients_with_event,
        horizon.patients_followed_beyond,
        observed_risk=horizon.observed_risk,
        lost_share=horizon.lost_share,
        model=predictions.performance(MODEL),
        edss_history=predictions.performance(EDSS_ALONE),
        base_rate=predictions.performance(BASE_RATE),
    )
