import numpy as np
import pytest

from ranvier.models.fitting import Sample
from ranvier.models.survival import Survival
from ranvier.models.validation.transport import later_years, left_out_sites
from ranvier.schemas.dates import day_of
from ranvier.schemas.rules import ActivityRule, SpmsRule, WorseningRule

PATIENTS = 900
DAYS = day_of("2010-01-15") + 4.0 * np.arange(PATIENTS)  # two thirds are before 2016-08-09


def sample_of(years, horizons=(1, 5)):
    event = years < 5
    follow_up = Survival(np.arange(PATIENTS), years, event, np.zeros(PATIENTS, bool))
    return Sample(np.zeros((PATIENTS, 1)), ["edss"], [], follow_up, list(horizons))


@pytest.fixture
def sample():
    return sample_of(np.tile([0.3, 0.9, 3, 8, 8], PATIENTS // 5), [1, 2])


@pytest.mark.parametrize(
    ("rule", "last_known"),
    [
        (WorseningRule(), "2016-02-15"),
        (SpmsRule(definition="lorscheider"), "2016-05-03"),
        (SpmsRule(), "2016-08-01"),
        (ActivityRule(), "2016-08-01"),
    ],
)
def test_training_knows_nothing_that_could_not_be_confirmed_by_the_cut(sample, rule, last_known):
    (fold,) = later_years(sample, DAYS, rule).folds
    known = fold.sample.follow_up
    assert (DAYS + known.years * 365.25)[fold.seen].max() == pytest.approx(day_of(last_known))
    in_time = DAYS + sample.follow_up.years * 365.25 <= day_of(last_known)
    assert np.array_equal(known.event, in_time & (sample.follow_up.years <= 2))
    assert np.array_equal(fold.held_out, day_of("2016-08-01") <= DAYS)


def test_a_horizon_longer_than_the_earlier_years_is_left_out_with_the_reason(sample):
    design = later_years(sample_of(sample.follow_up.years, [1, 7]), DAYS, ActivityRule())
    assert design.folds[0].sample.horizons_years == [1]
    (why_not,) = design.why_not
    assert why_not.startswith("Not at 7 years: the training set needs 10 patients")
    assert why_not.endswith("and 0.")


def test_a_cohort_seen_on_one_day_has_no_later_years(sample):
    design = later_years(sample, np.full(PATIENTS, DAYS[0]), WorseningRule())
    assert design.folds == []
    assert len(design.why_not) == 2


def test_each_site_is_judged_once_by_a_fit_that_never_saw_it(sample):
    sites = np.where(np.arange(PATIENTS) < 50, np.nan, np.arange(PATIENTS) % 8)
    folds = left_out_sites(sample, sites).folds
    assert len(folds) == 5
    assert np.array_equal(sum(fold.held_out for fold in folds), ~np.isnan(sites))
    assert not any(np.isin(sites[fold.held_out], sites[fold.seen]).any() for fold in folds)


@pytest.mark.parametrize("sites", [np.full(PATIENTS, np.nan), (np.arange(PATIENTS) < 9) * 1.0])
def test_without_two_sites_of_ten_patients_none_is_left_out(sample, sites):
    design = left_out_sites(sample, sites)
    assert design.folds == []
    assert "needs 2 sites with 10 patients each" in design.why_not[0]
