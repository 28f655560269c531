"""The check that two sides did the same job."""

import numpy as np

from benchmarks.measuring import BenchmarkError, Measurement
from benchmarks.workload import Workload
from ranvier.models.model import Model

RISK_TOLERANCE = 1e-6  # Ranvier publishes six decimals
FEATURE_TOLERANCE = 1e-12


def check_agreement(
    ours: Measurement, theirs: Measurement, workload: Workload, model: Model
) -> str:
    """Say how closely the other side gave each of our risks, or raise `BenchmarkError`."""
    if not ours.risks:
        raise BenchmarkError(f"{ours.side} published no risk")
    if missing := ours.risks.keys() - theirs.risks.keys():
        raise BenchmarkError(f"{theirs.side} lacks {len(missing)} risks, such as {min(missing)}")
    apart = [key for key, risk in ours.risks.items() if not _is_near(risk, theirs.risks[key])]
    for key in apart:
        if not _is_a_tie(key, (ours, theirs), workload, model):
            raise BenchmarkError(
                f"{len(apart)} of {len(ours.risks)} risks differ. For {key}, {ours.side} gives "
                f"{ours.risks[key]} and {theirs.side} {theirs.risks[key]}"
            )
    agreed = f"{len(ours.risks) - len(apart):,} risks agree to {RISK_TOLERANCE:g}"
    ties = f", and {len(apart):,} differ only by rounding at a tree's threshold" if apart else ""
    return f"{agreed}{ties}."


def _is_a_tie(
    key: tuple[str, str, str, int],
    sides: tuple[Measurement, Measurement],
    workload: Workload,
    model: Model,
) -> bool:
    """Whether both sides published the right risk for features that differ only by rounding.

    Two ways to add up a mean can differ in the last bit, and a tree can fork on that very value.
    """
    history = workload.history_until(*key[:2])
    rows = np.array([side.features_of(history) for side in sides])
    risks = model.predict(rows)[:, model.columns.index(key[2:])]
    return np.allclose(
        *rows, rtol=FEATURE_TOLERANCE, atol=FEATURE_TOLERANCE, equal_nan=True
    ) and all(_is_near(risk, side.risks[key]) for risk, side in zip(risks, sides, strict=True))


def _is_near(risk: float, other: float) -> bool:
    return abs(risk - other) <= RISK_TOLERANCE
