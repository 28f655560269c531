"""Each patient's observed course as a list of confirmed worsenings and improvements."""

from typing import Literal, NamedTuple

from ranvier.clinical.confirmation import IMPROVEMENT, PIRA, RAW, UNDEFINED, Scores, all_changes
from ranvier.clinical.series import days_of, patients_of
from ranvier.clinical.timelines import Timelines
from ranvier.schemas.dates import date_of
from ranvier.schemas.rules import WorseningRule

RelapseLink = Literal["RAW", "PIRA", "undefined"]
_LINKS: dict[int, RelapseLink] = {RAW: "RAW", PIRA: "PIRA", UNDEFINED: "undefined"}


class Episode(NamedTuple):
    """A confirmed change of EDSS that began on `date`. An improvement has no `relapse_link`."""

    patient: str
    date: str
    change: Literal["worsening", "improvement"]
    relapse_link: RelapseLink | None
    edss: float
    reference_date: str
    reference_edss: float
    confirmed_date: str
    held_days: int  # to the last of the consecutive scores that show the change
    sustained: bool  # whether that is the patient's last score


def episodes(
    rule: WorseningRule, timelines: Timelines, *, first_only: bool = False
) -> list[Episode]:
    """Every confirmed change since each patient's first clear EDSS, by patient and date.

    With `first_only`, only each patient's first worsening, or first PIRA if the rule says so.
    """
    scores = Scores.under(rule, timelines)
    changes = all_changes(rule, scores, first_only=first_only)
    edss, days = scores.edss.values.tolist(), days_of(scores.edss.moments).tolist()
    owners = [*patients_of(scores.edss.moments).tolist(), -1]
    return [
        Episode(
            patient=timelines.patients[owners[onset]],
            date=date_of(days[onset]),
            change="improvement" if kind == IMPROVEMENT else "worsening",
            relapse_link=_LINKS.get(kind),
            edss=edss[onset],
            reference_date=date_of(days[reference]),
            reference_edss=edss[reference],
            confirmed_date=date_of(days[confirming]),
            held_days=days[held_through] - days[onset],
            sustained=owners[held_through + 1] != owners[onset],
        )
        for _, kind, reference, onset, confirming, held_through in zip(
            *(column.tolist() for column in changes), strict=True
        )
    ]
