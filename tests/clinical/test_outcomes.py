"""Worked examples of each definition. Days count from the first landmark, day 0."""

import numpy as np
import pytest

from ranvier.clinical.outcomes import REASONS, label, why_no_risk
from ranvier.clinical.timelines import Timelines
from ranvier.schemas.dates import date_of, day_of
from ranvier.schemas.events import Mri, Patient, Relapse, Visit
from ranvier.schemas.rules import DEFAULT_RULES, ActivityRule, SpmsRule, WorseningRule

DAY_0 = day_of("2005-01-01")
WORSENING, SPMS, ACTIVITY = WorseningRule(), SpmsRule(), ActivityRule()
LORSCHEIDER = SpmsRule(definition="lorscheider")
NO_REFERENCE = "no recent EDSS clear of a relapse"


def on(day, event_type=Visit, **fields):
    return event_type(patient="p", date=date_of(DAY_0 + day), **fields)


def scores(edss_by_day):
    return [on(day, edss=edss) for day, edss in edss_by_day.items()]


def death(day):
    return on(0, Patient, death_date=date_of(DAY_0 + day))


def outcome(rule, events, day=0):
    """The label from that day as (what happened, days), or else the reason there is none."""
    timelines, landmark = Timelines.from_events(events), np.array([DAY_0 + day])
    labels = label(rule, timelines, landmark)
    if not labels.labelled[0]:
        return REASONS[why_no_risk(rule, timelines, landmark)[0]]
    return "event" if labels.event[0] else "died" if labels.died[0] else "censored", labels.days[0]


@pytest.mark.parametrize(
    ("step", "reference", "lowest_worse"),
    [
        ("msbase", 0, 1.5),
        ("msbase", 1, 2),
        ("msbase", 5.5, 6.5),
        ("msbase", 6, 6.5),
        ("msprog", 5, 6),
        ("msprog", 5.5, 6),
    ],
)
def test_the_step_depends_on_the_reference(step, reference, lowest_worse):
    history = scores({0: reference, 100: lowest_worse - 0.5, 200: lowest_worse, 400: lowest_worse})
    assert outcome(WorseningRule(step=step), history) == ("event", 200)


@pytest.mark.parametrize(("gap", "expected"), [(167, ("censored", 99)), (168, ("event", 100))])
def test_confirmation_takes_168_days(gap, expected):
    assert outcome(WORSENING, scores({0: 2, 100: 3, 100 + gap: 3})) == expected


@pytest.mark.parametrize(("gap", "expected"), [(200, ("event", 100)), (201, ("censored", 133))])
def test_a_visit_past_the_limit_cannot_confirm(gap, expected):
    rule = WorseningRule(confirmation_limit_days=200)
    assert outcome(rule, scores({0: 2, 100: 3, 100 + gap: 3})) == expected


@pytest.mark.parametrize(("gap", "expected"), [(29, ("censored", 0)), (30, ("event", 100))])
def test_a_score_confirms_from_30_days_after_a_relapse(gap, expected):
    history = [*scores({0: 2, 100: 3, 400: 3}), on(400 - gap, Relapse)]
    assert outcome(WORSENING, history) == expected


@pytest.mark.parametrize(("age", "expected"), [(365, ("event", 35)), (366, NO_REFERENCE)])
def test_the_reference_is_at_most_365_days_old(age, expected):
    assert outcome(WORSENING, scores({0: 2, 400: 3, 600: 3}), day=age) == expected


def test_a_dip_before_confirmation_undoes_the_onset_even_during_a_relapse():
    history = [*scores({0: 2, 100: 3, 200: 2.5, 300: 3, 500: 3}), on(195, Relapse)]
    assert outcome(WORSENING, history) == ("event", 300)


@pytest.mark.parametrize(("day_of_ten", "onset"), [(267, 267), (268, 100)])
def test_edss_10_is_an_onset_and_confirms_only_as_any_score_would(day_of_ten, onset):
    history = [*scores({0: 8, 100: 9, day_of_ten: 10}), death(day_of_ten)]
    assert outcome(WORSENING, history) == ("event", onset)


@pytest.mark.parametrize(("gap", "expected"), [(730, ("died", 1030)), (731, ("censored", 132))])
def test_death_competes_unless_the_patient_was_lost_two_years_before(gap, expected):
    assert outcome(WORSENING, [*scores({0: 2, 300: 2}), death(300 + gap)]) == expected


@pytest.mark.parametrize("rule", DEFAULT_RULES.values(), ids=DEFAULT_RULES)
@pytest.mark.parametrize("end", [death(50), on(50, edss=10)], ids=["death date", "EDSS 10"])
def test_no_outcome_has_a_risk_from_the_day_of_death(rule, end):
    history = [on(0, edss=8, course="rrms"), end]
    assert outcome(rule, history, day=49) in [("died", 1), ("event", 1)]
    assert outcome(rule, history, day=50) == "the patient has died"


def test_a_roving_reference_follows_a_confirmed_improvement():
    history = scores({0: 4, 100: 2, 300: 2, 500: 3, 700: 3})
    assert outcome(WORSENING, history) == ("censored", 532)
    assert outcome(WorseningRule(reference="roving"), history) == ("event", 500)


def test_a_sustained_worsening_holds_through_the_last_score():
    history = scores({0: 2, 100: 3, 300: 3, 400: 2, 500: 3, 700: 3})
    assert outcome(WorseningRule(sustained=True), history) == ("event", 500)


def test_what_a_relapse_leaves_behind_is_not_pira():
    history = [*scores({0: 2, 100: 3, 300: 3, 500: 3, 700: 4, 900: 4}), on(90, Relapse)]
    assert outcome(WORSENING, history) == ("event", 100)
    assert outcome(WorseningRule(pira_only=True), history) == ("event", 700)


@pytest.mark.parametrize(
    ("relapse_day", "is_pira"),
    [(109, True), (110, False), (230, False), (231, True), (410, False), (530, False), (531, True)],
)
def test_pira_has_no_relapse_around_its_onset_or_confirmation(relapse_day, is_pira):
    history = [*scores({0: 2, 200: 3, 500: 3}), on(relapse_day, Relapse)]
    expected = ("event", 200) if is_pira else ("censored", 332)
    assert outcome(WorseningRule(pira_only=True), history) == expected


def test_a_milestone_is_reached_from_below_whatever_the_step():
    rule, history = WorseningRule(milestone=6), scores({0: 3, 100: 5.5, 300: 6, 500: 6})
    assert outcome(rule, history) == ("event", 300)
    assert outcome(rule, history, day=100) == ("event", 200)
    assert outcome(rule, history, day=300) == "the EDSS is already at or above the milestone"


def test_spms_is_predicted_only_while_the_course_has_been_relapsing():
    courses = {0: None, 100: "cis", 200: "rrms", 300: "spms", 400: "rrms"}
    history = [on(day, course=course) for day, course in courses.items()]
    assert [outcome(SPMS, history, day) for day in courses] == [
        "no disease course is recorded",
        ("event", 200),
        ("event", 100),
        "the course is already progressive",
        "the course is already progressive",
    ]


def progressing(reference=None, onset=None, confirming=None):
    """A course that meets Lorscheider's rule on day 200, led by the cerebellar system."""
    before = {"edss": 3, "fs_pyramidal": 2, "fs_cerebellar": 1, "course": "rrms"}
    after = {"edss": 4, "fs_pyramidal": 2, "fs_cerebellar": 3}
    return [
        on(0, **before | (reference or {})),
        on(200, **after | (onset or {})),
        on(290, **after | (confirming or {})),
    ]


def test_lorscheiders_onset_has_a_risk_but_no_label_until_it_is_confirmed():
    assert outcome(LORSCHEIDER, progressing(), day=199) == ("event", 1)
    assert outcome(LORSCHEIDER, progressing(), day=200) is None
    assert outcome(LORSCHEIDER, progressing(), day=289) is None
    assert "already meets" in outcome(LORSCHEIDER, progressing(), day=290)


@pytest.mark.parametrize(
    "history",
    [
        pytest.param([*progressing(), on(20, Relapse)], id="a relapse"),
        pytest.param(progressing(reference={"edss": 3.5}), id="less than a step"),
        pytest.param(progressing(reference={"edss": 6}), id="an improvement"),
        pytest.param(progressing({"edss": 2}, onset={"edss": 3.5}), id="EDSS below 4"),
        pytest.param(progressing({"edss": 2}, confirming={"edss": 3.5}), id="confirmed below 4"),
        pytest.param(progressing(onset={"fs_pyramidal": 1}), id="pyramidal below 2"),
        pytest.param(progressing(confirming={"fs_cerebellar": None}), id="leader not scored"),
        pytest.param(
            progressing(
                onset={"fs_pyramidal": 3}, confirming={"fs_pyramidal": 3, "fs_cerebellar": 1}
            ),
            id="only a lesser system holds",
        ),
    ],
)
def test_lorscheiders_rule_needs_every_criterion(history):
    assert outcome(LORSCHEIDER, history) == ("censored", 200)


@pytest.mark.parametrize(
    ("course", "onset"), [([5, 3, 3, 4, 4], 300), ([2, 3, 4, 4], 200)], ids=["fall", "rise"]
)
def test_lorscheiders_reference_follows_an_earlier_confirmed_change(course, onset):
    history = [
        on(100 * i, edss=edss, fs_pyramidal=edss - 1, course="rrms")
        for i, edss in enumerate(course)
    ]
    assert outcome(LORSCHEIDER, history) == ("event", onset)


def test_lorscheiders_rule_needs_a_pyramidal_score():
    history = progressing(reference={"fs_pyramidal": None})
    assert outcome(LORSCHEIDER, history) == "no visit has both an EDSS and a pyramidal score"


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (on(29, Relapse), ("censored", 0)),
        (on(30, Relapse), ("event", 30)),
        (on(90, Mri, new_lesions=1), ("event", 90)),
        (on(90, Mri, enhancing_lesions=2), ("event", 90)),
        (on(90, Mri, new_lesions=0, enhancing_lesions=0), ("censored", 90)),
        (on(90, course="rrms"), ("event", 90)),
        (on(90, course="cis"), ("censored", 90)),
    ],
)
def test_activity_is_a_new_relapse_lesion_or_conversion_after_the_landmark(later, expected):
    history = [on(0, course="cis"), on(0, Relapse), on(0, Mri, new_lesions=3), later]
    assert outcome(ACTIVITY, history) == expected


@pytest.mark.parametrize("rule", [*DEFAULT_RULES.values(), LORSCHEIDER])
def test_an_empty_cohort_has_no_labels(rule):
    timelines = Timelines.from_events([])
    assert label(rule, timelines, timelines.landmarks).days.shape == (0,)
