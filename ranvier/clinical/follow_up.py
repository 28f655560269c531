"""What every outcome says about a landmark: why it has no risk, or what came after it."""

from enum import IntEnum
from typing import NamedTuple

from ranvier.clinical.series import Floats


class Reason(IntEnum):
    NONE = 0
    DEAD = 1
    NO_REFERENCE = 2
    AT_MILESTONE = 3
    NO_COURSE = 4
    PROGRESSIVE = 5
    NO_PYRAMIDAL_SCORE = 6
    MEETS_LORSCHEIDER = 7


SENTENCES = {
    Reason.DEAD: "the patient has died",
    Reason.NO_REFERENCE: "no recent EDSS clear of a relapse",
    Reason.AT_MILESTONE: "the EDSS is already at or above the milestone",
    Reason.NO_COURSE: "no disease course is recorded",
    Reason.PROGRESSIVE: "the course is already progressive",
    Reason.NO_PYRAMIDAL_SCORE: "no visit has both an EDSS and a pyramidal score",
    Reason.MEETS_LORSCHEIDER: "the patient already meets Lorscheider's definition of SPMS",
}


class FollowUp(NamedTuple):
    """Day numbers for each landmark, NaN where there is no such day."""

    onset: Floats
    last_assessed: Floats
    # An onset this close to the last assessment could not have been confirmed.
    blind_days: int = 0
