"""Resampling, the check of a declared space, and registration."""

import os
import subprocess
import sys
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ranvier.imaging import extra
from ranvier.imaging.analysis import ScanFiles, analyse, count_new_lesions
from ranvier.imaging.masks import Mask
from ranvier.imaging.reading import read_mask
from ranvier.imaging.resampling import to_standard
from ranvier.schemas.errors import InvalidImageError
from tests.imaging.scan_files import MNI_1MM, PATCH, analysed, balls, millimetres, nifti, store

SCANS = {
    "T2": ("ljubljana/patient19/lesions_rigid.nii.gz", "ljubljana/patient19/t2_brain_rigid.nii.gz"),
    "FLAIR": ("mslesseg/P39_T1_MASK.nii.gz", "mslesseg/P39_T1_FLAIR.nii.gz"),
}
MOVE = from_matvec(
    Rotation.from_euler("xyz", [14, -6, 9], degrees=True).as_matrix()
    @ [[0.93, 0.03, 0], [0, 1.02, -0.02], [0, 0, 0.96]],
    [12, -20, 25],
)


@pytest.fixture
def real(public_data):
    return lambda name: ScanFiles(*(public_data / "mri" / file for file in SCANS[name]))


def voxels_of(path):
    return np.asarray(nib.load(path).dataobj)


def rescanned(folder, path, order):
    """The head after MOVE, sampled afresh on another grid with thicker slices."""
    grid = from_matvec(np.diag([1.2, 1.2, 2]), [-90, -150, -70])
    to_source = np.linalg.inv(MOVE @ MNI_1MM) @ grid
    values = ndimage.affine_transform(voxels_of(path), to_source, 0, (170, 190, 105), order=order)
    return store(folder, nifti(values, grid))


@settings(max_examples=40)
@given(st.integers(0, 1000), st.tuples(*[st.floats(0.4, 5)] * 3), st.floats(0, 40))
def test_resampling_equals_scipys_nearest_neighbour(seed, voxel_mm, degrees):
    rng = np.random.default_rng(seed)
    grid = np.pad(rng.random((5, 6, 4)) < 0.4, 1)
    turn = Rotation.from_euler("xz", [degrees, degrees / 2], degrees=True).as_matrix()
    affine = from_matvec(turn * voxel_mm, rng.uniform(-1, 1, 3) + np.array([60, -96, -62]))
    # The same thousandth of a voxel settles which side a centre on a border falls.
    to_voxels = from_matvec(np.eye(3), [1e-3] * 3) @ np.linalg.solve(affine, MNI_1MM)
    expected = ndimage.affine_transform(grid, to_voxels, 0, (70, 80, 70), order=0)
    standard = to_standard(Mask(grid.shape, affine, np.flatnonzero(grid)))
    assert np.array_equal(standard.indices(), np.argwhere(expected))


def test_a_2_mm_mask_keeps_its_volume_exactly_and_its_place_within_half_a_millimetre(tmp_path):
    lesions = balls(((5, 10, 5), 2), ((4, 20, 6), 0), shape=(12, 30, 12))
    analysis = analysed(tmp_path, lesions, PATCH @ np.diag([2, 2, 2, 1]))
    assert len(analysis.standard.voxels) == 8 * lesions.sum()
    centre = millimetres(analysis.native).mean(axis=0)
    assert millimetres(analysis.standard).mean(axis=0) == pytest.approx(centre, abs=0.501)


def test_a_real_mask_with_fine_voxels_keeps_its_volume_on_the_standard_grid(public_data):
    mask = read_mask(public_data / "mri/ljubljana/patient01/lesions_native.nii.gz")
    assert len(to_standard(mask).voxels) == pytest.approx(31448.7, rel=0.01)


def test_masks_that_are_in_mni_space_pass_untouched(public_data, real):
    masks = list((public_data / "mri/mslesseg").glob("*_MASK.nii.gz"))
    assert len(masks) == 6
    for mask in masks:
        standard = analyse(ScanFiles(mask, space="mni")).standard
        assert np.array_equal(standard.dense(), voxels_of(mask) > 0)
    assert analyse(replace(real("FLAIR"), space="mni")).standard is not None


@pytest.mark.parametrize("origin", [(65, 40, 50), (500, 0, 0)])
def test_lesions_outside_the_brain_disprove_mni_space(tmp_path, origin):
    analysis = analysed(tmp_path, balls(((9, 9, 9), 1)), from_matvec(np.eye(3), origin))
    assert analysis.standard is None
    assert "100% of the lesion volume lies outside" in analysis.why_not_standard
    assert analysis.measures == {"lesion_volume_mm3": 7, "lesion_count": 1}


def test_the_grids_shape_is_not_proof_of_mni_space(public_data):
    def why_not(patient, image=None):
        folder = public_data / f"mri/ljubljana/patient{patient:02}"
        files = ScanFiles(folder / "lesions_rigid.nii.gz", image and folder / image, space="mni")
        return analyse(files).why_not_standard or ""

    for patient in (7, 19):
        assert "overlaps the template's by 0.7" in why_not(patient, "t2_brain_rigid.nii.gz")
    # Without its image, such a mask is caught only if much of it lies in the ventricles.
    assert sum("ventricles" in why_not(patient) for patient in range(1, 21)) >= 5


def test_a_mask_alone_is_not_assumed_to_be_in_mni_space(real):
    analysis = analyse(replace(real("FLAIR"), image=None))
    assert analysis.standard is None
    assert "send the `image`" in analysis.why_not_standard


def test_a_header_without_orientation_gives_measures_but_no_place(tmp_path):
    image = nifti(balls(((15, 30, 15), 1)), affine=None)
    analysis = analyse(ScanFiles(store(tmp_path, image), space="mni"))
    assert analysis.measures["lesion_volume_mm3"] == 7
    assert "left cannot be told from right" in analysis.why_not_standard


@pytest.mark.parametrize("name", SCANS)
def test_a_real_scan_moved_by_a_known_affine_is_registered_back_within_1_mm(real, tmp_path, name):
    files = real(name)
    still = analyse(files)
    moved = analyse(
        ScanFiles(rescanned(tmp_path, files.lesion_mask, 0), rescanned(tmp_path, files.image, 1))
    )
    lesions = millimetres(still.native)
    errors = apply_affine(moved.to_mni @ MOVE, lesions) - apply_affine(still.to_mni, lesions)
    assert np.median(np.linalg.norm(errors, axis=1)) < 1
    assert np.isin(moved.standard.voxels, still.standard.voxels).mean() > 0.8
    assert count_new_lesions(still, moved) == 0
    if name == "FLAIR":  # FSL put this scan in MNI space, with another template.
        assert np.median(np.linalg.norm(apply_affine(still.to_mni, lesions) - lesions, axis=1)) < 3


def test_a_real_image_with_its_skull_on_is_caught_and_keeps_its_measures(public_data, tmp_path):
    path = public_data / "mri/with_skull/flair.nii.gz"
    image = nib.load(path)
    mask = nifti(balls(((130, 150, 22), 1), shape=image.shape), image.affine)
    analysis = analyse(ScanFiles(store(tmp_path, mask), path))
    assert analysis.standard is None
    assert "skull" in analysis.why_not_standard
    assert analysis.measures == {"lesion_volume_mm3": 14.5, "lesion_count": 1}


def test_a_head_shaped_like_a_brain_is_caught_until_a_brain_mask_is_sent(real, tmp_path):
    files = real("FLAIR")
    values, grid = voxels_of(files.image)[::2, ::2, ::2], MNI_1MM @ np.diag([2, 2, 2, 1])
    brain = values > 0
    scalp = ndimage.binary_dilation(brain, iterations=6) & ~brain
    head = replace(files, image=store(tmp_path, nifti(values + scalp * values.max() / 2, grid)))
    assert "the skull seems to be on" in analyse(head).why_not_standard
    brain_mask = store(tmp_path, nifti(voxels_of(files.image) > 0, MNI_1MM))
    assert analyse(replace(head, brain_mask=brain_mask)).standard is not None
    with pytest.raises(InvalidImageError, match=r"^brain_mask: it marks 73 mL"):
        analyse(replace(head, brain_mask=files.lesion_mask))


def test_an_image_that_is_backwards_blank_or_only_noise_is_caught(real, tmp_path):
    files = real("FLAIR")
    values = voxels_of(files.image)
    noise = np.random.default_rng(0).uniform(1, 2, values.shape).astype(np.float32)
    for wrong, space, cause in (
        (values[::-1, ::-1], None, "registration failed its check"),
        (values * 0, None, "0 mL of tissue"),
        ((values > 0) * noise, "mni", "the inside of the brain does not match"),
    ):
        image = store(tmp_path, nifti(wrong, MNI_1MM))
        analysis = analyse(replace(files, image=image, space=space))
        assert analysis.standard is None
        assert cause in analysis.why_not_standard


def test_a_mask_from_another_space_than_its_image_is_caught(real, tmp_path):
    elsewhere = store(tmp_path, nifti(balls(((9, 9, 9), 3)), from_matvec(np.eye(3), [90, 90, 90])))
    analysis = analyse(replace(real("T2"), lesion_mask=elsewhere))
    assert "send the image on which the mask was drawn" in analysis.why_not_standard


def test_registration_gives_the_same_bytes_in_any_process_with_any_threads(real):
    files = real("T2")
    code = (
        "import sys, pathlib; from ranvier.imaging.analysis import *; "
        "sys.stdout.buffer.write(analyse(ScanFiles(*map(pathlib.Path, sys.argv[1:]))).to_bytes())"
    )
    threads = {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "5", "OMP_NUM_THREADS": "2"}
    command = [sys.executable, "-c", code, files.lesion_mask, files.image]
    assert subprocess.check_output(command, env=os.environ | threads) == analyse(files).to_bytes()


def test_without_simpleitk_measures_and_mni_masks_still_work(real, monkeypatch):
    monkeypatch.setattr(extra, "find_spec", lambda _: None)
    monkeypatch.setitem(sys.modules, "ranvier.imaging.registration", None)
    native = analyse(real("FLAIR"))
    assert native.measures["lesion_volume_mm3"] == 72872
    assert native.lacks_extra
    assert "pip install" in native.why_not_standard
    assert analyse(replace(real("FLAIR"), space="mni")).standard is not None
