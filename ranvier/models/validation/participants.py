"""Who a model learnt from: participant flow, events, follow-up and missing values."""

from collections.abc import Mapping, Sequence

import numpy as np

from ranvier.clinical.features import CNN_SCORE, parse_feature
from ranvier.clinical.outcomes import REASONS
from ranvier.models.census import Census
from ranvier.models.cohort import Cohort
from ranvier.models.held_out import Predictions
from ranvier.reports.document import Cell, Column, Table

_QUARTILES = (0.5, 0.25, 0.75)


def flow_table(cohort: Cohort, outcome: str) -> Table:
    follow_up, reasons, census = cohort.follow_up[outcome], cohort.reasons[outcome], cohort.census
    rows: list[list[Cell]] = [
        ["In the cohort", census.patients, None, None],
        [
            "With a visit, relapse or scan",
            census.patients_with_landmark,
            cohort.landmarks_offered,
            None,
        ],
    ]
    kept = np.ones(len(follow_up), np.bool_)
    steps = {"Drawn at random": kept}
    steps |= {f"Left out: {why}": reasons != code for code, why in enumerate(REASONS) if why}
    steps["Left out: no follow-up in which the event could be seen"] = follow_up.years > 0
    before = cohort.landmarks_offered
    for step, stays in steps.items():
        kept = kept & stays
        if (left := int(kept.sum())) < before:
            rows.append([step, follow_up.count_patients(kept), left, before - left])
        before = left
    rows.append(["Analysed", follow_up.count_patients(kept), before, None])
    columns = ["Step", "Patients remaining", "Landmarks remaining", "Landmarks left out"]
    return Table(f"{outcome}_flow", "Participant flow.", columns, rows)


def events_table(name: str, outcomes: Mapping[str, Predictions]) -> Table:
    rows: list[list[Cell]] = []
    for outcome, predictions in outcomes.items():
        horizon = predictions.horizon
        died = horizon.follow_up.count_patients(horizon.follow_up.until(horizon.years).died)
        patients = horizon.patients_with_event, died, horizon.patients_followed_beyond
        rows.append([outcome, *patients, horizon.lost_share, horizon.observed_risk])
    counts = ("Patients with the event", "Died first", "Followed beyond the horizon")
    shares = Column("Landmarks lost to follow-up", ".0%"), Column("Observed risk", ".1%")
    caption = "Events and loss to follow-up. A patient can count in several columns."
    return Table(f"{name}_events", caption, ["Outcome", *counts, *shares], rows)


def visits_table(census: Census) -> Table:
    rows: list[list[Cell]] = [["Days between visits", *map(census.visit_gap_days, _QUARTILES)]]
    if census.visits:
        rows += [
            ["Visits per patient", *np.quantile(census.visits, _QUARTILES, method="nearest")],
            ["Years from first to last visit", *np.quantile(census.followed_years, _QUARTILES)],
        ]
    quartiles = (Column(each, ".1f") for each in ("Median", "Lower quartile", "Upper quartile"))
    return Table("visits", "Visit density.", ["Measure", *quartiles], rows)


def missingness_table(cohort: Cohort, features: Sequence[str]) -> Table:
    """One row for each variable, since a change or a slope is missing more often than a value."""
    shares = dict(zip(cohort.features, np.isnan(cohort.X).mean(axis=0).tolist(), strict=True))
    by_variable: dict[str, list[float]] = {}
    for name in features:
        if name != CNN_SCORE:  # it is not on the timeline until the CNN has been trained
            variable = parse_feature(name).variable.partition("_is_")[0]
            by_variable.setdefault(variable, []).append(shares[name])
    rows: list[list[Cell]] = [
        [variable, len(each), min(each), max(each)] for variable, each in by_variable.items()
    ]
    ends = Column("Least missing feature", ".0%"), Column("Most missing feature", ".0%")
    caption = "Missing values, as a share of landmarks. An earlier value is carried forward."
    return Table("missingness", caption, ["Variable", "Features", *ends], rows)
