"""Random draws that `random.Random` lacks.

The simulator draws one number at a time, which the standard library does faster than NumPy, and
in plain Python types.
"""

import math
from random import Random
from typing import TypeVar

Value = TypeVar("Value")


def stream(seed: int, index: int, purpose: str) -> Random:
    """One patient's numbers for one purpose, so that more visits cannot alter the disease."""
    return Random(f"{seed}/{index}/{purpose}")


def poisson(rng: Random, mean: float) -> int:
    """Counts arrivals in unit time, which is quick for the small means used here."""
    count = 0
    while (mean := mean - rng.expovariate(1)) > 0:
        count += 1
    return count


def scatter(rng: Random, log_sd: float) -> float:
    """A log-normal factor with median 1."""
    return math.exp(rng.gauss(0, log_sd))


def sometimes(rng: Random, completeness: float, value: Value) -> Value | None:
    """The value, if someone wrote it down."""
    return value if rng.random() < completeness else None


def clipped(value: float, low: float, high: float) -> float:
    return float(low if value < low else high if value > high else value)
