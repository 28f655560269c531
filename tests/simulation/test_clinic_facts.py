"""The default cohort against what two clinic cohorts show (docs/simulator.md)."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from ranvier.clinical.features import compute_features
from ranvier.clinical.outcomes import label
from ranvier.clinical.series import days_of, patients_of
from ranvier.clinical.timelines import Timelines
from ranvier.schemas.rules import DEFAULT_RULES
from ranvier.simulation.cohort import latent_disease, simulate

PATIENTS = 5000
SEED = 1
TWO_YEARS = 730.5


@pytest.fixture(scope="module")
def timelines():
    return Timelines.from_events(event for events in simulate(PATIENTS, SEED) for event in events)


def table(timelines, variable):
    series = timelines[variable]
    rows = pd.DataFrame({"patient": patients_of(series.moments), "day": days_of(series.moments)})
    rows["value"] = series.values
    rows["previous"] = rows.groupby("patient").value.shift()
    rows["change"] = rows.value - rows.previous
    return rows


@pytest.fixture(scope="module")
def edss(timelines):
    return table(timelines, "edss")


@pytest.fixture(scope="module")
def followed_visits(timelines):
    labels = label(DEFAULT_RULES["worsening"], timelines, timelines.landmarks)
    rows = pd.DataFrame({"moment": timelines.landmarks, "event": labels.event, "days": labels.days})
    rows["patient"] = patients_of(timelines.landmarks)
    return rows[labels.labelled & rows.moment.isin(timelines["visit"].moments)]


@pytest.fixture(scope="module")
def known_at_two_years(followed_visits):
    rows = followed_visits[followed_visits.event | (followed_visits.days > TWO_YEARS)]
    return rows.assign(worsened=rows.days <= TWO_YEARS)


@pytest.fixture(scope="module")
def lesion_place():
    return np.array([latent_disease(i, SEED).traits.lesion_place for i in range(PATIENTS)])


def test_visits_are_six_months_apart_with_a_wide_spread(timelines):
    gaps = table(timelines, "visit").groupby("patient").day.diff()
    assert gaps.quantile([0.25, 0.5, 0.75]).tolist() == pytest.approx([100, 182, 320], rel=0.05)


def test_each_site_misses_edss_at_5_to_32_percent_of_visits(timelines):
    visits = timelines["visit"].moments
    missing = pd.Series(np.isnan(timelines["edss"].on(visits)))
    by_site = missing.groupby(timelines["site"].latest(visits)).mean()
    assert len(by_site) == 5
    assert by_site.between(0.05, 0.32).all()


def test_edss_peaks_at_one_and_a_half_and_at_six(edss):
    counts = edss.value.value_counts().sort_index()
    assert counts.idxmax() == 1.5
    assert counts.loc[3.0:].idxmax() in (6.0, 6.5)
    assert counts.loc[4.5:5.5].max() < counts.loc[6.0:6.5].min() / 2


def test_edss_mostly_stays_and_rises_more_often_than_it_falls(edss):
    change = edss.change.dropna()
    assert 0.07 <= (change < 0).mean() <= 0.18
    assert (change == 0).mean() == pytest.approx(0.60, abs=0.04)
    assert 0.26 <= (change > 0).mean() <= 0.30


def test_edss_is_steadier_from_six_up(edss):
    assert 0.8 <= edss.change[edss.previous < 6].std() <= 1.0
    assert 0.4 <= edss.change[edss.previous >= 6].std() <= 0.5


def test_a_change_in_edss_tends_to_be_undone(edss):
    assert -0.3 <= edss.change.corr(edss.groupby("patient").change.shift()) <= -0.1


def test_confirmed_worsening_follows_a_fifth_of_visits_within_two_years(followed_visits):
    ordered = followed_visits.sort_values(["days", "event"], ascending=[True, False])
    hazards = ordered.event / np.arange(len(ordered), 0, -1)
    kaplan_meier = 1 - (1 - hazards[ordered.days <= TWO_YEARS]).prod()
    assert 0.19 <= round(kaplan_meier, 2) <= 0.20


def test_measured_lesion_volume_falls_between_half_of_scans(timelines):
    change = table(timelines, "lesion_volume_mm3").change.dropna()
    assert (change < 0).mean() == pytest.approx(0.5, abs=0.03)


def test_history_predicts_worsening_about_as_well_as_in_registries(timelines, known_at_two_years):
    names = [
        "clear_edss", "edss_change", "edss_mean_accumulative", "edss_sd_accumulative", "course",
        "age_years", "relapse_count_last_24m", "lesion_volume_mm3", "bpf", "sdmt", "t25fw_s",
    ]  # fmt: skip
    X = compute_features(timelines, known_at_two_years.moment.to_numpy(), names)
    y, held_out = known_at_two_years.worsened, known_at_two_years.patient % 2 == 1
    model = HistGradientBoostingClassifier(max_depth=3, early_stopping=False)
    risk = model.fit(X[~held_out], y[~held_out]).predict_proba(X[held_out])[:, 1]
    assert 0.67 <= roc_auc_score(y[held_out], risk) <= 0.74


def test_lesion_place_carries_risk(known_at_two_years, lesion_place):
    place = lesion_place[known_at_two_years.patient]
    assert roc_auc_score(known_at_two_years.worsened, place) > 0.6


def test_lesion_place_is_standard_normal_and_unrelated_to_volume(timelines, lesion_place):
    volumes = table(timelines, "lesion_volume_mm3").groupby("patient").value.last()
    assert (lesion_place.mean(), lesion_place.std()) == pytest.approx((0, 1), abs=0.05)
    assert abs(np.corrcoef(np.log(volumes), lesion_place[volumes.index])[0, 1]) < 0.05
