"""How the disease unfolds, a quarter at a time. Rates are for a year.

The course at the first visit is drawn first, so the years before it are made to agree with it:
nobody dies in them, and conversions happen on days fixed beforehand.
"""

import math
from random import Random

from ranvier.schemas.dates import DAYS_PER_YEAR
from ranvier.schemas.events import Course
from ranvier.simulation.disease import EDSS_BANDS, Attack, Disease, Lesion, Step
from ranvier.simulation.draws import poisson, scatter
from ranvier.simulation.prescribing import efficacy_in_force, review_treatment
from ranvier.simulation.traits import Traits

QUARTER_DAYS = 91
_QUARTER_YEARS = QUARTER_DAYS / DAYS_PER_YEAR

# Sizes are medians, in the units of `EDSS_BANDS`. These figures were tuned together until the
# cohort matched the clinic facts in docs/simulator.md.
RELAPSE_RATE = {"cis": 0.45, "rrms": 0.5, "spms": 0.2, "ppms": 0.04}
RELAPSE_PEAK = 0.95
INCOMPLETE_RECOVERY = 0.35
LESIONS_PER_RELAPSE = 3
STEP_RATE = {"cis": 0.042, "rrms": 0.089, "spms": 0.272, "ppms": 0.272}
STEP_SIZE = 0.5
STEP_SCATTER = 0.8
LARGEST_STEP = 2.5
SPMS_RATE = 0.022

# Hazard ratios, by position in `EFFICACY_CLASSES`.
TREATED_INFLAMMATION = (1, 0.7, 0.5, 0.25)
TREATED_PROGRESSION = (1, 0.92, 0.85, 0.75)

# Log hazard ratios of progression, for one standard deviation.
DEGENERATION_EFFECT = 0.3
LESION_PLACE_EFFECT = 1.2

_TYPICAL_LESION_VOLUME_MM3 = 4000


def unfold(rng: Random, traits: Traits, hazard_multiplier: float, until: int) -> Disease:
    history = _History(rng, traits, hazard_multiplier)
    for start in range(traits.onset, until, QUARTER_DAYS):
        history.live_quarter(start)
        if history.disease.death is not None:
            break
    return history.disease


class _History:
    """A disease in the making, with the running totals that its hazards depend on."""

    def __init__(self, rng: Random, traits: Traits, hazard_multiplier: float) -> None:
        self.rng, self.traits, self.hazard_multiplier = rng, traits, hazard_multiplier
        self.disease = Disease(traits)
        self.lasting_disability = 0.0
        self.lesion_volume_mm3 = 0.0
        self.susceptibility = math.exp(
            DEGENERATION_EFFECT * traits.degeneration
            + LESION_PLACE_EFFECT * traits.lesion_place
            + 0.15 * traits.male
            + 0.15 * traits.smoker
        )
        self._begin()

    def live_quarter(self, start: int) -> None:
        course, age = self.disease.course_on(start), self.traits.age_on(start)
        efficacy = efficacy_in_force(self.disease)
        relapsed = False
        if not self.traits.monophasic:
            relapsed = self._inflame(start, course, age, efficacy)
            self._progress(start, course, age, efficacy)
        if start >= self.traits.entry:
            if course == "rrms":
                self._turn_progressive(start, age)
            self._die(start, age)
        review_treatment(self.rng, self.disease, start + QUARTER_DAYS, relapsed)

    def _begin(self) -> None:
        rng, traits, disease = self.rng, self.traits, self.disease
        self._add_step(traits.onset, rng.uniform(0, 1.5))
        silent_lesions = (3 if traits.monophasic else 12) * math.exp(0.3 * traits.inflammation)
        for _ in range(1 + poisson(rng, silent_lesions)):
            self._add_lesion(traits.onset, typical_mm3=220)
        days_to_entry = traits.entry - traits.onset
        if traits.entry_course != "cis":
            disease.diagnosis = traits.onset + min(days_to_entry, rng.randint(60, 900))
        if traits.entry_course == "ppms":
            disease.progressive_from = traits.onset
            self._add_step(traits.onset, rng.uniform(0.5, 2))
        else:
            self._add_attack(traits.onset)
        if traits.entry_course == "spms":
            disease.progressive_from = traits.onset + round(days_to_entry * rng.uniform(0.5, 0.85))
            self._add_step(disease.progressive_from, rng.uniform(0.5, 2))

    def _inflame(self, start: int, course: Course, age: float, efficacy: int) -> bool:
        """Add the quarter's lesions and any relapse, and say whether there was one."""
        traits, disease = self.traits, self.disease
        rate = RELAPSE_RATE[course] * TREATED_INFLAMMATION[efficacy]
        rate *= math.exp(0.6 * traits.inflammation - 0.035 * (age - 32))
        for _ in range(poisson(self.rng, LESIONS_PER_RELAPSE * rate * _QUARTER_YEARS)):
            self._add_lesion(self._day_in(start), typical_mm3=50)
        if not self._happens(rate):
            return False
        day = self._day_in(start)
        too_soon = disease.attacked_between(day - 30, day)
        if too_soon or (course == "cis" and day <= traits.entry):
            return False
        self._add_attack(day)
        if disease.diagnosis is None:
            disease.diagnosis = day
        return True

    def _progress(self, start: int, course: Course, age: float, efficacy: int) -> None:
        rate = STEP_RATE[course] * TREATED_PROGRESSION[efficacy] * self.susceptibility
        rate *= (self.lesion_volume_mm3 / _TYPICAL_LESION_VOLUME_MM3) ** 0.15
        rate *= math.exp(0.012 * (age - 45))
        if start >= self.traits.entry:
            rate *= self.hazard_multiplier
        elif self.lasting_disability >= EDSS_BANDS[6.5]:
            return  # few people first come to a clinic when they can no longer walk
        if self._happens(rate):
            size = STEP_SIZE * scatter(self.rng, STEP_SCATTER)
            self._add_step(self._day_in(start), min(size, LARGEST_STEP))

    def _turn_progressive(self, start: int, age: float) -> None:
        rate = SPMS_RATE * math.exp(
            0.5 * self.traits.degeneration
            + 0.04 * (age - 45)
            + 0.35 * (min(self.lasting_disability, EDSS_BANDS[6.0]) - 2)
        )
        if self._happens(rate * self.hazard_multiplier):
            self.disease.progressive_from = self._day_in(start)

    def _die(self, start: int, age: float) -> None:
        of_ms = 0.1 if self.lasting_disability >= EDSS_BANDS[8.5] else 0
        otherwise = 0.003 * math.exp(0.09 * (age - 50))  # Gompertz's law
        if self._happens(of_ms + otherwise):
            self.disease.death = self._day_in(start)
            self.disease.died_of_ms = self.rng.random() * (of_ms + otherwise) < of_ms

    def _add_attack(self, day: int) -> None:
        peak = RELAPSE_PEAK * scatter(self.rng, 0.5)
        incomplete = self.rng.random() < INCOMPLETE_RECOVERY + 0.006 * (
            self.traits.age_on(day) - 35
        )
        residue = peak * self.rng.uniform(0.2, 1) if incomplete else 0
        self.disease.attacks.append(Attack(day, peak, residue))
        self.lasting_disability += residue

    def _add_step(self, day: int, size: float) -> None:
        self.disease.steps.append(Step(day, size))
        self.lasting_disability += size

    def _add_lesion(self, day: int, typical_mm3: float) -> None:
        volume_mm3 = typical_mm3 * math.exp(self.rng.gauss(0.8 * self.traits.lesion_burden, 0.7))
        self.disease.lesions.append(Lesion(day, volume_mm3))
        self.lesion_volume_mm3 += volume_mm3

    def _happens(self, rate: float) -> bool:
        return self.rng.random() < rate * _QUARTER_YEARS

    def _day_in(self, start: int) -> int:
        return start + self.rng.randint(1, QUARTER_DAYS)
