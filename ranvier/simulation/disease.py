"""One person's true disease, of which a clinic sees only a noisy part.

Disability is a continuous quantity that `EDSS_BANDS` cuts into scores. The bands are wide at 1.5
and from 6 up and narrow between 4 and 5.5, which is what makes EDSS bimodal.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple

from ranvier.schemas.events import Course
from ranvier.simulation.traits import Traits

# The disability at which each score begins. EDSS 10 is death, which no examination finds.
EDSS_BANDS = {
    0.0: -math.inf, 1.0: 0.3, 1.5: 0.85, 2.0: 1.65, 2.5: 2.15, 3.0: 2.52, 3.5: 2.85, 4.0: 3.18,
    4.5: 3.48, 5.0: 3.64, 5.5: 3.8, 6.0: 3.9, 6.5: 5.3, 7.0: 7.0, 7.5: 7.9, 8.0: 8.8, 8.5: 10.2,
    9.0: 11.8, 9.5: 14.0,
}  # fmt: skip
_SCORES, _BAND_STARTS = list(EDSS_BANDS), list(EDSS_BANDS.values())

RECOVERY_TIME_CONSTANT_DAYS = 60


def edss_of(disability: float) -> float:
    return _SCORES[bisect_right(_BAND_STARTS, disability) - 1]


class Attack(NamedTuple):
    """A relapse adds `peak` to disability at once, and all but `residue` of that fades."""

    day: int
    peak: float
    residue: float


class Step(NamedTuple):
    """A lasting rise in disability without a relapse."""

    day: int
    size: float


class Lesion(NamedTuple):
    day: int
    volume_mm3: float


class Prescription(NamedTuple):
    drug: str
    start: int
    end: int | None = None


@dataclass(slots=True)
class Disease:
    """The latent state. It runs a little past the cohort's last day, and past any drop-out."""

    traits: Traits
    diagnosis: int | None = None
    progressive_from: int | None = None
    death: int | None = None
    died_of_ms: bool = False
    attacks: list[Attack] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    lesions: list[Lesion] = field(default_factory=list)
    prescriptions: list[Prescription] = field(default_factory=list)

    def course_on(self, day: int) -> Course:
        if self.traits.entry_course == "ppms":
            return "ppms"
        if self.progressive_from is not None and self.progressive_from <= day:
            return "spms"
        return "rrms" if self.diagnosis is not None and self.diagnosis <= day else "cis"

    def disability_on(self, day: int) -> float:
        disability = sum([size for since, size in self.steps if since <= day], 0.0)
        for since, peak, residue in self.attacks:
            if since <= day:
                unhealed = math.exp((since - day) / RECOVERY_TIME_CONSTANT_DAYS)
                disability += residue + (peak - residue) * unhealed
        return disability

    def lesion_volume_on(self, day: int) -> float:
        return sum([volume_mm3 for since, volume_mm3 in self.lesions if since <= day], 0.0)

    def lesions_between(self, start: int, end: int) -> int:
        """How many lesions formed in (start, end]."""
        return len([day for day, _ in self.lesions if start < day <= end])

    def attacked_between(self, start: int, end: int) -> bool:
        return any(start < attack.day <= end for attack in self.attacks)
