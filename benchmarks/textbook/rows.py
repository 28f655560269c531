"""A patient's events as one row of numbers for each day.

This shares no code with `ranvier.clinical`, so equal risks check both. It covers what the simulator
writes: whole dates, its drugs, and no correction, retraction or merge.
"""

from collections import defaultdict
from datetime import date
from math import nan
from typing import Any

Event = dict[str, Any]
Row = dict[str, float]

LEVELS = {
    "sex": ("female", "male", "other"),
    "course": ("cis", "rrms", "spms", "ppms"),
    "severity": ("mild", "moderate", "severe"),
    "recovery": ("full", "partial", "none"),
    "treatment": ("none", "platform", "moderate", "high"),
}
_EFFICACY = {
    **dict.fromkeys(("interferon", "glatiramer", "teriflunomide"), 1),
    **dict.fromkeys(("dimethyl", "fingolimod", "cladribine"), 2),
    **dict.fromkeys(("natalizumab", "ocrelizumab", "ofatumumab", "rituximab"), 3),
}
_RELAPSE_DAYS = 30
_RECOVERY_DAYS = 180


def day_of(text: str) -> int:
    return date.fromisoformat(text).toordinal()


def rows_of(history: list[Event]) -> dict[int, Row]:
    """`history` is in date order. Rows may lie after its last day, as a treatment's end does."""
    rows: dict[int, Row] = defaultdict(dict)
    onset = course_end = 0
    for event in history:
        day = day_of(event["date"])
        row = rows[day]
        match event["type"]:
            case "patient":
                row |= event | {"treatment": 0, "sex": LEVELS["sex"].index(event["sex"])}
                row |= {key: day_of(event[key]) for key in event if key.endswith("_date")}
            case "visit":
                row |= event | _msfc(event) | {"visit": 1}
                if "course" in event:
                    row["course"] = LEVELS["course"].index(event["course"])
                if "edss" in event and day - onset >= _RELAPSE_DAYS:
                    row["clear_edss"] = event["edss"]
            case "mri":
                row |= event | {"mri": 1}
            case "relapse" if day - onset >= _RELAPSE_DAYS:
                onset = day
                _add_relapse(rows, event, day)
            case "treatment":
                if course_end > day:  # the new drug ends the old one
                    del rows[course_end]["treatment"]
                row["treatment"] = row["treatment_start"] = _EFFICACY[event["drug"].split()[0]]
                course_end = day_of(event["end_date"]) if "end_date" in event else 0
                if course_end:
                    rows[course_end]["treatment"] = 0
    return rows


def _add_relapse(rows: dict[int, Row], relapse: Event, day: int) -> None:
    rows[day]["relapse"] = 1
    if "severity" in relapse:
        rows[day]["relapse_severity"] = LEVELS["severity"].index(relapse["severity"])
    if "recovery" in relapse:
        judged = relapse.get("recovery_date")
        row = rows[day_of(judged) if judged else day + _RECOVERY_DAYS]
        recovery = LEVELS["recovery"].index(relapse["recovery"])
        row["relapse_recovery"] = max(recovery, row.get("relapse_recovery", 0))


def _msfc(visit: Event) -> Row:
    """Z-scores against the Task Force database (Fischer et al. 2001)."""
    unable = visit.get("unable", ())
    dominant, other = (
        777 if test in unable else visit.get(f"{test}_s", nan)
        for test in ("nhpt_dominant", "nhpt_nondominant")
    )
    arm = ((1 / dominant + 1 / other) / 2 - 0.0439) / 0.0101
    leg = -13.7 if "t25fw" in unable else -(visit.get("t25fw_s", nan) - 9.5353) / 11.4058
    cognition = ((0 if "pasat" in unable else visit.get("pasat", nan)) - 45.0311) / 12.0771
    return {"msfc_arm": arm, "msfc_cognition": cognition, "msfc": (arm + leg + cognition) / 3}
