import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays


def test_a_rows_risk_is_the_same_alone_in_any_batch_and_in_any_layout(model, rows):
    together = model.predict(rows)
    assert together.shape == (len(rows), len(model.columns))
    np.testing.assert_array_equal(model.predict(np.asfortranarray(rows)), together)
    np.testing.assert_array_equal(model.predict(rows[::-3]), together[::-3])
    np.testing.assert_array_equal(
        np.vstack([model.predict(x[None]) for x in rows[:50]]), together[:50]
    )
    assert model.predict(rows[:0]).shape == (0, len(model.columns))


@given(data=st.data())
def test_any_values_give_probabilities_that_never_fall_with_the_horizon(model, data):
    wild = data.draw(arrays(np.float64, (3, len(model.features))))
    risks = model.predict(wild)
    assert np.all((risks > 0) & (risks <= 1))
    for name in model.outcomes:
        own = [outcome == name for outcome, _ in model.columns]
        assert np.all(np.diff(risks[:, own]) >= 0)


def test_a_patient_far_outside_the_training_range_gets_a_risk_inside_it(model, rows):
    seen = model.predict(rows)
    wild = model.predict(np.random.default_rng(0).choice([-1e9, 1e9], (500, rows.shape[1])))
    assert np.all((wild > 0.8 * seen.min(axis=0)) & (wild < 1.1 * seen.max(axis=0)))


def test_features_keep_the_recipes_order(model):
    assert model.features == [name for name in model.recipe.features if name in model.features]


def test_a_table_of_the_wrong_width_is_refused(model, rows):
    with pytest.raises(ValueError, match=f"expected rows of {len(model.features)} features"):
        model.predict(rows[:, 1:])


def test_scoring_needs_no_training_library():
    # numba itself imports the bare `scipy` package, to check its version.
    script = "import sys, ranvier.models.files; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"sklearn", "pandas", "scipy.special", "scipy.optimize"} & set(imported)
