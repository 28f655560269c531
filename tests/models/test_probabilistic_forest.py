import numpy as np
import pytest
from scipy.stats import norm
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from ranvier.models import probabilistic_forest_trees as trees
from ranvier.models.probabilistic_forest import ProbabilisticForest

TRAIN, TEST = slice(400), slice(400, None)


def test_it_passes_the_checks_of_a_scikit_learn_classifier():
    results = check_estimator(ProbabilisticForest(10), on_skip=None)
    unpassed = {each["check_name"] for each in results if each["status"] != "passed"}
    assert unpassed <= {"check_array_api_input"}  # it takes NumPy's arrays only


def gains_in_auc(noisy_labels=False, noisy_values=False, missing=False):
    """Our AUC less scikit-learn's on five problems. A noisy half of the data is known as such."""
    gains = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, truth = make_classification(1400, 12, n_informative=6, random_state=seed)
        sd = 2 * X.std(axis=0) * (rng.random(X.shape) < 0.5) * noisy_values
        X = np.where(rng.random(X.shape) < 0.2 * missing, np.nan, rng.normal(X, sd))
        right = np.where(rng.random(len(X)) < 0.5 * noisy_labels, 0.55, 1)
        y = np.where(rng.random(len(X)) < right, truth, 1 - truth)

        ours = ProbabilisticForest(60, random_state=seed)
        ours.fit(X[TRAIN], y[TRAIN], sd[TRAIN], right[TRAIN])
        theirs = RandomForestClassifier(60, random_state=seed).fit(X[TRAIN], y[TRAIN])
        gains.append(
            roc_auc_score(truth[TEST], ours.predict_proba(X[TEST], sd[TEST])[:, 1])
            - roc_auc_score(truth[TEST], theirs.predict_proba(X[TEST])[:, 1])
        )
    return np.array(gains)


def test_with_nothing_uncertain_it_matches_a_random_forest():
    gains = gains_in_auc()
    assert abs(gains.mean()) < 0.005
    assert np.abs(gains).max() < 0.015


@pytest.mark.parametrize(("labels", "values"), [(True, False), (False, True), (True, True)])
def test_it_beats_a_random_forest_when_the_noise_is_known(labels, values):
    gains = gains_in_auc(noisy_labels=labels, noisy_values=values)
    assert gains.min() > 0
    assert gains.mean() > 0.02


def test_with_values_missing_it_does_as_well_as_a_random_forest():
    assert gains_in_auc(missing=True).mean() > -0.005


def grown(X, masses, thresholds, sd=0.0, max_depth=1, keep_probability=0.05):
    X, thresholds = np.array(X, float), np.array(thresholds, float)
    shares = trees.tabulate_shares(X, np.full(X.shape, sd), thresholds)
    limits = trees.Limits(X.shape[1], max_depth, 1.0, keep_probability)
    return trees.grow(shares, thresholds, np.array(masses, float), limits, np.random.default_rng(0))


def test_a_tree_of_certain_values_is_the_one_that_scikit_learn_grows():
    rng = np.random.default_rng(1)
    X = rng.integers(0, 6, (500, 4)).astype(float)
    y = np.digitize(X[:, 0] - X[:, 2] + rng.normal(0, 2, 500), [-1, 1])
    tree = grown(X, np.eye(3)[y], np.tile(np.arange(5) + 0.5, (4, 1)), max_depth=3)
    expected = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)

    found = trees.class_probabilities(tree, X, np.zeros_like(X), 0.05)
    assert found == pytest.approx(expected.predict_proba(X))
    decreases = expected.tree_.compute_feature_importances(normalize=False)
    assert tree.gini_decrease.sum() == pytest.approx(500 * decreases.sum())


def test_a_training_sample_joins_both_leaves_by_its_gaussian():
    tree = grown([[-1], [1]], [[10, 0], [0, 10]], [[0]], sd=1.0)
    assert tree.class_shares[1] == pytest.approx(norm.cdf([1, -1]))


def test_a_training_sample_leaves_a_branch_that_it_hardly_reaches():
    stray = norm.cdf(-2)
    kept, dropped = (
        grown([[-2], [2]], [[10, 0], [0, 10]], [[0]], sd=1.0, keep_probability=keep)
        for keep in (0.9 * stray, 1.1 * stray)
    )
    assert kept.class_shares[1] == pytest.approx([1 - stray, stray])
    assert dropped.class_shares[1] == pytest.approx([1, 0])


def test_a_training_sample_without_the_value_joins_both_leaves_equally():
    tree = grown([[-1], [1], [np.nan]], [[3, 0], [0, 3], [0, 2]], [[0]])
    assert tree.class_shares[1:] == pytest.approx(np.array([[3 / 4, 1 / 4], [0, 1]]))


@pytest.fixture(scope="module")
def split_at_zero():
    X = np.repeat([[-1.0, 7], [1.0, 7]], 30, axis=0)
    return ProbabilisticForest(5, random_state=0).fit(X, X[:, 0] > 0)


@pytest.mark.parametrize(
    ("value", "sd", "risk"),
    [(0.5, 0, 1), (0.5, 1, norm.cdf(0.5)), (-1, 2, norm.cdf(-0.5)), (2, 1, 1), (np.nan, 0, 0.5)],
)
def test_a_prediction_weighs_the_leaves_by_the_chance_of_each(split_at_zero, value, sd, risk):
    assert split_at_zero.predict_proba([[value, 7]], sd)[0, 1] == pytest.approx(risk)


def test_importance_goes_to_the_feature_that_splits(split_at_zero):
    assert split_at_zero.feature_importances_.tolist() == [1, 0]


def test_a_sample_too_faint_for_either_branch_takes_the_shares_of_its_node():
    tree = grown([[0], [1], [2]], [[6, 0], [0, 3], [1, 0]], [[0.5, 1.5]], max_depth=2)
    unknown, sd = np.full((1, 1), np.nan), np.zeros((1, 1))
    assert trees.class_probabilities(tree, unknown, sd, 0.2)[0, 1] == pytest.approx(1 / 4)
    assert trees.class_probabilities(tree, unknown, sd, 0.3)[0, 1] == pytest.approx(1 / 2 * 3 / 4)


@pytest.mark.parametrize(("class_weight", "risk"), [(None, 0.2 + 0.8 * 0.25), ("balanced", 0.5)])
def test_a_doubtful_label_counts_for_each_class_in_part(class_weight, risk):
    y = np.arange(500) < 100
    forest = ProbabilisticForest(class_weight=class_weight, random_state=0)
    forest.fit(np.zeros((500, 1)), y, y_probability=np.where(y, 1, 0.75))
    assert forest.predict_proba([[0]])[0, 1] == pytest.approx(risk, abs=0.01)


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        ({"X_sd": -1}, "X_sd must be finite and not negative"),
        ({"X_sd": np.nan}, "X_sd must be finite and not negative"),
        ({"X_sd": [1, 1, 1]}, r"X_sd has shape \(3,\), which does not fit \(2, 2\)"),
        ({"y_probability": [1, 50]}, "y_probability must be above 0 and at most 1"),
    ],
)
def test_an_impossible_uncertainty_is_refused(noise, message):
    with pytest.raises(ValueError, match=message):
        ProbabilisticForest().fit(np.eye(2), [0, 1], **noise)
