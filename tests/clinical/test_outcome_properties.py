"""Labels against plain loops over one patient's days, and reasons against a shortened history."""

import random
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pytest

from ranvier.clinical.outcomes import REASONS, label, why_no_risk
from ranvier.clinical.series import days_of, moments_of
from ranvier.clinical.timelines import Timelines
from ranvier.schemas.dates import date_of, day_of
from ranvier.schemas.events import EDSS_SCALE, Mri, Patient, Relapse, Visit
from ranvier.schemas.rules import DEFAULT_RULES, SpmsRule, WorseningRule

# Gaps that land on both sides of every boundary, alone and added together.
GAPS = (1, 29, 30, 83, 84, 90, 138, 167, 168, 197, 365, 366)


@dataclass
class History:
    visits: dict = field(default_factory=dict)
    scans: dict = field(default_factory=dict)
    relapses: list = field(default_factory=list)
    death: int | None = None

    def events(self, patient):
        for day, fields in self.visits.items():
            yield Visit(patient=patient, date=date_of(day), **fields)
        for day, fields in self.scans.items():
            yield Mri(patient=patient, date=date_of(day), **fields)
        for day in self.relapses:
            yield Relapse(patient=patient, date=date_of(day))
        if self.death:
            yield Patient(patient=patient, date="1990-01-01", death_date=date_of(self.death))

    def until(self, last):
        return History(
            {day: fields for day, fields in self.visits.items() if day <= last},
            {day: fields for day, fields in self.scans.items() if day <= last},
            [day for day in self.relapses if day <= last],
            self.death if self.death and self.death <= last else None,
        )

    def values(self, name):
        return {day: v[name] for day, v in self.visits.items() if v[name] is not None}


def random_history(rng):
    history, day, level = History(), day_of("1995-01-01"), rng.randrange(19)
    course = rng.choice(["cis", "cis", "rrms", "rrms", "ppms"])
    for _ in range(rng.randrange(1, 20)):
        day += rng.choice(GAPS)
        if rng.random() < 0.25:
            history.relapses.append(day)
        if rng.random() < 0.2:
            lesions = rng.choice(["new_lesions", "enhancing_lesions"])
            history.scans[day] = {lesions: rng.choice([0, 0, 1])}
        if rng.random() < 0.8:
            level = min(max(level + rng.choice([-2, -1, 0, 0, 1, 1, 2]), 0), 19)
            course = rng.choice([course] * 15 + ["cis", "rrms", "spms"])
            history.visits[day] = {
                "edss": EDSS_SCALE[level] if rng.random() < 0.9 else None,
                "course": course if rng.random() < 0.6 else None,
                "fs_pyramidal": level // 3 if rng.random() < 0.9 else None,
            }
            if history.visits[day]["edss"] == 10:
                break
    if rng.random() < 0.3:
        history.death = day + rng.choice([0, 1, 365, 730, 731])
    return history


@pytest.fixture(scope="module")
def cohort():
    rng = random.Random(0)
    return {f"p{number}": random_history(rng) for number in range(1000)}


def timelines_of(cohort):
    return Timelines.from_events(e for name, past in cohort.items() for e in past.events(name))


def counted_relapses(history):
    counted = []
    for onset in history.relapses:
        if not counted or onset - counted[-1] >= 30:
            counted.append(onset)
    return counted


def death_day(history):
    tens = [day for day, edss in history.values("edss").items() if edss == 10]
    return min([*tens, history.death or float("inf")])


def ending(history, landmark, onsets, assessments, blind_days=0):
    if later := [day for day in onsets if day > landmark]:
        return "event", min(later) - landmark
    if assessments and death_day(history) - max(assessments) <= 2 * 365.25:
        return "died", death_day(history) - landmark
    return "censored", max([0] + [day - blind_days - landmark for day in assessments])


def plain_worsening(history, landmark):
    edss, relapses = history.values("edss"), counted_relapses(history)
    clear = [day for day in edss if not any(0 <= day - onset <= 29 for onset in relapses)]
    recent = [day for day in clear if 0 <= landmark - day <= 365]
    if not recent:
        return None
    reference = edss[max(recent)]
    step = 1.5 if reference == 0 else 1.0 if reference <= 5.5 else 0.5
    onsets = []
    for visit in edss:
        confirming = min((day for day in clear if day >= visit + 168), default=None)
        if edss[visit] == 10 or (
            confirming
            and all(edss[day] >= reference + step for day in edss if visit <= day <= confirming)
        ):
            onsets.append(visit)
    return ending(history, landmark, onsets, clear, blind_days=168)


def plain_spms(history, landmark):
    courses = history.values("course")
    so_far = {course for day, course in courses.items() if day <= landmark}
    if not so_far or not so_far <= {"cis", "rrms"}:
        return None
    onsets = [day for day, course in courses.items() if course == "spms"]
    return ending(history, landmark, onsets, list(history.visits))


def plain_activity(history, landmark):
    courses = history.values("course")
    onsets = counted_relapses(history)
    onsets += [day for day, lesions in history.scans.items() if any(lesions.values())]
    for day, course in courses.items():
        if course != "cis" and {courses[d] for d in courses if d < day} == {"cis"}:
            onsets.append(day)
    return ending(history, landmark, onsets, [*history.visits, *history.scans])


@pytest.mark.parametrize(
    ("outcome", "plain"),
    [("worsening", plain_worsening), ("spms", plain_spms), ("activity", plain_activity)],
)
def test_labels_equal_a_plain_reading_of_the_definition(cohort, outcome, plain):
    timelines = timelines_of(cohort)
    labels = label(DEFAULT_RULES[outcome], timelines, timelines.landmarks)
    seen = Counter()
    for i, (patient, day) in enumerate(timelines.locate(timelines.landmarks)):
        history = cohort[patient]
        expected = plain(history, day) if day < death_day(history) else None
        happened = "event" if labels.event[i] else "died" if labels.died[i] else "censored"
        found = (happened, labels.days[i]) if labels.labelled[i] else None
        assert found == expected, (history, day)
        seen[expected and expected[0]] += 1
    assert min(seen[kind] for kind in ("event", "died", "censored", None)) >= 20
    assert not (labels.event & labels.died).any()


def test_cutting_off_the_future_changes_no_reason(cohort):
    whole = timelines_of(dict(list(cohort.items())[:300]))
    landmarks = whole.locate(whole.landmarks)
    # Each landmark becomes a patient of its own, whose history ends on that day.
    cut = timelines_of({f"{name}/{day}": cohort[name].until(day) for name, day in landmarks})
    last_days = moments_of(np.arange(len(landmarks)), days_of(whole.landmarks))
    seen = set()
    options = (WorseningRule(milestone=6), SpmsRule(definition="lorscheider"))
    for rule in (*DEFAULT_RULES.values(), *options):
        reasons = why_no_risk(rule, whole, whole.landmarks).tolist()
        assert why_no_risk(rule, cut, last_days).tolist() == reasons, rule
        seen.update(reasons)
    assert seen == set(range(len(REASONS)))
