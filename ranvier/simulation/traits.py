"""What is fixed about a simulated person before the disease runs its course."""

from dataclasses import dataclass
from random import Random
from typing import Self, get_args

from ranvier.schemas.dates import DAYS_PER_YEAR
from ranvier.schemas.events import Course
from ranvier.simulation.draws import clipped
from ranvier.simulation.scenario import CourseMix

ENROLMENT_YEARS = 25
MONOPHASIC_SHARE = 0.3

# The least and the mean years from onset to the first visit.
_YEARS_TO_ENTRY: dict[Course, tuple[float, float]] = {
    "cis": (0.05, 0.25),
    "rrms": (0.5, 4.5),
    "spms": (6, 15),
    "ppms": (1, 6),
}


@dataclass(frozen=True, slots=True)
class Traits:
    """Days are day numbers. The last four traits are independent, standard normal and hidden."""

    birth: int
    onset: int
    entry: int
    """The day of the first visit."""
    entry_course: Course
    male: bool
    smoker: bool
    monophasic: bool
    """A first attack that nothing follows: CIS that never converts."""
    inflammation: float
    """Raises the rates of relapses and new lesions."""
    degeneration: float
    """Raises the hazard of progression, and shows faintly in atrophy, NfL and cognition."""
    lesion_burden: float
    """Sets the size of lesions."""
    lesion_place: float
    """How badly lesions are placed. It raises the hazard of progression, and only masks show it."""

    @classmethod
    def draw(cls, rng: Random, course_mix: CourseMix, until: int) -> Self:
        course: Course = rng.choices(get_args(Course), course_mix)[0]
        entry = until - rng.randrange(round(ENROLMENT_YEARS * DAYS_PER_YEAR))
        least, mean = _YEARS_TO_ENTRY[course]
        years_ill = min(least + rng.gammavariate(1.5, (mean - least) / 1.5), 35)
        onset = entry - round(years_ill * DAYS_PER_YEAR)
        onset_age = clipped(rng.gauss(41 if course == "ppms" else 31, 9), 15, 62)
        return cls(
            birth=onset - round(onset_age * DAYS_PER_YEAR),
            onset=onset,
            entry=entry,
            entry_course=course,
            male=rng.random() < (0.48 if course == "ppms" else 0.28),
            smoker=rng.random() < 0.45,
            monophasic=course == "cis" and rng.random() < MONOPHASIC_SHARE,
            inflammation=rng.gauss(),
            degeneration=rng.gauss(),
            lesion_burden=rng.gauss(),
            lesion_place=rng.gauss(),
        )

    def age_on(self, day: int) -> float:
        return (day - self.birth) / DAYS_PER_YEAR

    def years_ill_on(self, day: int) -> float:
        return (day - self.onset) / DAYS_PER_YEAR
