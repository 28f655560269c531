"""A model on another site's cohort: judged as it is, or with its score mapped to risks afresh."""

from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from ranvier.clinical.series import Floats, Ints
from ranvier.models.calibration import Periods
from ranvier.models.cohort import Cohort
from ranvier.models.evaluation import Evaluation, HorizonEvaluation, Performance
from ranvier.models.incidence import Hazard, Incidence
from ranvier.models.metrics import Horizon
from ranvier.models.model import Description, FittedOutcome, Model
from ranvier.models.recipes import Outcome, Recipe, in_years
from ranvier.models.survival import Survival, period_edges
from ranvier.schemas.errors import RanvierError

_FOLDS = 5
_NOT_COMPARED = Performance(None, None, None, None)


class _Sample(NamedTuple):
    X: Floats
    follow_up: Survival
    horizons_years: list[int]


class Validation(NamedTuple):
    evaluations: dict[str, Evaluation]
    left_out: list[str]


def recipe_to_judge(model: Model) -> Recipe:
    """What to gather from the cohort: the model's own inputs, and its outcomes by its own rules."""
    outcomes = {name: Outcome(o.rule, o.horizons_years) for name, o in model.outcomes.items()}
    return Recipe(model.recipe.name, model.inputs, [], outcomes)


def validate(model: Model, cohort: Cohort) -> Validation:
    """Nothing is fitted. The base rate is this cohort's own, which the model could not know."""
    samples, left_out = _samples(model, cohort)
    evaluations = {}
    for name, sample in samples.items():
        risks = model.incidences[name].risks(sample.X, sample.horizons_years)
        base_rates = np.broadcast_to(_base_rates(sample), risks.shape)
        evaluations[name] = _judged(sample, np.zeros(len(risks), np.int64), risks, base_rates)
    return Validation(evaluations, left_out)


def recalibrate(model: Model, cohort: Cohort, *, is_simulated: bool) -> Model:
    """A new model with the same scores, and baseline hazards and slopes from this cohort."""
    samples, left_out = _samples(model, cohort)
    outcomes, incidences = {}, {}
    for name, sample in samples.items():
        before, incidence = model.outcomes[name], model.incidences[name]
        learner, evaluation = f"{before.learner}, recalibrated", _cross_validated(incidence, sample)
        outcomes[name] = FittedOutcome(before.rule, sample.horizons_years, learner, evaluation)
        incidences[name] = _refitted(incidence, sample)
    origin = (
        f"The scores are those of model {model.version}. The risks and the results above come from "
        "the cohort on which it was recalibrated."
    )
    description = Description(
        recipe=model.recipe,
        provenance=msgspec.structs.replace(
            model.provenance, simulated=model.provenance.simulated or is_simulated
        ),
        features=model.features,
        outcomes=outcomes,
        left_out=[origin, *left_out],
        landmarks_drawn=len(cohort.X),
        landmarks_offered=cohort.landmarks_offered,
        median_visit_gap_days=cohort.median_visit_gap_days,
        libraries=model.description.libraries,
        ranges=model.description.ranges,
        cnn_version=model.cnn_version,
    )
    return Model.of(description, incidences)


def _samples(model: Model, cohort: Cohort) -> tuple[dict[str, _Sample], list[str]]:
    samples, left_out = {}, []
    for name, outcome in model.outcomes.items():
        followed = cohort.follow_up[name].years > 0
        follow_up, horizons = cohort.follow_up[name].where(followed), []
        for years in outcome.horizons_years:
            if shortfall := Horizon(follow_up, years).shortfall:
                left_out.append(f"{name} at {in_years(years)} is left out: it {shortfall}.")
            else:
                horizons.append(years)
        if horizons:
            samples[name] = _Sample(cohort.table(followed, model.inputs), follow_up, horizons)
    if not samples:
        raise RanvierError("\n".join(["this cohort is too small to judge the model:", *left_out]))
    return samples, left_out


def _refitted(incidence: Incidence, sample: _Sample) -> Incidence:
    """Deaths are too few to refit, so their hazard is kept, for the periods that remain."""
    X, follow_up, horizons = sample
    score, death, edges = incidence.event.score, incidence.death, period_edges(horizons)
    calibration = Periods(follow_up.until(horizons[-1]), horizons).calibrate(score.of(X))
    periods = slice(len(edges) - 1)
    death = replace(death, rates=death.rates[periods], slopes=death.slopes[periods])
    return Incidence(edges, Hazard(score, *calibration), death)


def _cross_validated(incidence: Incidence, sample: _Sample) -> Evaluation:
    X, follow_up, horizons = sample
    folds = follow_up.dealt(_FOLDS, follow_up.until(horizons[-1]).event)
    risks, base_rates = np.empty((2, len(X), len(horizons)))
    for held_out in (folds == fold for fold in range(_FOLDS)):
        seen = _Sample(X[~held_out], follow_up.where(~held_out), horizons)
        risks[held_out] = _refitted(incidence, seen).risks(X[held_out], horizons)
        base_rates[held_out] = _base_rates(seen)
    return _judged(sample, folds, risks, base_rates)


def _base_rates(sample: _Sample) -> list[float]:
    return [Horizon(sample.follow_up, years).observed_risk for years in sample.horizons_years]


def _judged(sample: _Sample, folds: Ints, risks: Floats, base_rates: Floats) -> Evaluation:
    follow_up, horizons = sample.follow_up, []
    for column, years in enumerate(sample.horizons_years):
        horizon = Horizon(follow_up, years)
        horizons.append(
            HorizonEvaluation(
                years,
                horizon.patients_with_event,
                horizon.patients_followed_beyond,
                observed_risk=horizon.observed_risk,
                lost_share=horizon.lost_share,
                model=horizon.performance(risks[:, column], folds),
                edss_history=_NOT_COMPARED,
                base_rate=horizon.performance(base_rates[:, column], folds),
            )
        )
    return Evaluation(len(follow_up.first_rows), len(follow_up), [], horizons)
