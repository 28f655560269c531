"""Performance within groups of patients. A group too small to stay anonymous is never named."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from ranvier.clinical.facts import MEASURES
from ranvier.clinical.series import Flags, Floats
from ranvier.models.held_out import Predictions
from ranvier.models.metrics import FEWEST_PATIENTS, estimate
from ranvier.models.survival import Survival
from ranvier.reports.document import Block, Cell, Column, Paragraph, Table

Groups = dict[str, Flags]
"""Each group's name and its rows."""

NOT_RECORDED = "not recorded"


def clinical_groups(traits: Mapping[str, Floats], site_names: Mapping[float, str]) -> Groups:
    """A patient's age, course and EDSS are those of the landmark, so they can be in two groups."""
    sexes, courses = (dict(enumerate(MEASURES[name].levels)) for name in ("sex", "course"))
    return {
        **by_code("Sex", traits["sex"], {float(k): name for k, name in sexes.items()}),
        **by_range("Age", traits["age_years"], [30, 40, 50]),
        **by_code("Course", traits["course"], {float(k): n.upper() for k, n in courses.items()}),
        **by_range("EDSS", traits["edss"], [2, 4, 6]),
        **by_site(traits["site"], site_names),
    }


def by_site(sites: Floats, names: Mapping[float, str]) -> Groups:
    return by_code("Site", sites, dict(sorted(names.items(), key=lambda pair: pair[1])))


def by_code(variable: str, codes: Floats, names: Mapping[float, str]) -> Groups:
    return _named(variable, codes, {name: codes == code for code, name in names.items()})


def by_range(variable: str, values: Floats, edges: Sequence[float]) -> Groups:
    names = [f"{low:g} to under {high:g}" for low, high in pairwise(edges)]
    names = [f"under {edges[0]:g}", *names, f"{edges[-1]:g} or more"]
    bands = np.where(np.isnan(values), -1, np.searchsorted(edges, values, "right"))
    return _named(variable, values, {name: bands == band for band, name in enumerate(names)})


def _named(variable: str, values: Floats, groups: Groups) -> Groups:
    """A variable that nobody has gives no group."""
    if np.isnan(values).all():
        return {}
    groups |= {NOT_RECORDED: np.isnan(values)}
    return {f"{variable}: {name}": rows for name, rows in groups.items() if rows.any()}


def subgroup_table(
    name: str, caption: str, predictions: Predictions, groups: Groups
) -> Iterator[Block]:
    follow_up = predictions.horizon.follow_up
    sizes = {group: follow_up.count_patients(members) for group, members in groups.items()}
    rows: list[list[Cell]] = [
        [group, size, *_scores(predictions.where(groups[group]))]
        for group, size in sizes.items()
        if size >= FEWEST_PATIENTS
    ]
    if rows:
        risks = Column("Predicted risk", ".1%"), Column("Observed risk", ".1%")
        scores = Column("AUC", ".2f"), Column("Brier", ".3f"), Column("Slope", ".2f")
        yield Table(name, caption, ["Group", "Patients", *risks, *scores], rows)


def hidden_note(follow_up: Survival, groups: Groups) -> Iterator[Paragraph]:
    if hidden := sum(follow_up.count_patients(rows) < FEWEST_PATIENTS for rows in groups.values()):
        yield Paragraph(f"Groups hidden for having under {FEWEST_PATIENTS} patients: {hidden}.")


def _scores(group: Predictions) -> list[Cell]:
    horizon, risks = group.horizon, group.model_risks
    known = horizon.patients_with_known_state(np.ones(len(risks), np.bool_))
    if known < FEWEST_PATIENTS or (horizon.lost_share and not horizon.patients_followed_beyond):
        return [None] * 5
    observed = estimate(horizon.bands(risks, np.empty(0)).with_event[:, 0])
    if horizon.shortfall:
        return [horizon.mean(risks), observed, None, None, None]
    found = horizon.performance(risks, group.folds)
    return [horizon.mean(risks), observed, found.auc, found.brier, found.calibration_slope]
