"""Features in a clinician's words. A measure's label and unit come from its declaration."""

import re

from ranvier.clinical.facts import MEASURES
from ranvier.clinical.features import CNN_SCORE, parse_feature
from ranvier.schemas.measures import Kind

TREATMENT = "treatment"

# The label and unit of each variable that no event declares.
_DERIVED = {
    "age_years": ("Age", "years"),
    "onset_age_years": ("Age at onset", "years"),
    "disease_duration_years": ("Time since onset", "years"),
    "diagnosed_years": ("Time since diagnosis", "years"),
    "followed_years": ("Time in follow-up", "years"),
    "clear_edss": ("EDSS clear of relapses", ""),
    "msfc": ("MSFC", "z"),
    "msfc_arm": ("Arm function on the peg test", "z"),
    "msfc_leg": ("Leg function on the timed walk", "z"),
    "msfc_cognition": ("Cognition on the PASAT", "z"),
    "relapse": ("Relapses", ""),
    "visit": ("Visits", ""),
    "mri": ("Scans", ""),
    TREATMENT: ("Treatment", ""),
    "treatment_start": ("Treatments started", ""),
    CNN_SCORE: ("The CNN's score of the lesion mask", ""),
}
_STATISTICS = {
    "count": "number",
    "sd": "standard deviation",
    "min": "lowest",
    "max": "highest",
    "slope": "trend",
    "change": "change from the first",
    "days_since": "time since the last",
}
_WINDOWS = {
    "accumulative": "since the first visit",
    "ever": "in the whole history",
    "this_year": "in this year of follow-up",
    r"year_(\d+)": r"in year \1 of follow-up",
    r"last_(\d+)m": r"in the last \1 months",
}


def clinical_variable(feature: str) -> str:
    """What a feature is a reading of: `edss` for the level, trend and age of the EDSS alike."""
    variable = parse_feature(feature).variable.partition("_is_")[0]
    if variable.startswith(("relapse_", f"{TREATMENT}_")):
        return variable.partition("_")[0]
    return variable.removeprefix("clear_")


def variable_label(variable: str) -> str:
    base, _, level = variable.partition("_is_")
    if level:
        return f"{variable_label(base)} is {level}"
    if variable in _DERIVED:
        return _DERIVED[variable][0]
    if variable not in MEASURES:
        return variable.removeprefix("extra_")
    measure = MEASURES[variable]
    label = f"{measure.label} (relapse)" if variable.startswith("relapse_") else measure.label
    if measure.kind is Kind.CODES:
        return f"{label}: {variable.partition(f'{measure.name}_')[2].replace('_', ' and ')}"
    return label


def feature_label(feature: str) -> str:
    variable, statistic, window = parse_feature(feature)
    if statistic in ("latest", "duration"):
        return variable_label(variable)
    words = [_STATISTICS.get(statistic, statistic)]
    for pattern, phrase in _WINDOWS.items():
        if match := re.fullmatch(pattern, window or ""):
            words.append(match.expand(phrase))
    return f"{variable_label(variable)}, {' '.join(words)}"


def feature_unit(feature: str) -> str:
    variable, statistic, _ = parse_feature(feature)
    unit = MEASURES[variable].unit if variable in MEASURES else _DERIVED.get(variable, ("", ""))[1]
    return {"count": "", "days_since": "days", "slope": f"{unit} a year".strip()}.get(
        statistic, unit
    )


def is_yes_or_no(feature: str) -> bool:
    variable, statistic, _ = parse_feature(feature)
    is_flag = variable in MEASURES and MEASURES[variable].kind in (Kind.FLAG, Kind.CODES)
    return statistic == "latest" and (is_flag or "_is_" in variable)
