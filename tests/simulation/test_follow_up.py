import datetime as dt

import numpy as np
import pytest

from ranvier.clinical.facts import FACT, facts_of
from ranvier.schemas.dates import day_of
from ranvier.schemas.events import Patient, Relapse, Retraction, Treatment, Visit
from ranvier.simulation.cohort import simulate
from ranvier.simulation.follow_up import cut_at

START = {"patient": "p1", "date": "2020-01-01"}


def test_an_event_appears_on_its_own_day():
    visit = Visit(**START, edss=2.0)
    assert cut_at([visit], day_of("2019-12-31")) == []
    assert cut_at([visit], day_of("2020-01-01")) == [visit]


@pytest.mark.parametrize(
    ("event_type", "known", "later"),
    [
        (Treatment, {"drug": "fingolimod"}, {"end_date": "2020-06-29"}),
        (Patient, {"sex": "male"}, {"diagnosis_date": "2020-06-29"}),
        (Patient, {"diagnosis_date": "2020-02-01"}, {"death_date": "2020-06-29"}),
        (Relapse, {"severity": "mild"}, {"recovery": "full", "recovery_date": "2020-06-29"}),
        (Relapse, {"severity": "mild"}, {"recovery": "full"}),  # 29 June is 180 days on
    ],
)
def test_a_later_fact_appears_on_its_own_day(event_type, known, later):
    event = event_type(**START, **known, **later)
    assert cut_at([event], day_of("2020-06-28")) == [event_type(**START, **known)]
    assert cut_at([event], day_of("2020-06-29")) == [event_type(**START, **known, **later)]


def test_a_recovery_judged_early_is_known_early():
    relapse = Relapse(**START, recovery="full", recovery_date="2020-02-01")
    assert cut_at([relapse], day_of("2020-02-01")) == [relapse]


def test_an_undated_retraction_stays():
    assert cut_at([Retraction(target="v1")], day_of("2020-01-01")) == [Retraction(target="v1")]


def test_a_cut_record_holds_exactly_the_facts_up_to_that_day():
    def facts(events):
        return np.frombuffer(b"".join(map(facts_of, events)), FACT)

    day = dt.date(2018, 6, 1).toordinal()
    registered = [record for record in simulate(150) if day_of(record[0].date) <= day]
    assert len(registered) > 50
    for record in registered:
        whole = facts(record)
        assert facts(cut_at(record, day)).tolist() == whole[whole["day"] <= day].tolist()
