"""One outcome's score at one landmark, told by clinical variable."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from ranvier.clinical.series import Floats
from ranvier.models import wording
from ranvier.models.contributions import contributions, says_missing, unheld_values
from ranvier.models.model import Model
from ranvier.models.scores import NO_ANCHOR, Terms
from ranvier.schemas.explanations import Driver, OutOfRange, Reading, Reasons

Part = TypeVar("Part", Driver, Reading)


def reasons_for(model: Model, outcome: str, features: Floats) -> Reasons:
    """For one row of the model's features."""
    score = model.incidences[outcome].event.score
    reference_score, by_term = contributions(score, features)
    readings = list(_readings(score.terms, model.features, features, by_term))
    drivers = _by_variable(readings)
    treatment = drivers.pop(wording.TREATMENT, None)
    unheld = reference_score + float(by_term.sum())
    held = min(max(unheld, score.lowest), score.highest)
    return Reasons(
        score=held,
        reference_score=reference_score,
        drivers=_largest_first([*drivers.values()]),
        treatment_adjustment=treatment.contribution if treatment else 0.0,
        held_back=held - unheld,
        out_of_range=list(_out_of_range(model, score.terms, features)),
    )


def _readings(
    terms: Terms, names: Sequence[str], features: Floats, by_term: Floats
) -> Iterator[Reading]:
    values, is_flag = unheld_values(terms, features), says_missing(terms)
    for term, (column, anchor) in enumerate(zip(terms.columns, terms.anchors, strict=True)):
        name, label = names[column], wording.feature_label(names[column])
        if anchor != NO_ANCHOR and not is_flag[term]:
            label += ", less the latest"
        yield Reading(
            feature=name,
            label=label,
            unit=wording.feature_unit(name),
            is_yes_or_no=wording.is_yes_or_no(name),
            value=None if np.isnan(values[term]) else float(values[term]),
            reference=None if is_flag[term] else float(terms.fill[term]),
            contribution=float(by_term[term]),
        )


def _by_variable(readings: Sequence[Reading]) -> dict[str, Driver]:
    groups: dict[str, list[Reading]] = {}
    for reading in readings:
        if reading.contribution:
            groups.setdefault(wording.clinical_variable(reading.feature), []).append(reading)
    return {
        variable: Driver(
            variable,
            wording.variable_label(variable),
            sum(reading.contribution for reading in own),
            _largest_first(own),
        )
        for variable, own in groups.items()
    }


def _largest_first(parts: list[Part]) -> list[Part]:
    return sorted(parts, key=lambda part: -abs(part.contribution))


def _out_of_range(model: Model, terms: Terms, features: Floats) -> Iterator[OutOfRange]:
    for column in sorted(set(terms.columns.tolist())):
        name, value = model.features[column], float(features[column])
        lowest, highest = model.description.ranges.get(name, (-np.inf, np.inf))
        if value < lowest or value > highest:
            label, unit = wording.feature_label(name), wording.feature_unit(name)
            yield OutOfRange(name, label, unit, value, lowest, highest)
