import math

import nibabel
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import distance_transform_edt

from benchmarks.imaging import plain
from ranvier.imaging.distance_maps import distance_map
from ranvier.imaging.distances import signed_distances
from ranvier.imaging.masks import STANDARD_SHAPE, Mask

BRAIN = np.s_[2:93, 1:110, 2:93]


def mask_of(lesions):
    return Mask(lesions.shape, np.eye(4), np.flatnonzero(lesions))


@settings(deadline=None, derandomize=True)
@given(
    shape=st.tuples(st.integers(2, 14), st.integers(1, 40), st.integers(1, 40)),
    share=st.sampled_from([0, 0.002, 0.05, 0.5, 0.98, 1]),
    seed=st.integers(0, 1000),
)
def test_signed_distances_equal_scipys(shape, share, seed):
    rng = np.random.default_rng(seed)
    lesions = rng.random(shape) < share
    lesions.flat[rng.choice(lesions.size, 2, replace=False)] = True, False
    expected = distance_transform_edt(~lesions) - distance_transform_edt(lesions)
    np.testing.assert_allclose(signed_distances(mask_of(lesions)), expected, atol=1e-5)


@pytest.mark.parametrize(("fill", "expected"), [(False, 7), (True, -7)])
def test_with_nothing_to_measure_to_the_distance_is_the_grids_diagonal(fill, expected):
    assert (signed_distances(mask_of(np.full((2, 3, 6), fill))) == expected).all()


def test_an_empty_mask_has_a_flat_map_padded_with_zeros():
    expected = np.zeros((96, 112, 96))
    expected[BRAIN] = math.hypot(182, 218, 182)
    volume = distance_map(Mask.standard(np.array([], np.int64)))
    assert volume.dtype == np.float32
    np.testing.assert_allclose(volume, expected, rtol=0, atol=1e-3)


def test_a_map_is_lowest_at_the_lesion_and_in_millimetres():
    lesions = np.zeros(STANDARD_SHAPE, bool)
    lesions[40, 100, 60] = True
    volume = distance_map(mask_of(lesions))[BRAIN]
    assert np.unravel_index(volume.argmin(), volume.shape) == (20, 50, 30)
    # Smoothing adds sigma squared over the distance.
    assert volume[60, 50, 30] == pytest.approx(80 + 4 / 80, abs=1e-3)


def test_a_real_masks_map_is_within_a_micrometre_of_scipys(public_data):
    lesions = nibabel.load(public_data / "mri/mslesseg/P39_T1_MASK.nii.gz").get_fdata() > 0
    assert np.abs(distance_map(mask_of(lesions)) - plain.distance_map(lesions)).max() < 1e-3


def test_a_mask_on_another_grid_is_refused():
    with pytest.raises(ValueError, match=r"on the grid \(182, 218, 182\)"):
        distance_map(mask_of(np.ones((4, 4, 4), bool)))
