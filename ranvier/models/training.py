"""Trains a model, and judges the whole procedure on patients whom it never saw."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from importlib.metadata import version
from itertools import count

import numpy as np
from threadpoolctl import threadpool_limits

from ranvier.clinical.features import CNN_SCORE
from ranvier.clinical.series import Flags, Floats, Ints
from ranvier.models.cohort import Cohort
from ranvier.models.cross_fitting import FOLDS, Stack, cross_fit, most_epochs, why_no_cnn
from ranvier.models.evaluation import Evaluation, HorizonEvaluation
from ranvier.models.fitting import Sample, fit_incidence
from ranvier.models.incidence import Incidence
from ranvier.models.learners import LEARNERS, WIDE
from ranvier.models.metrics import Horizon
from ranvier.models.model import Description, FittedOutcome, Model, Provenance
from ranvier.models.recipes import DEFAULT_RECIPE, EDSS_HISTORY, Recipe, in_years
from ranvier.models.survival import Survival
from ranvier.schemas.errors import RanvierError

FEWEST_PATIENTS = 10
_LARGE_SAMPLE_LANDMARKS = 20_000
_LIBRARIES = ("ranvier", "numpy", "scipy", "scikit-learn")


def train(
    recipe: Recipe,
    cohort: Cohort,
    provenance: Provenance,
    on_step: Callable[[int, int], None] = lambda done, total: None,
) -> Model:
    """Fit every horizon that has enough patients. Raises `RanvierError` if none has."""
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
    outcomes, incidences = {}, {}
    # One thread adds in one order, so the model does not depend on the number of cores.
    with threadpool_limits(1):
        for name, sample in samples.items():
            outcomes[name], incidences[name] = _fit(recipe, name, sample, cohort, stack, step)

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
    )
    model = Model.of(description, {name: each.reading(used) for name, each in incidences.items()})
    model.cnn = cnn
    if scans:
        scans.clear_checkpoints()
    return model


def _fit(
    recipe: Recipe,
    name: str,
    sample: Sample,
    cohort: Cohort,
    stack: Stack | None,
    step: Callable[[], None],
) -> tuple[FittedOutcome, Incidence]:
    followed = cohort.follow_up[name].years > 0
    evaluation = _cross_validate(sample, _splits(sample, stack, followed), cohort, name, step)
    if stack:
        sample = sample.with_feature(CNN_SCORE, stack.out_of_fold[followed])
    incidence, learner = fit_incidence(sample, LEARNERS)
    step()
    rule, horizons = recipe.outcomes[name].rule, list(sample.horizons_years)
    return FittedOutcome(rule, horizons, learner.name, evaluation), incidence


def _samples(recipe: Recipe, cohort: Cohort) -> tuple[dict[str, Sample], list[str]]:
    """The outcomes that can be fitted, and a sentence for each horizon that cannot."""
    samples, left_out = {}, []
    for name, outcome in recipe.outcomes.items():
        followed = cohort.follow_up[name].years > 0
        follow_up = cohort.follow_up[name].where(followed)
        counts = {years: _patient_counts(follow_up, years) for years in outcome.horizons_years}
        horizons = [years for years in counts if min(counts[years]) >= FEWEST_PATIENTS]
        left_out += [
            f"{name} at {in_years(years)} is left out: it needs {FEWEST_PATIENTS} patients with "
            f"the event and {FEWEST_PATIENTS} followed beyond it, and has {events} and {beyond}."
            for years, (events, beyond) in counts.items()
            if years not in horizons
        ]
        if horizons:
            X, follow_up = cohort.table(followed, recipe.features), follow_up.until(horizons[-1])
            samples[name] = Sample(X, recipe.features, recipe.core_features, follow_up, horizons)
    return samples, left_out


def _patient_counts(follow_up: Survival, horizon_years: int) -> tuple[int, int]:
    beyond = follow_up.count_patients(follow_up.years > horizon_years)
    return follow_up.until(horizon_years).patients_with_event, beyond


def _folds(sample: Sample) -> int:
    """A large sample loses little by holding out more, and it halves the time."""
    return 3 if len(sample.X) > _LARGE_SAMPLE_LANDMARKS else 5


def _splits(sample: Sample, stack: Stack | None, followed: Flags) -> Iterator[tuple[Flags, Sample]]:
    """Each fold's held-out landmarks, and the sample as that fold may see it."""
    if stack is None:
        for held_out in sample.follow_up.held_out_folds(_folds(sample)):
            yield held_out, sample
    else:
        for fold in range(FOLDS):
            scores = stack.blind_to(fold)[followed]
            yield stack.folds[followed] == fold, sample.with_feature(CNN_SCORE, scores)


def _cross_validate(
    sample: Sample,
    splits: Iterable[tuple[Flags, Sample]],
    cohort: Cohort,
    outcome: str,
    step: Callable[[], None],
) -> Evaluation:
    followed = cohort.follow_up[outcome].years > 0
    edss_alone = replace(sample, X=cohort.table(followed, EDSS_HISTORY), features=EDSS_HISTORY)
    edss_alone = replace(edss_alone, core_features=DEFAULT_RECIPE.core_features)
    horizons = sample.horizons_years
    model, edss_history, base_rate = np.empty((3, len(sample.X), len(horizons)))
    folds, learners = np.empty(len(sample.X), np.int64), []
    for fold, (held_out, visible) in enumerate(splits):
        seen = visible.where(~held_out)
        incidence, learner = fit_incidence(seen, LEARNERS)
        comparator, _ = fit_incidence(edss_alone.where(~held_out), [WIDE])
        model[held_out] = incidence.risks(visible.X[held_out], horizons)
        edss_history[held_out] = comparator.risks(edss_alone.X[held_out], horizons)
        base_rate[held_out] = [Horizon(seen.follow_up, years).observed_risk for years in horizons]
        folds[held_out] = fold
        learners.append(learner.name)
        step()

    follow_up = cohort.follow_up[outcome].where(followed)
    judged = [
        _judged(follow_up, years, folds, model[:, i], edss_history[:, i], base_rate[:, i])
        for i, years in enumerate(horizons)
    ]
    return Evaluation(len(follow_up.first_rows), len(follow_up), learners, judged)


def _judged(follow_up: Survival, years: int, folds: Ints, *risks: Floats) -> HorizonEvaluation:
    horizon = Horizon(follow_up, years)
    model, edss_history, base_rate = (horizon.performance(each, folds) for each in risks)
    return HorizonEvaluation(
        years,
        *_patient_counts(follow_up, years),
        observed_risk=horizon.observed_risk,
        lost_share=horizon.lost_share,
        model=model,
        edss_history=edss_history,
        base_rate=base_rate,
    )
