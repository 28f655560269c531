import datetime as dt
from collections import Counter
from itertools import pairwise

import msgspec
import pytest

from ranvier.clinical.drugs import efficacy_of
from ranvier.schemas import dates
from ranvier.schemas.decoding import decode_event
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.events import MRI_FILES, Mri, Patient, Relapse, Treatment, Visit
from ranvier.simulation.cohort import CourseMix, Scenario, latent_disease, simulate
from ranvier.simulation.follow_up import cut_at


@pytest.fixture(scope="module")
def cohort():
    return list(simulate(600))


@pytest.fixture(scope="module")
def events(cohort):
    return [event for record in cohort for event in record]


def only(event_type, events):
    return [event for event in events if isinstance(event, event_type)]


def test_every_event_survives_json_unchanged(events):
    for event in events:
        encoded = msgspec.json.encode(event)
        assert msgspec.json.encode(decode_event(encoded)) == encoded


def test_events_are_marked_named_and_stamped_on_their_day(events):
    assert {(event.simulated, event.source) for event in events} == {(True, "simulator")}
    assert len({event.id for event in events} - {None}) == len(events)
    assert all(event.recorded_at.startswith(event.date) for event in events)


def test_a_record_is_one_patients_events_in_date_order(cohort):
    assert {event.patient for event in cohort[17]} == {"sim-000017"}
    for record in cohort:
        assert only(Patient, record) == record[:1]
        assert all(first.date <= second.date for first, second in pairwise(record))


@pytest.mark.parametrize("event_type", [Patient, Visit, Relapse, Mri, Treatment])
def test_every_field_but_the_files_is_sometimes_filled(events, event_type):
    own = only(event_type, events)
    fields = event_type.__struct_fields__
    never = {name for name in fields if all(getattr(event, name) is None for event in own)}
    assert never <= {"extra", "space", *MRI_FILES}


def test_a_larger_cohort_extends_a_smaller_one(cohort):
    assert list(simulate(20)) == cohort[:20]


def test_another_seed_gives_other_people_under_the_same_ids(cohort):
    other = next(simulate(1, seed=1))[0]
    assert other.patient == cohort[0][0].patient
    assert other.birth_date != cohort[0][0].birth_date


def test_the_cohort_does_not_depend_on_the_clock(cohort, monkeypatch):
    monkeypatch.setattr(dates.time, "time", lambda: 4e9)
    assert list(simulate(20)) == cohort[:20]


@pytest.mark.parametrize("day", [dt.date(2003, 1, 1).toordinal(), dates.today()])
def test_nothing_is_known_of_days_after_the_last(day):
    for record in simulate(150, until=dt.date.fromordinal(day)):
        assert cut_at(record, day) == record


@pytest.mark.parametrize("until", [dt.date(1990, 1, 1), dt.date(2999, 1, 1)])
def test_an_impossible_last_day_is_refused_at_the_call(until):
    with pytest.raises(RanvierError, match=f"cannot end on {until}"):
        simulate(1, until=until)


def test_about_half_of_patients_are_seen_in_the_last_year(cohort):
    assert 0.45 < sum(record[-1].date >= "2025" for record in cohort) / len(cohort) < 0.7


def test_some_die_of_ms_and_some_otherwise_and_nothing_follows(cohort):
    dead = [record for record in cohort if record[0].death_date]
    assert all(record[-1].date <= record[0].death_date for record in dead)
    of_ms = [record for record in cohort if any(v.edss == 10 for v in only(Visit, record))]
    assert all(record[0].death_date == record[-1].date for record in of_ms)
    assert 0 < len(of_ms) < len(dead) < 0.1 * len(cohort)


def test_the_recorded_course_only_moves_forward(cohort):
    moves = set()
    for record in cohort:
        courses = [visit.course for visit in only(Visit, record) if visit.course]
        moves |= {(before, after) for before, after in pairwise(courses) if before != after}
    assert moves - {("cis", "spms")} == {("cis", "rrms"), ("rrms", "spms")}


def test_some_with_cis_never_convert():
    scenario = Scenario(course_mix=CourseMix(cis=1), dropout_per_year=0)
    records = [only(Visit, record) for record in simulate(300, scenario=scenario)]
    long_followed = [visits for visits in records if visits[0].date < "2015"]
    converted = [any(visit.course == "rrms" for visit in visits) for visits in long_followed]
    assert 0.5 < sum(converted) / len(converted) < 0.8


def test_drugs_are_recognised_and_switches_escalate(cohort):
    switches = Counter()
    for record in cohort:
        courses = only(Treatment, record)
        assert all(efficacy_of(course.drug) for course in courses)
        for first, second in pairwise(courses):
            assert first.end_date <= second.date
            if first.end_date == second.date:
                switches[efficacy_of(first.drug), efficacy_of(second.drug)] += 1
    assert set(switches) == {(1, 2), (1, 3), (2, 3)}


@pytest.mark.parametrize("course", CourseMix._fields)
def test_the_course_mix_sets_the_course_at_the_first_visit(course):
    records = simulate(40, scenario=Scenario(course_mix=CourseMix(**{course: 1})))
    assert {only(Visit, record)[0].course for record in records} == {course}


def test_the_prefix_names_the_patients():
    assert next(simulate(1, scenario=Scenario(id_prefix="trial")))[0].patient == "trial-000000"


def test_shorter_intervals_give_more_visits_of_the_same_disease(cohort):
    quarterly = [e for r in simulate(100, scenario=Scenario(visit_interval_days=91)) for e in r]
    usual = [event for record in cohort[:100] for event in record]
    assert len(only(Visit, quarterly)) / len(only(Visit, usual)) == pytest.approx(2, rel=0.15)
    assert only(Relapse | Mri | Treatment, quarterly) == only(Relapse | Mri | Treatment, usual)


def test_dropping_out_only_cuts_a_record_short(cohort):
    uncut = list(simulate(100, scenario=Scenario(dropout_per_year=0)))
    assert sum(map(len, uncut)) > 1.2 * sum(map(len, cohort[:100]))
    for whole, record in zip(uncut, cohort, strict=False):
        assert only(Visit, whole)[: len(only(Visit, record))] == only(Visit, record)


def test_the_hazard_multiplier_scales_progression_after_the_first_visit():
    def steps(multiplier):
        scenario = Scenario(hazard_multiplier=multiplier, course_mix=CourseMix(ppms=1))
        diseases = [latent_disease(index, scenario=scenario) for index in range(300)]
        return sum(0 < s.day - d.traits.entry - 91 < 1000 for d in diseases for s in d.steps)

    assert steps(0) == 0
    assert steps(2) / steps(1) == pytest.approx(2, rel=0.2)


def test_the_latent_disease_is_the_one_behind_the_record(cohort):
    for index, record in enumerate(cohort[:50]):
        disease = latent_disease(index)
        assert dates.day_of(only(Visit, record)[0].date) == disease.traits.entry
        onsets = {dates.day_of(relapse.date) for relapse in only(Relapse, record)}
        assert onsets <= {attack.day for attack in disease.attacks}


@pytest.mark.parametrize(
    "setting",
    [
        {"visit_interval_days": 0},
        {"dropout_per_year": -0.1},
        {"hazard_multiplier": float("nan")},
        {"course_mix": CourseMix()},
        {"course_mix": CourseMix(cis=-1, rrms=2)},
    ],
)
def test_a_senseless_scenario_is_refused_by_name(setting):
    with pytest.raises(RanvierError, match=next(iter(setting))):
        Scenario(**setting)
