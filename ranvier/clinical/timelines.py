"""The histories of a set of patients, one `Series` for each variable."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ranvier.clinical import msfc
from ranvier.clinical.drugs import EFFICACY_CLASSES
from ranvier.clinical.facts import FACT, MEASURES, TIMELESS, code_of, facts_of
from ranvier.clinical.relapses import counted_relapses, is_clear, once_per_relapse
from ranvier.clinical.series import (
    EMPTY,
    Flags,
    Floats,
    Ints,
    Series,
    days_of,
    moments_of,
    patients_of,
)
from ranvier.clinical.treatments import treatment_in_force
from ranvier.schemas.events import Event, Merge, Retraction
from ranvier.schemas.measures import Kind


class Conflict(NamedTuple):
    """Two values of one variable on one day, of which the timeline keeps one."""

    patient: str
    day: int
    variable: str
    kept: float
    dropped: float


class Timelines:
    """`timelines["edss"]` is every patient's EDSS over time.

    Besides the events' own fields there are the markers `visit`, `relapse`, `mri`, `diagnosis` and
    `death`, the variables in `DERIVED`, and `<variable>_is_<value>`, which is 1 or 0.

    Of two values for one day the higher is kept. For a timeless fact, the event with the later
    date wins first. Neither rule depends on the order of arrival.
    """

    def __init__(self, facts_by_patient: Mapping[str, Sequence[bytes]]) -> None:
        self.patients = list(facts_by_patient)
        packed = [b"".join(facts) for facts in facts_by_patient.values()]
        facts = np.frombuffer(b"".join(packed), FACT)
        owners = np.arange(len(packed)).repeat([len(own) // FACT.itemsize for own in packed])
        moments = moments_of(owners, facts["day"])

        order = _by_variable_then_moment(facts["variable"].astype(np.int64), moments)
        variables, moments = facts["variable"][order], moments[order]
        values, origins = facts["value"][order], facts["origin"][order]

        outranked = np.zeros(len(order), np.bool_)
        outranked[:-1] = (variables[1:] == variables[:-1]) & (moments[1:] == moments[:-1])
        self._outranked = (variables[:0], moments[:0], values[:0])
        if outranked.any():
            tied = np.flatnonzero(outranked | np.roll(outranked, 1))
            ranked = tied[np.lexsort((values[tied], origins[tied], moments[tied], variables[tied]))]
            values[tied], origins[tied] = values[ranked], origins[ranked]
            self._outranked = (variables[outranked], moments[outranked], values[outranked])
            variables, moments, values, origins = (
                column[~outranked] for column in (variables, moments, values, origins)
            )

        starts = np.flatnonzero(np.diff(variables, prepend=-1)).tolist()
        self._spans = {
            int(variables[start]): slice(start, end)
            for start, end in zip(starts, [*starts[1:], None], strict=False)
        }
        self._moments, self._values, self._origins = moments, values, origins
        self._series: dict[str, Series] = {}

    @classmethod
    def from_events(cls, events: Iterable[Event]) -> Self:
        """The timelines of events whose versions, retractions and merges are already resolved."""
        facts: dict[str, list[bytes]] = {}
        for event in events:
            assert not isinstance(event, Merge | Retraction)
            facts.setdefault(event.patient, []).append(facts_of(event))
        return cls(facts)

    def __getitem__(self, variable: str) -> Series:
        if variable not in self._series:
            self._series[variable] = self._build(variable)
        return self._series[variable]

    @cached_property
    def landmarks(self) -> Ints:
        """Every day with a visit, a reported relapse or a scan, as sorted moments."""
        markers = [self.recorded(marker).moments for marker in ("visit", "relapse", "mri")]
        moments = np.sort(np.concatenate(markers))
        return moments.compress(np.diff(moments, prepend=-1) > 0)

    def locate(self, moments: Ints) -> list[tuple[str, int]]:
        """The patient and day number of each moment."""
        patients = [self.patients[position] for position in patients_of(moments).tolist()]
        return list(zip(patients, days_of(moments).tolist(), strict=True))

    def recorded(self, variable: str) -> Series:
        """A variable as the events give it, before anything is derived."""
        span = self._spans.get(code_of(variable))
        return EMPTY if span is None else Series(self._moments[span], self._values[span])

    def origins(self, variable: str) -> Ints:
        """For each recorded value, the moment of the event that carries it."""
        span = self._spans.get(code_of(variable), slice(0))
        return moments_of(patients_of(self._moments[span]), self._origins[span])

    def conflicts(self) -> list[Conflict]:
        variables, moments, dropped = self._outranked
        conflicts = []
        for code in set(variables.tolist()) & _SINGLE_VALUED.keys():
            variable, own = _SINGLE_VALUED[code], variables == code
            kept = self.recorded(variable).on(moments[own])
            conflicts += [
                Conflict(patient, day, variable, float(winner), float(loser))
                for (patient, day), winner, loser in zip(
                    self.locate(moments[own]), kept, dropped[own], strict=True
                )
                if winner != loser
            ]
        return sorted(conflicts)

    def _build(self, variable: str) -> Series:
        if variable in DERIVED:
            return DERIVED[variable](self)
        base, separator, level = variable.partition("_is_")
        if separator and code_of(variable) not in self._spans:
            series = self[base]
            return Series(series.moments, (series.values == value_of(base, level)).astype(float))
        if variable.startswith("relapse_"):
            detail = self.recorded(variable)
            if len(self["relapse"]) < len(self.recorded("relapse")):
                return once_per_relapse(detail, self.origins(variable), self["relapse"])
            return detail
        return self.recorded(variable)


def value_of(variable: str, level: str) -> float:
    """The number that stands for a code or a text on the timeline."""
    if variable == "treatment":
        return EFFICACY_CLASSES.index(level)
    measure = MEASURES.get(variable)
    if measure is None or measure.kind is Kind.TEXT:
        return code_of(level)
    return measure.levels.index(level) if measure.kind is Kind.CODE else float(level)


def _by_variable_then_moment(variables: Ints, moments: Ints) -> Ints:
    """The order that `np.lexsort((moments, variables))` gives, several times sooner."""
    by_moment = moments.argsort(kind="stable")  # nearly sorted already
    keys = (variables[by_moment] << 31) | np.arange(len(moments))
    keys.sort()
    return by_moment.take(keys & ((1 << 31) - 1))


def _clear_edss(timelines: Timelines) -> Series:
    edss = timelines["edss"]
    return edss.where(is_clear(edss.moments, timelines["relapse"]))


def _treatment(timelines: Timelines) -> Series:
    return treatment_in_force(
        timelines["treatment_start"],
        timelines["treatment_end"],
        timelines.origins("treatment_end"),
        moments_of(np.arange(len(timelines.patients)), TIMELESS),
    )


def _at_visits(timelines: Timelines, variable: str) -> Floats:
    return timelines[variable].on(timelines["visit"].moments)


def _test_result(timelines: Timelines, test: str, variable: str) -> tuple[Floats, Flags]:
    return _at_visits(timelines, variable), _at_visits(timelines, f"unable_{test}") == 1


def _visit_series(timelines: Timelines, values: Floats) -> Series:
    return Series(timelines["visit"].moments, values).where(~np.isnan(values))


def _msfc_arm(timelines: Timelines) -> Series:
    dominant_s, nondominant_s = (
        msfc.peg_test_s(*_test_result(timelines, test, f"{test}_s"))
        for test in ("nhpt_dominant", "nhpt_nondominant")
    )
    return _visit_series(timelines, msfc.arm_z(dominant_s, nondominant_s))


def _msfc_leg(timelines: Timelines) -> Series:
    return _visit_series(timelines, msfc.leg_z(*_test_result(timelines, "t25fw", "t25fw_s")))


def _msfc_cognition(timelines: Timelines) -> Series:
    return _visit_series(timelines, msfc.cognition_z(*_test_result(timelines, "pasat", "pasat")))


def _msfc(timelines: Timelines) -> Series:
    arm, leg, cognition = (
        _at_visits(timelines, f"msfc_{part}") for part in ("arm", "leg", "cognition")
    )
    return _visit_series(timelines, (arm + leg + cognition) / 3)


DERIVED: dict[str, Callable[[Timelines], Series]] = {
    "relapse": lambda timelines: counted_relapses(timelines.recorded("relapse")),
    "clear_edss": _clear_edss,
    "treatment": _treatment,
    "msfc_arm": _msfc_arm,
    "msfc_leg": _msfc_leg,
    "msfc_cognition": _msfc_cognition,
    "msfc": _msfc,
}

# The flags of a list add up across a day's events, so they never conflict.
_SINGLE_VALUED = {
    code_of(variable): variable
    for variable in (*MEASURES, "birth_date", "onset_date")
    if variable not in MEASURES or MEASURES[variable].kind is not Kind.CODES
}
