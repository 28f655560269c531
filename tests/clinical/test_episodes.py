"""Episodes against the results of the R packages msprog and MSoutcomes."""

import pandas as pd
import pytest
from msgspec.structs import replace

from ranvier.clinical.episodes import Episode, episodes
from ranvier.clinical.timelines import Timelines
from ranvier.schemas.dates import date_of, day_of
from ranvier.schemas.events import Relapse, Visit
from ranvier.schemas.rules import WorseningRule

# 84 days, from 7 early to 730.5 late.
MSPROG = WorseningRule(
    step="msprog", confirmation_days=77, confirmation_limit_days=814, same_relapse_days=0
)
# Three months of 30.25 days, and more than 30 days after a relapse.
MSOUTCOMES = WorseningRule(
    confirmation_days=91, relapse_shadow_days=31, same_relapse_days=0, new_reference="least_changed"
)


def test_a_course_is_told_as_episodes_each_measured_from_the_last():
    scores = [2.0, 3.5, 3.0, 3.0, 4.0, 4.5, 3.0, 3.0]
    visits = [Visit(patient="p", date=f"{2010 + i}-03-01", edss=s) for i, s in enumerate(scores)]
    timelines = Timelines.from_events([*visits, Relapse(patient="p", date="2011-02-20")])
    assert episodes(WorseningRule(), timelines) == [
        Episode(
            "p", "2011-03-01", "worsening", "RAW", 3.5, "2010-03-01", 2, "2012-03-01", 2192, True
        ),
        Episode(
            "p", "2014-03-01", "worsening", "PIRA", 4, "2012-03-01", 3, "2015-03-01", 365, False
        ),
        Episode(
            "p", "2016-03-01", "improvement", None, 3, "2015-03-01", 4.5, "2017-03-01", 365, True
        ),
    ]


def test_an_improvement_on_a_fixed_reference_is_listed_once():
    scores = [4.0, 2.0, 2.0, 2.0, 2.0, 2.0]
    visits = [Visit(patient="p", date=f"{2010 + i}-03-01", edss=s) for i, s in enumerate(scores)]
    found = episodes(WorseningRule(), Timelines.from_events(visits))
    assert [(episode.date, episode.change) for episode in found] == [("2011-03-01", "improvement")]


@pytest.fixture(scope="module")
def random_cohort(public_data):
    visits, relapses = (
        pd.read_csv(public_data / f"oracles/random_{name}.csv", dtype={"id": str}).itertuples()
        for name in ("visits", "relapses")
    )
    return Timelines.from_events(
        [Visit(patient=row.id, date=row.date, edss=row.edss) for row in visits]
        + [Relapse(patient=row.id, date=row.date) for row in relapses]
    )


@pytest.mark.parametrize(
    ("results", "reference", "first_only", "count"),
    [("first_worsening", "fixed", True, 1162), ("roving_raw_pira", "roving", False, 3028)],
)
def test_episodes_equal_msprogs(public_data, random_cohort, results, reference, first_only, count):
    theirs = pd.read_csv(public_data / f"oracles/msprog_{results}.csv", dtype={"id": str})
    theirs = theirs.query("nevent > 0").drop(columns=["nevent", "total_fu"]).fillna("")
    found = episodes(replace(MSPROG, reference=reference), random_cohort, first_only=first_only)
    ours = pd.DataFrame(
        {
            "id": episode.patient,
            "event_type": {"worsening": "CDW", "improvement": "CDI"}[episode.change],
            "CDW_type": episode.relapse_link or "",
            "bl2event": day_of(episode.date) - day_of(episode.reference_date),
            "time2event": day_of(episode.date) - day_of("2005-01-01"),  # everyone's first visit
            "sust_days": episode.held_days,
            "sust_last": episode.sustained,
        }
        for episode in found
    )
    assert len(theirs) == count
    assert ours[theirs.columns].to_numpy().tolist() == theirs.to_numpy().tolist()


@pytest.fixture(scope="module")
def clinic_visits(public_data):
    visits = pd.read_csv(public_data / "clinical/msoutcomes_visits.csv")
    return visits.assign(day=visits.dateEDSS.map(day_of), since=visits.daysPostRelapse.abs())


@pytest.fixture(scope="module")
def clinic_cohort(clinic_visits):
    scored, relapsed = (clinic_visits.dropna(subset=c).itertuples() for c in ("EDSS", "since"))
    return Timelines.from_events(
        [Visit(patient=row.ID, date=row.dateEDSS, edss=row.EDSS) for row in scored]
        + [Relapse(patient=row.ID, date=date_of(row.day - int(row.since))) for row in relapsed]
    )


@pytest.mark.parametrize(
    ("results", "sustained", "count", "shortened"),
    [("sustained", True, 40, 0), ("not_sustained", False, 49, 5)],
)
def test_worsenings_equal_msoutcomes_whose_durations_stop_at_the_last_clear_score(
    public_data, clinic_visits, clinic_cohort, results, sustained, count, shortened
):
    theirs = pd.read_csv(public_data / f"oracles/msoutcomes_{results}.csv")
    found = episodes(replace(MSOUTCOMES, sustained=sustained), clinic_cohort)
    ours = [episode for episode in found if episode.change == "worsening"]
    assert len(theirs) == count
    assert [(e.patient, e.reference_edss, e.reference_date, e.edss, e.date) for e in ours] == list(
        theirs[["ID", "bEDSS", "base.date", "EDSS", "dateEDSS"]].itertuples(index=False)
    )

    clear = clinic_visits[clinic_visits.EDSS.notna() & ~(clinic_visits.since <= 30)]
    for episode, their_days in zip(ours, theirs["sust.prog"], strict=True):
        since_onset = clear.day[episode.patient == clear.ID] - day_of(episode.date)
        assert since_onset[since_onset <= episode.held_days].max() == their_days
    assert (theirs["sust.prog"] != [episode.held_days for episode in ours]).sum() == shortened
