"""A visit's measurements beyond the examination: the MSFC tests, the SDMT and blood NfL."""

import math
from random import Random
from typing import NamedTuple, Self

from ranvier.schemas.events import Test, Visit
from ranvier.simulation.chart import Chart
from ranvier.simulation.disease import Disease
from ranvier.simulation.draws import clipped, scatter

LONGEST_WALK_S = 180
LONGEST_PEG_TEST_S = 300
_WHEELCHAIR_EDSS = 7.5
_NFL_COMPLETENESS = 0.15


class Aptitude(NamedTuple):
    """How the person would have done without MS: factors on times, and a Z-score for thinking."""

    legs: float
    hands: float
    thinking: float

    @classmethod
    def draw(cls, rng: Random) -> Self:
        return cls(scatter(rng, 0.15), scatter(rng, 0.13), rng.gauss(0, 0.8))


def add_performance_tests(
    rng: Random, visit: Visit, chart: Chart, aptitude: Aptitude, disability: float, edss: float
) -> None:
    thinking = aptitude.thinking - 0.17 * disability - 0.25 * chart.disease.traits.degeneration
    if rng.random() < chart.site.msfc_completeness:
        _add_timed_tests(rng, visit, aptitude, disability, edss)
        if rng.random() < 0.7:
            visit.pasat = round(clipped(rng.gauss(50 + 9 * thinking, 4), 0, 60))
    if rng.random() < chart.site.msfc_completeness:
        visit.sdmt = round(clipped(rng.gauss(56 + 11 * thinking, 4), 0, 110))


def add_nfl(rng: Random, visit: Visit, disease: Disease, day: int) -> None:
    if rng.random() < _NFL_COMPLETENESS:
        traits = disease.traits
        log_ratio = (
            0.02 * (traits.age_on(day) - 40)
            + 0.15 * traits.degeneration
            + 0.5 * disease.attacked_between(day - 90, day)
            + 0.2 * min(disease.lesions_between(day - 120, day), 5)
        )
        visit.nfl_pg_ml = round(9 * math.exp(log_ratio) * scatter(rng, 0.35), 1)


def _add_timed_tests(
    rng: Random, visit: Visit, aptitude: Aptitude, disability: float, edss: float
) -> None:
    unable: list[Test] = []

    def timed(test: Test, usual_s: float, longest_s: float) -> float | None:
        seconds = usual_s * scatter(rng, 0.1)
        if seconds <= longest_s:
            return round(seconds, 1)
        unable.append(test)
        return None

    walk_s = 4.2 * aptitude.legs * math.exp(0.06 * disability + 0.035 * disability**2)
    peg_s = 18.5 * aptitude.hands * math.exp(0.04 * disability + 0.014 * disability**2)
    visit.t25fw_s = timed("t25fw", walk_s if edss < _WHEELCHAIR_EDSS else math.inf, LONGEST_WALK_S)
    visit.nhpt_dominant_s = timed("nhpt_dominant", peg_s, LONGEST_PEG_TEST_S)
    visit.nhpt_nondominant_s = timed("nhpt_nondominant", 1.07 * peg_s, LONGEST_PEG_TEST_S)
    visit.unable = unable or None
