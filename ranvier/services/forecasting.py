"""From timelines to estimates, and from estimates to what must be issued or withdrawn."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from ranvier.clinical.features import compute_features
from ranvier.clinical.outcomes import REASONS, why_no_risk
from ranvier.clinical.series import LAST_DAY, Floats, Ints
from ranvier.clinical.timelines import Timelines
from ranvier.models.model import Model
from ranvier.schemas.predictions import Estimate

Scorer = Callable[[Model, Floats], Floats]
"""Gives a model's risks for rows of its features, in this process or through the service."""

Landmark = tuple[str, int]

_RISK_DECIMALS = 6


def estimate(
    models: Mapping[str, Model], timelines: Timelines, landmarks: Ints, scorer: Scorer
) -> dict[Landmark, list[Estimate]]:
    """Each outcome's estimates at each landmark, with one call of the scorer for each model."""
    if not models or not len(landmarks):
        return {}
    risks = {
        model: scorer(model, compute_features(timelines, landmarks, model.inputs))
        for model in dict.fromkeys(models.values())
    }
    columns = []
    for outcome, model in sorted(models.items()):
        fitted, version = model.outcomes[outcome], model.version
        reasons = [REASONS[i] for i in why_no_risk(fitted.rule, timelines, landmarks).tolist()]
        weak = [each.horizon_years for each in fitted.evaluation.horizons if each.is_weak]
        for years in fitted.horizons_years:
            column = np.round(
                risks[model][:, model.columns.index((outcome, years))], _RISK_DECIMALS
            )
            columns.append(
                [
                    Estimate(outcome, years, version, None if reason else risk, reason)
                    for risk, reason in zip(column.tolist(), reasons, strict=True)
                ]
            )
            if years in weak:
                for each in columns[-1]:
                    each.no_better_than_base_rate = True
    rows = map(list, zip(*columns, strict=True))
    return dict(zip(timelines.locate(landmarks), rows, strict=True))


def mark_pending(estimates: Mapping[Landmark, list[Estimate]], pending: Iterable[Landmark]) -> None:
    """Say so on every estimate from the day of a scan whose files are still being worked on."""
    first_days = dict(sorted(pending, reverse=True))
    for (patient, day), own in estimates.items() if first_days else ():
        if day >= first_days.get(patient, LAST_DAY):
            for each in own:
                each.imaging_pending = True


def differences(
    before: Mapping[Landmark, list[Estimate]], now: Mapping[Landmark, list[Estimate]]
) -> dict[Landmark, list[Estimate]]:
    """For each landmark that changed: its estimates now, and a withdrawal of each one it lost."""
    changed = {key: estimates for key, estimates in now.items() if before.get(key) != estimates}
    for key, estimates in before.items():
        kept = {(e.outcome, e.horizon_years) for e in now.get(key, ())}
        lost = [e for e in estimates if (e.outcome, e.horizon_years) not in kept]
        if lost:
            withdrawals = [
                Estimate(e.outcome, e.horizon_years, e.model, None, withdrawn=True) for e in lost
            ]
            changed[key] = [*now.get(key, ()), *withdrawals]
    return changed
