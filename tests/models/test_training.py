import datetime as dt
from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import pytest

from ranvier.clinical.features import compute_features
from ranvier.clinical.outcomes import label
from ranvier.clinical.series import patients_of
from ranvier.clinical.timelines import Timelines
from ranvier.models.cohort import Cohort, gather
from ranvier.models.metrics import Horizon
from ranvier.models.recipes import DEFAULT_RECIPE, EDSS_HISTORY, Outcome, Recipe
from ranvier.models.survival import Survival
from ranvier.models.training import train
from ranvier.schemas.dates import day_of
from ranvier.schemas.decoding import event_from_fields
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.events import Relapse, Visit
from ranvier.schemas.rules import DEFAULT_RULES, WorseningRule
from ranvier.simulation.cohort import simulate
from ranvier.simulation.follow_up import cut_at

TWO_YEAR_WORSENING = msgspec.structs.replace(
    DEFAULT_RECIPE, outcomes={"worsening": Outcome(WorseningRule(), [2])}
)
CLINIC_COLUMNS = {
    "ID": "patient", "dateEDSS": "date", "EDSS": "edss", "FSpyr": "fs_pyramidal",
    "FScrbl": "fs_cerebellar", "FSbstem": "fs_brainstem", "FSsens": "fs_sensory",
    "FSsph": "fs_bowel_bladder", "FSvis": "fs_visual", "FScereb": "fs_cerebral",
    "FSamb": "ambulation_index",
}  # fmt: skip


def timelines_of(records):
    return Timelines.from_events(event for record in records for event in record)


def clinic_events(path):
    for row in pd.read_csv(path).to_dict("records"):
        fields = {field: row[name] for name, field in CLINIC_COLUMNS.items() if pd.notna(row[name])}
        yield event_from_fields({"type": "visit", **fields})
        if pd.notna(row["daysPostRelapse"]):
            onset = dt.date.fromisoformat(row["dateEDSS"]) - dt.timedelta(
                abs(row["daysPostRelapse"])
            )
            yield Relapse(patient=row["ID"], date=onset.isoformat())


def test_forty_real_patients_give_sensible_worsening_risks_and_no_spms(public_data, provenance):
    timelines = Timelines.from_events(clinic_events(public_data / "clinical/msoutcomes_visits.csv"))
    model = train(DEFAULT_RECIPE, gather(DEFAULT_RECIPE, [timelines]), provenance)

    assert "spms" not in model.outcomes
    assert any(sentence.startswith("spms at 2 years is left out") for sentence in model.left_out)
    assert model.outcomes["worsening"].learner == "small penalised"
    assert "age_years" not in model.features
    risks = model.predict(compute_features(timelines, timelines.landmarks, model.features))
    two_years = risks[:, model.columns.index(("worsening", 2))]
    assert two_years.mean() == pytest.approx(0.195, abs=0.03)
    assert 0.02 < two_years.min() < 0.13
    assert 0.27 < two_years.max() < 0.7


@pytest.fixture(scope="module")
def whole_and_short():
    """One cohort, and the same with follow-up cut at one to four years after the first visit."""

    def cut(record, years):
        first_visit = next(event for event in record if isinstance(event, Visit))
        return cut_at(record, day_of(first_visit.date) + int(years * 365.25))

    records = [each for each in simulate(5000) if any(isinstance(e, Visit) for e in each)]
    years = np.random.default_rng(0).uniform(1, 4, len(records))
    return timelines_of(records), timelines_of(map(cut, records, years))


@pytest.mark.parametrize(("name", "tolerance"), [("worsening", 0.1), ("activity", 0.05)])
def test_short_follow_up_gives_the_uncut_cohorts_risk(whole_and_short, provenance, name, tolerance):
    whole, short = whole_and_short
    rule, core = DEFAULT_RULES[name], DEFAULT_RECIPE.core_features
    recipe = Recipe("core", core, core, {name: Outcome(rule, [2])})
    model = train(recipe, gather(recipe, [short]), provenance)

    at = short.landmarks[label(rule, short, short.landmarks).labelled]
    seen = label(rule, whole, at)
    uncut = Horizon(Survival(patients_of(at), seen.days / 365.25, seen.event, seen.died), 2)
    risks = model.predict(compute_features(short, at, model.features))
    assert risks.mean() == pytest.approx(uncut.observed_risk, rel=tolerance)


def test_the_model_beats_the_base_rate_on_simulated_patients(model):
    for name in ("worsening", "activity"):
        two_years = model.outcomes[name].evaluation.horizons[1]
        assert two_years.model.auc.low > two_years.base_rate.auc.value == 0.5
        assert two_years.model.brier.value < two_years.base_rate.brier.value


def test_shuffled_outcomes_give_chance_auc(cohort, provenance):
    """Whole patients' outcomes move together, so a fold that split a patient would score well."""
    real = cohort.follow_up["worsening"]
    aucs = []
    for seed in range(8):
        shuffled = np.random.default_rng(seed).permutation(real.first_rows)[real.owners]
        follow_up = Survival(
            real.patients, real.years[shuffled], real.event[shuffled], real.died[shuffled]
        )
        noise = replace(cohort, follow_up={"worsening": follow_up})
        evaluation = train(TWO_YEAR_WORSENING, noise, provenance).outcomes["worsening"].evaluation
        aucs.append(evaluation.horizons[0].model.auc.value)
    assert 0.43 < np.mean(aucs) < 0.57


def test_the_same_data_give_the_same_version_and_report_every_step(cohort, provenance, model):
    steps = []
    again = train(DEFAULT_RECIPE, cohort, provenance, lambda *step: steps.append(step))
    assert again.version == model.version
    assert steps == [(done, len(steps) - 1) for done in range(len(steps))]


def tiny_cohort(with_event, followed_beyond):
    """Three landmarks each. Events come at 6 months, and the rest are lost at 18."""
    event = np.arange(with_event + followed_beyond).repeat(3) < with_event
    patients = np.arange(len(event)) // 3
    follow_up = Survival(patients, np.where(event, 0.5, 1.5), event, np.zeros_like(event))
    X = np.full((len(event), len(EDSS_HISTORY)), np.nan)
    return Cohort(EDSS_HISTORY, X, {"worsening": follow_up}, len(X), None)


TINY = Recipe("tiny", ["edss"], ["edss"], {"worsening": Outcome(WorseningRule(), [1, 2])})


def test_a_horizon_that_too_few_reach_is_left_out_with_its_counts(provenance):
    model = train(TINY, tiny_cohort(10, 10), provenance)
    assert model.columns == [("worsening", 1)]
    assert model.left_out == [
        "worsening at 2 years is left out: it needs 10 patients with the event and 10 followed "
        "beyond it, and has 10 and 0."
    ]


def test_with_no_feature_recorded_everyone_gets_the_base_rate(provenance):
    model = train(TINY, tiny_cohort(10, 30), provenance)
    assert model.features == []
    assert model.predict(np.empty((2, 0))).ravel() == pytest.approx([0.25, 0.25], abs=0.03)


def test_events_are_counted_by_patient_and_too_few_are_an_error(provenance):
    with pytest.raises(RanvierError, match=r"worsening at 1 year is left out.* has 9 and 30\."):
        train(TINY, tiny_cohort(9, 30), provenance)
