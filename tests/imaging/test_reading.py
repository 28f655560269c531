"""The same anatomy gives the same result however it is saved, and only masks pass as masks."""

from itertools import permutations, product

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ranvier.imaging.analysis import ScanFiles, analyse
from ranvier.imaging.reading import read_mask, read_volume
from ranvier.schemas.errors import InvalidImageError
from tests.imaging.scan_files import PATCH, analysed, balls, millimetres, nifti, store

ORIENTATIONS = [
    np.column_stack([axes, signs])
    for axes in permutations(range(3))
    for signs in product((1, -1), repeat=3)
]
CODINGS = {
    "0 and 1": lambda mask, _: mask.astype(np.uint8),
    "0 and 255": lambda mask, _: mask.astype(np.uint8) * 255,
    "16 bits": lambda mask, _: mask.astype(np.int16),
    "numbered": lambda mask, _: ndimage.label(mask, np.ones((3, 3, 3)))[0].astype(np.int32),
    "NaN background": lambda mask, _: np.where(mask, 1, np.nan).astype(np.float32),
    "probabilities": lambda mask, rng: np.float32(0.55 * mask + rng.uniform(0, 0.45, mask.shape)),
}


@st.composite
def saved_another_way(draw, folder, mask, affine):
    values = CODINGS[draw(st.sampled_from(list(CODINGS)))](mask, np.random.default_rng(0))
    turned = nifti(values, affine).as_reoriented(draw(st.sampled_from(ORIENTATIONS)))
    values, affine = np.asarray(turned.dataobj), turned.affine
    kind = draw(st.sampled_from([nib.Nifti1Image, nib.Nifti2Image, nib.MGHImage]))
    if kind is nib.MGHImage:
        return store(folder, kind(values, affine), packed=draw(st.booleans()))

    unit, per_mm = draw(
        st.sampled_from([("mm", 1), ("unknown", 1), ("meter", 1e-3), ("micron", 1e3)])
    )
    header = kind.header_class(endianness=draw(st.sampled_from("<>")))
    header.set_xyzt_units(unit, "sec")
    # nibabel fits floats into 16 bits by setting a slope and an intercept.
    scaled = values.dtype.kind == "f" and draw(st.booleans())
    header.set_data_dtype(np.int16 if scaled else draw(st.sampled_from([values.dtype, float])))
    image = kind(values[..., None] if draw(st.booleans()) else values, None, header)
    set_form = draw(st.sampled_from([image.set_qform, image.set_sform]))
    set_form(np.diag([per_mm, per_mm, per_mm, 1]) @ affine, code=1)
    return store(folder, image, packed=draw(st.booleans()))


@settings(max_examples=200)
@given(
    seed=st.integers(0, 1000),
    voxel_mm=st.sampled_from([(1, 1, 1), (2, 2, 2), (0.5, 0.75, 2)]),
    tilt_degrees=st.sampled_from([0, 11]),
    data=st.data(),
)
def test_the_same_anatomy_saved_another_way_gives_the_same_result(
    tmp_path, seed, voxel_mm, tilt_degrees, data
):
    mask = np.random.default_rng(seed).random((9, 14, 11)) < 0.06
    tilt = Rotation.from_rotvec([tilt_degrees, tilt_degrees / 2, 0], degrees=True).as_matrix()
    affine = nib.affines.from_matvec(tilt * voxel_mm, PATCH[:3, 3])
    plain = analysed(tmp_path, mask, affine)
    other = analyse(ScanFiles(data.draw(saved_another_way(tmp_path, mask, affine)), space="mni"))

    assert other.measures == {
        "lesion_volume_mm3": pytest.approx(mask.sum() * np.prod(voxel_mm), abs=0.051),
        "lesion_count": ndimage.label(mask, np.ones((3, 3, 3)))[1],
    }
    assert millimetres(other.native) == pytest.approx(millimetres(plain.native), abs=0.01)
    # On a tilted grid, the header's rounding may move a border across a voxel's centre.
    differing = np.setxor1d(other.standard.voxels, plain.standard.voxels)
    assert len(differing) <= (2 if tilt_degrees else 0)


@pytest.mark.parametrize("orientation", ORIENTATIONS[::5])
def test_a_lesion_keeps_its_place_in_the_head(tmp_path, orientation):
    image = nifti(balls(((3, 50, 7), 0))).as_reoriented(orientation)
    assert millimetres(read_mask(store(tmp_path, image))).tolist() == [[18, 5, 27]]


@pytest.mark.parametrize(
    "name", ["anatomical.nii", "reoriented_anat_moved.nii", "resampled_anat_moved.nii"]
)
def test_a_real_image_reads_as_nibabel_reads_it_and_is_not_a_mask(public_data, name):
    path = public_data / "mri/nibabel" / name
    expected = nib.as_closest_canonical(nib.load(path, mmap=False)).slicer[::-1]
    volume = read_volume(path)
    assert np.array_equal(volume.values, np.nan_to_num(expected.get_fdata()))
    assert volume.affine == pytest.approx(expected.affine)
    with pytest.raises(InvalidImageError, match="not a lesion mask"):
        read_mask(path)


@pytest.mark.parametrize(
    "name",
    [
        "mslesseg/P39_T1_FLAIR.nii.gz",
        "with_skull/flair.nii.gz",
        "label_maps/training_seg_01.nii.gz",
    ],
)
def test_a_real_scan_or_label_map_is_not_a_mask(public_data, name):
    with pytest.raises(InvalidImageError, match="not a lesion mask: it marks over 400 mL"):
        read_mask(public_data / "mri" / name)


def test_a_real_image_scaled_from_0_to_1_is_not_a_probability_map(public_data, tmp_path):
    image = nib.load(public_data / "mri/ljubljana/patient07/t2_brain_rigid.nii.gz")
    values = np.asarray(image.dataobj)
    with pytest.raises(InvalidImageError, match="not a lesion mask"):
        read_mask(store(tmp_path, nifti(values / values.max(), image.affine)))


@pytest.mark.parametrize("noise", [0, 0.2])
def test_a_probability_map_need_not_fall_to_0_outside_lesions(tmp_path, noise):
    lesion = balls(((10, 10, 10), 1))
    values = np.where(lesion, 0.8, 0.2) + np.random.default_rng(0).uniform(0, noise, lesion.shape)
    analysis = analysed(tmp_path, values, np.diag([4, 4, 4, 1]), space=None)
    assert analysis.measures == {"lesion_volume_mm3": 7 * 4**3, "lesion_count": 1}


def test_an_image_cut_down_to_its_lesions_is_not_a_mask(tmp_path):
    lesion = balls(((10, 10, 10), 5))
    intensities = np.random.default_rng(0).integers(100, 200, lesion.shape, np.int16)
    with pytest.raises(InvalidImageError, match="vary from voxel to voxel"):
        read_mask(store(tmp_path, nifti(lesion * intensities)))
    with pytest.raises(InvalidImageError, match="negative"):
        read_mask(store(tmp_path, nifti(lesion * np.int16(-1))))


def test_a_map_of_the_nuclei_is_not_a_mask_but_sixty_numbered_lesions_are(tmp_path):
    numbered = np.zeros((12, 20, 4), np.uint8)
    numbered[::2, ::2, 1:3] = np.arange(1, 61).reshape(6, 10, 1)
    assert analysed(tmp_path, numbered).measures == {"lesion_volume_mm3": 120, "lesion_count": 60}
    nuclei = numbered * np.isin(numbered, [10, 11, 12, 13, 49, 50, 51, 52])
    with pytest.raises(InvalidImageError, match="send it as `segmentation`"):
        analysed(tmp_path, nuclei)


def test_an_empty_mask_is_a_scan_with_no_lesions(tmp_path):
    analysis = analysed(tmp_path, balls())
    assert analysis.measures == {"lesion_volume_mm3": 0, "lesion_count": 0}
    assert not analysis.standard.dense().any()
