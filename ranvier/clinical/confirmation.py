"""The search for confirmed changes of EDSS, shared by labels, episodes and Lorscheider's rule.

A *run* is a stretch of consecutive scores that all lie a step above, or all a step below, the
reference. A change begins at the first score of a run whose confirming visit is in that run too.
"""

from typing import NamedTuple

import numpy as np

from ranvier.clinical.relapses import counted_relapses, is_clear
from ranvier.clinical.series import LAST_DAY, Flags, Floats, Ints, Series, patients_of
from ranvier.clinical.timelines import Timelines
from ranvier.schemas.compiled import compiled
from ranvier.schemas.rules import WorseningRule

EDSS_OF_DEATH = 10.0
HALF_STEPS_FROM = {"msbase": 6.0, "msprog": 5.5}

# What a confirmed change is. A worsening is relapse-associated, independent of relapses or neither.
IMPROVEMENT, RAW, PIRA, UNDEFINED = range(4)


class Scores(NamedTuple):
    """Every EDSS with its place among the relapses."""

    edss: Series
    relapses: Series
    clear: Flags

    @classmethod
    def under(cls, rule: WorseningRule, timelines: Timelines) -> "Scores":
        edss = timelines["edss"]
        relapses = counted_relapses(timelines.recorded("relapse"), rule.same_relapse_days)
        return cls(edss, relapses, is_clear(edss.moments, relapses, rule.relapse_shadow_days))

    @property
    def clear_edss(self) -> Series:
        return self.edss.where(self.clear)


class Changes(NamedTuple):
    """Confirmed changes. Each visit is a position in `Scores.edss`."""

    search: Ints  # which of the searches found it
    kind: Ints
    reference: Ints
    onset: Ints
    confirming: Ints
    held_through: Ints


def changes_after(
    rule: WorseningRule, scores: Scores, starts: Ints, *, first_only: bool
) -> Changes:
    """One search from each start, which must have a clear EDSS on or before it as its reference.

    With `first_only`, a search gives nothing but the first worsening that is the rule's outcome.
    """
    edss = scores.edss
    references = np.flatnonzero(scores.clear)[scores.clear_edss.count_until(starts) - 1]
    found = _search(
        _visits(rule, scores),
        _Settings(
            HALF_STEPS_FROM[rule.step],
            rule.milestone or 0,
            rule.sustained,
            rule.reference == "roving",
            rule.new_reference == "least_changed",
            rule.pira_only,
            first_only,
        ),
        references,
        edss.count_until(starts),
        edss.count_until(starts | LAST_DAY),
    )
    return Changes(*found.T)


def all_changes(rule: WorseningRule, scores: Scores, *, first_only: bool = False) -> Changes:
    """One search for each patient, from their first clear EDSS."""
    clear = scores.clear_edss.moments
    firsts = clear[np.diff(patients_of(clear), prepend=-1) > 0]
    return changes_after(rule, scores, firsts, first_only=first_only)


class _Visits(NamedTuple):
    edss: Floats
    clear: Flags
    confirming: Ints  # beyond the patient's scores where there is none
    too_late: Ints  # the first score that is too late to confirm
    follows_relapse: Flags
    relapse_free: Flags


class _Settings(NamedTuple):
    half_steps_from: float
    milestone: int
    sustained: bool
    roving: bool
    least_changed: bool
    pira_only: bool
    first_only: bool


def _visits(rule: WorseningRule, scores: Scores) -> _Visits:
    edss, relapses, clear = scores
    moments, none = edss.moments, len(edss)

    first_clear = scores.clear_edss.count_until(moments + rule.confirmation_days - 1)
    confirming = np.append(np.flatnonzero(clear), none)[first_clear]
    limit = rule.confirmation_limit_days
    too_late = edss.count_until(moments | LAST_DAY if limit is None else moments + limit)
    confirming[confirming >= too_late] = none
    dead = np.flatnonzero(edss.values == EDSS_OF_DEATH)
    confirming[dead] = dead

    follows_relapse = relapses.days_since(moments) <= rule.raw_days
    relapses_before = relapses.count_until(moments - rule.pira_before_days - 1)
    relapse_free = relapses.count_until(moments + rule.pira_after_days) == relapses_before
    return _Visits(edss.values, clear, confirming, too_late, follows_relapse, relapse_free)


@compiled
def _search(
    visits: _Visits, settings: _Settings, references: Ints, firsts: Ints, ends: Ints
) -> Ints:
    found = []
    for search in range(len(references)):
        reference, first, end = references[search], firsts[search], ends[search]
        while visits.edss[reference] < EDSS_OF_DEATH:
            onset, held_through = _next_change(visits, settings, reference, first, end)
            if onset == end:
                break
            kind = _kind(visits, reference, onset, held_through)
            is_outcome = kind == PIRA if settings.pira_only else kind != IMPROVEMENT
            if is_outcome or not settings.first_only:
                confirming = visits.confirming[onset]
                found.extend([search, kind, reference, onset, confirming, held_through])
            if is_outcome and settings.first_only:
                break
            # A worsening always moves the reference, or the same loss would be counted again,
            # and what a relapse left behind would come back as PIRA.
            if kind != IMPROVEMENT or settings.roving:
                reference = _new_reference(visits, settings, reference, onset)
                first = reference + 1
            else:
                first = held_through + 1
    return np.array(found, np.int64).reshape(-1, 6)


@compiled
def _next_change(
    visits: _Visits, settings: _Settings, reference: int, first: int, end: int
) -> tuple[int, int]:
    """The onset of the next confirmed change and the last score of its run, or `end` for none."""
    edss, level = visits.edss, visits.edss[reference]
    while first < end:
        direction = _direction(settings, level, edss[first])
        last = first
        while last + 1 < end and _direction(settings, level, edss[last + 1]) == direction:
            last += 1
        if direction != 0 and (last == end - 1 or not settings.sustained):
            for onset in range(first, last + 1):
                if visits.confirming[onset] <= last:
                    return onset, last
        first = last + 1
    return end, end


@compiled
def _direction(settings: _Settings, level: float, edss: float) -> int:
    """1 for a score that is worse than the reference by the rule, -1 for better, else 0."""
    step = 1.5 if level == 0 else 1.0 if level < settings.half_steps_from else 0.5
    worse = level < settings.milestone <= edss if settings.milestone else edss >= level + step
    return 1 if worse else -1 if edss <= level - step else 0


@compiled
def _kind(visits: _Visits, reference: int, onset: int, held_through: int) -> int:
    if visits.edss[onset] < visits.edss[reference]:
        return IMPROVEMENT
    if visits.follows_relapse[onset]:
        return RAW
    if visits.relapse_free[onset]:
        # If a relapse is near the confirming visit, a later one of the run may stand in for it.
        for visit in range(visits.confirming[onset], min(held_through + 1, visits.too_late[onset])):
            if visits.clear[visit] and visits.relapse_free[visit]:
                return PIRA
    return UNDEFINED


@compiled
def _new_reference(visits: _Visits, settings: _Settings, reference: int, onset: int) -> int:
    confirming: int = visits.confirming[onset]
    if not settings.least_changed:
        return confirming
    distances = np.abs(visits.edss[onset : confirming + 1] - visits.edss[reference])
    return onset + int(distances.argmin())
