"""Whether the procedure holds up in later years, and at sites that it never saw.

A sample comes here with its whole follow-up, to show who was followed beyond the last horizon.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ranvier.clinical.series import Floats
from ranvier.models.cohort import Cohort
from ranvier.models.fitting import Sample
from ranvier.models.held_out import Fold, HeldOut, predict_held_out
from ranvier.models.metrics import FEWEST_PATIENTS, Horizon
from ranvier.models.recipes import in_years
from ranvier.models.survival import Survival
from ranvier.schemas.dates import DAYS_PER_YEAR, date_of, day_of
from ranvier.schemas.rules import Rule, SpmsRule, WorseningRule

_EARLIER_SHARE = 2 / 3
_MOST_SITE_FOLDS = 5


class Design(NamedTuple):
    """The folds of one validation, none if it cannot be done, and why any horizon is missing."""

    description: str
    folds: list[Fold]
    why_not: list[str]

    def run(self, cohort: Cohort, outcome: str, step: Callable[[], None]) -> HeldOut | None:
        return predict_held_out(self.folds, cohort, outcome, step) if self.folds else None


def later_years(sample: Sample, days: Floats, rule: Rule) -> Design:
    """Learn from what was known by a cut in the calendar, and judge the landmarks after it."""
    cut_date = date_of(int(np.quantile(days, _EARLIER_SHARE)))[:8] + "01"
    cut, blind_days = day_of(cut_date), _confirmation_days(rule)
    known = censored_after(sample.follow_up, (cut - blind_days - days) / DAYS_PER_YEAR)
    description = (
        f"Refitted on the landmarks before {cut_date} and judged on those from then on, so one "
        "patient can be on both sides, as in daily use. Training follow-up is censored "
        + (
            f"{blind_days} days before that date, because a later onset could not yet have been "
            "confirmed. An earlier onset counts even if its confirming visit came after the date."
            if blind_days
            else "at that date."
        )
    )
    fold = Fold(replace(sample, follow_up=known), known.years > 0, days >= cut)
    return _supported(description, [fold], sample.follow_up)


def left_out_sites(sample: Sample, sites: Floats) -> Design:
    """Leave out each site in turn. More than five are dealt into five groups, largest first."""
    codes, sizes = np.unique(sites[sample.follow_up.first_rows], return_counts=True)
    codes, sizes = codes[~np.isnan(codes)], sizes[~np.isnan(codes)]
    if (large := int((sizes >= FEWEST_PATIENTS).sum())) < 2:
        why_not = (
            f"It needs 2 sites with {FEWEST_PATIENTS} patients each, and the cohort has {large} "
            "(send `site` in the patient events)."
        )
        return Design("", [], [why_not])
    count = min(large, _MOST_SITE_FOLDS)
    largest_first = codes[np.argsort(-sizes, kind="stable")]
    groups = [np.isin(sites, largest_first[fold::count]) for fold in range(count)]
    description = (
        f"Refitted {count} times, so that each of the {len(codes)} sites is judged by a fit that "
        "saw none of its patients. Patients with no site are only learnt from."
    )
    return _supported(description, [Fold(sample, ~g, g) for g in groups], sample.follow_up)


def censored_after(follow_up: Survival, years: Floats) -> Survival:
    """The same follow-up, with nothing known of each landmark beyond its own limit."""
    seen = follow_up.years <= years
    cut = np.clip(years, 0, follow_up.years)
    return Survival(follow_up.patients, cut, follow_up.event & seen, follow_up.died & seen)


def _confirmation_days(rule: Rule) -> int:
    match rule:
        case WorseningRule() | SpmsRule(definition="lorscheider"):
            return rule.confirmation_days
    return 0


def _supported(description: str, folds: list[Fold], follow_up: Survival) -> Design:
    """Keep the horizons that every fit, and the landmarks judged, have enough patients for."""
    judged = follow_up.where(np.logical_or.reduce([fold.held_out for fold in folds]))
    sides = [("training", fold.sample.follow_up.where(fold.seen)) for fold in folds]
    sides.append(("test", judged))
    horizons, why_not = [], []
    for years in folds[0].sample.horizons_years:
        lacks = [(side, Horizon(its, years).shortfall) for side, its in sides]
        if short := [f"the {side} set {lack}" for side, lack in lacks if lack]:
            why_not.append(f"Not at {in_years(years)}: {short[0]}.")
        else:
            horizons.append(years)
    kept = [fold._replace(sample=_until(fold.sample, horizons)) for fold in folds if horizons]
    return Design(description, kept, why_not)


def _until(sample: Sample, horizons_years: list[int]) -> Sample:
    follow_up = sample.follow_up.until(horizons_years[-1])
    return replace(sample, follow_up=follow_up, horizons_years=horizons_years)
