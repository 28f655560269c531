"""New and enlarging lesions count, and the jitter of outlines does not."""

from itertools import pairwise

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from ranvier.imaging.analysis import ScanFiles, analyse, count_new_lesions
from tests.imaging.scan_files import MNI_1MM, PATCH, analysed, balls

OLD = ((12, 15, 12), 5)


@pytest.mark.parametrize("space", ["mni", "native"])
@pytest.mark.parametrize(
    ("later", "expected"),
    [
        pytest.param([OLD], 0, id="unchanged"),
        pytest.param([((12, 15, 12), 3)], 0, id="shrunk"),
        pytest.param([], 0, id="gone"),
        pytest.param([((13, 15, 12), 6)], 0, id="outlined a little differently"),
        pytest.param([OLD, ((12, 40, 12), 1)], 0, id="a speck under 3 mm"),
        pytest.param([OLD, ((12, 40, 12), 2)], 1, id="new"),
        pytest.param([OLD, ((12, 40, 12), 2), ((12, 50, 12), 3)], 2, id="two new"),
        pytest.param([((12, 15, 12), 8)], 1, id="enlarged all round"),
        pytest.param([OLD, ((12, 7, 12), 5), ((12, 23, 12), 5)], 1, id="enlarged on two sides"),
    ],
)
def test_what_counts_as_new_or_enlarging(tmp_path, later, expected, space):
    scans = (analysed(tmp_path, balls(*lesions), space=space) for lesions in ([OLD], later))
    assert count_new_lesions(*scans) == expected


def test_a_large_addition_to_a_confluent_lesion_counts_and_a_small_one_does_not(tmp_path):
    confluent = ((14, 15, 14), 12)
    earlier = analysed(tmp_path, balls(confluent))
    for addition, expected in ((((14, 32, 14), 5), 1), (((14, 30, 14), 3), 0)):
        later = analysed(tmp_path, balls(confluent, addition))
        assert count_new_lesions(earlier, later) == expected


@pytest.mark.parametrize("space", ["mni", "native"])
def test_one_more_thick_slice_is_jitter(tmp_path, space):
    thick = PATCH @ np.diag([1, 1, 5, 1])
    earlier, later = np.zeros((2, 20, 20, 6), bool)
    earlier[5:12, 5:12, 1:3] = later[5:12, 5:12, 1:4] = True
    scans = (analysed(tmp_path, mask, thick, space) for mask in (earlier, later))
    assert count_new_lesions(*scans) == 0


def test_scans_on_different_grids_are_compared_only_in_standard_space(tmp_path):
    coarse = balls(OLD, ((12, 40, 12), 4))[::2, ::2, ::2], PATCH @ np.diag([2, 2, 2, 1])
    for space, expected in (("mni", 1), ("native", None)):
        earlier = analysed(tmp_path, balls(OLD), space=space)
        assert count_new_lesions(earlier, analysed(tmp_path, *coarse, space)) == expected


def test_after_a_scan_with_no_lesions_all_are_new_on_any_grid(tmp_path):
    clear = analysed(tmp_path, np.zeros((5, 5, 5), bool), space=None)
    assert count_new_lesions(clear, analysed(tmp_path, balls(OLD), space=None)) == 1


@pytest.mark.parametrize("moved_mm", [3, 20])
def test_a_head_that_moved_on_the_scanners_grid_is_not_compared(tmp_path, moved_mm):
    lesions = balls(((12, 15, 12), 9))
    moved = np.roll(lesions, moved_mm, axis=1)
    assert count_new_lesions(*(analysed(tmp_path, m, space=None) for m in (lesions, moved))) is None


def test_a_scan_without_a_mask_is_not_compared(tmp_path):
    assert count_new_lesions(analyse(ScanFiles()), analysed(tmp_path, balls(OLD))) is None


def real_scans(public_data):
    return [public_data / f"mri/mslesseg/P14_T{time}_MASK.nii.gz" for time in (1, 2, 3, 4)]


def test_a_real_patients_counts_are_near_the_lesions_that_touch_no_earlier_one(public_data):
    for paths in pairwise(real_scans(public_data)):
        before, after = (np.asarray(nib.load(path).dataobj) > 0 for path in paths)
        numbers, count = ndimage.label(after, np.ones((3, 3, 3)))
        untouched = count - np.count_nonzero(np.unique(numbers[before]))
        counted = count_new_lesions(*(analyse(ScanFiles(path, space="mni")) for path in paths))
        assert untouched <= counted <= untouched + 3
    assert counted == 0  # The last mask adds one voxel to the one before.


def test_a_real_mask_grown_and_shifted_by_a_voxel_has_nothing_new(public_data, tmp_path):
    for path in real_scans(public_data):
        grown = ndimage.binary_dilation(np.asarray(nib.load(path).dataobj))
        jittered = analysed(tmp_path, np.roll(grown, 1, axis=0), MNI_1MM)
        earlier = analyse(ScanFiles(path, space="mni"))
        assert jittered.measures["lesion_volume_mm3"] > 1.3 * earlier.measures["lesion_volume_mm3"]
        assert count_new_lesions(earlier, jittered) == 0
