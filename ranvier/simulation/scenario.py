"""What a caller may vary about a simulated cohort."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ranvier.schemas.errors import RanvierError


class CourseMix(NamedTuple):
    """Relative shares of each course at the first visit: `CourseMix(spms=1)` is a trial in SPMS."""

    cis: float = 0
    rrms: float = 0
    spms: float = 0
    ppms: float = 0


CLINIC_MIX = CourseMix(cis=0.16, rrms=0.60, spms=0.14, ppms=0.10)


@dataclass(frozen=True, slots=True)
class Scenario:
    """The defaults match the clinic cohorts of docs/simulator.md."""

    id_prefix: str = "sim"
    visit_interval_days: float = 182
    """The usual gap between visits. It changes what is seen, never the disease."""
    dropout_per_year: float = 0.04
    """The hazard of being lost to follow-up. It too leaves the disease as it was."""
    hazard_multiplier: float = 1
    """Scales the hazards of progression and of turning to SPMS, from the first visit on."""
    course_mix: CourseMix = CLINIC_MIX

    def __post_init__(self) -> None:
        least = {"visit_interval_days": 7, "dropout_per_year": 0, "hazard_multiplier": 0}
        for name, low in least.items():
            if not low <= (value := getattr(self, name)) < math.inf:
                raise RanvierError(f"scenario: {name} is {value:g} (give a number from {low} up)")
        if not (min(self.course_mix) >= 0 and 0 < sum(self.course_mix) < math.inf):
            raise RanvierError("scenario: course_mix needs a positive share and no negative one")


DEFAULT_SCENARIO = Scenario()
