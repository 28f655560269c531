"""Volumes and counts, against published values and SciPy."""

import csv
import re

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from ranvier.imaging.analysis import Analysis, ScanFiles, analyse
from ranvier.imaging.files import check_file
from ranvier.imaging.lesions import lesion_count
from ranvier.imaging.masks import Mask
from ranvier.schemas.errors import InvalidImageError
from tests.imaging.scan_files import analysed, balls, nifti, store

NUCLEI = [
    f"{nucleus}_{side}_mm3"
    for nucleus in ("thalamus", "caudate", "putamen", "pallidum")
    for side in ("left", "right")
]
LABELS = [10, 49, 11, 50, 12, 51, 13, 52]


def segmented(path):
    return analyse(ScanFiles(segmentation=path))


def label_map(folder, millilitres_by_label):
    """One voxel of 1 mL for each millilitre, in rows of one label."""
    labels = np.zeros(10 * 20 * 20, np.int16)
    filled = np.repeat(list(millilitres_by_label), list(millilitres_by_label.values()))
    labels[: len(filled)] = filled
    return store(folder, nifti(labels.reshape((10, 20, 20), order="F"), np.diag([10, 10, 10, 1])))


def test_forty_ljubljana_masks_have_their_expected_volumes_and_counts(public_data):
    folder = public_data / "mri/ljubljana"
    rows = list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))
    assert len(rows) == 40
    for row in rows:
        assert analyse(ScanFiles(folder / row["file"])).measures == {
            "lesion_volume_mm3": float(row["lesion_mm3"]),
            "lesion_count": int(row["lesions_26_connected"]),
        }, row["file"]


def test_mslesseg_masks_have_their_published_volumes_and_six_connected_counts(public_data):
    table = (public_data / "clinical/mslesseg_scans.csv").read_text().splitlines()
    published = {f"{row[0]}_{row[1]}_MASK.nii.gz": row for row in csv.reader(table, delimiter=";")}
    masks = list((public_data / "mri/mslesseg").glob("*_MASK.nii.gz"))
    assert len(masks) == 6
    for mask in masks:
        *_, volume, count = published[mask.name]
        measures = analyse(ScanFiles(mask), connectivity=6).measures
        assert measures == {"lesion_volume_mm3": float(volume), "lesion_count": int(count)}


@given(arrays(bool, array_shapes(min_dims=3, max_dims=3, max_side=6)), st.sampled_from([6, 26]))
def test_lesions_are_counted_as_scipy_counts_them(grid, connectivity):
    structure = ndimage.generate_binary_structure(3, 1 if connectivity == 6 else 3)
    mask = Mask(grid.shape, np.eye(4), np.flatnonzero(grid))
    assert lesion_count(mask, connectivity) == ndimage.label(grid, structure)[1]


def test_a_count_beyond_the_events_range_is_left_out_with_its_cause(tmp_path):
    speckle = balls()
    speckle[::2, ::2, ::2] = True
    analysis = analysed(tmp_path, speckle, space=None)
    assert analysis.measures == {"lesion_volume_mm3": 6750}
    assert analysis.left_out == {"lesion_count": "6750 is outside 0 to 5000"}


def test_the_real_label_map_gives_its_known_volumes(public_data):
    measures = segmented(public_data / "mri/label_maps/training_seg_01.nii.gz").measures
    assert [measures[name] for name in NUCLEI] == [5767, 5829, 2555, 2412, 4422, 4164, 1603, 1283]
    assert 0.65 < measures["bpf"] < 0.72


@pytest.mark.parametrize(
    ("version", "left_thalamus", "tissue", "intracranial"),
    [(6, 7234.6, 927927, 1341730.7), (7, 8178.8, 1157593, 1420434.2)],
)
def test_aseg_stats_of_either_version_gives_nuclei_and_bpf(
    public_data, version, left_thalamus, tissue, intracranial
):
    path = public_data / f"mri/freesurfer/aseg_v{version}.stats"
    check_file(path)
    measures = segmented(path).measures
    assert measures["thalamus_left_mm3"] == left_thalamus
    assert measures["bpf"] == pytest.approx(tissue / intracranial, abs=1e-4)
    for name in NUCLEI:
        nucleus, side, _ = name.title().split("_")
        assert re.search(rf" {measures[name]} +{side}-{nucleus}", path.read_text())


def test_aseg_stats_saved_on_windows_reads_the_same_and_a_spoilt_one_is_refused(
    public_data, tmp_path
):
    path = public_data / "mri/freesurfer/aseg_v7.stats"
    text = path.read_text()
    windows = store(tmp_path, text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert segmented(windows).measures == segmented(path).measures
    for spoilt, cause in (
        ("\n".join(text.splitlines()[:-5]), "truncated to 40 of 45 rows"),
        (text.replace("8178.8", "8178,8"), r"line \d+ is not as in an aseg.stats"),
        (text.replace("8178.8", "nan"), r"line \d+ is not as in an aseg.stats"),
        ("# notes\n", "no table of volumes"),
    ):
        with pytest.raises(InvalidImageError, match=cause):
            check_file(store(tmp_path, spoilt.encode()))
    with pytest.raises(InvalidImageError, match=r"^lesion_mask: the file is not a NIfTI"):
        analyse(ScanFiles(lesion_mask=path))


def test_bpf_is_tissue_without_brain_stem_over_all_inside_the_skull(tmp_path):
    white, cortex, stem, ventricle, fluid, scalp = 2, 1005, 16, 4, 24, 511
    volumes = dict.fromkeys(LABELS, 5) | {white: 500, cortex: 660, stem: 20, ventricle: 30}
    whole_head = label_map(tmp_path, volumes | {fluid: 250, scalp: 900})
    assert segmented(whole_head).measures["bpf"] == 1200 / 1500
    as_in_aseg_mgz = segmented(label_map(tmp_path, volumes | {fluid: 1}))
    assert set(as_in_aseg_mgz.measures) == set(NUCLEI)
    assert "send aseg.stats" in as_in_aseg_mgz.left_out["bpf"]


def test_a_missing_or_impossible_nucleus_is_left_out_with_its_cause(tmp_path):
    analysis = segmented(label_map(tmp_path, dict.fromkeys(LABELS[:-1], 5) | {10: 300}))
    assert set(analysis.measures) == set(NUCLEI[1:-1])
    assert analysis.left_out["thalamus_left_mm3"] == "300000 is outside 100 to 20000"
    assert analysis.left_out["pallidum_right_mm3"] == "the segmentation has no label 52"


def test_other_numberings_and_images_are_not_label_maps(tmp_path):
    noise = np.random.default_rng(0).integers(2, 60, (20, 20, 20), np.uint8)
    for path, cause in (
        (label_map(tmp_path, dict.fromkeys(range(1, 117), 10)), "its labels are not FreeSurfer's"),
        (label_map(tmp_path, {2: 600, 3: 500}), "its labels are not FreeSurfer's"),
        (store(tmp_path, nib.MGHImage(noise, np.eye(4))), "not a label map"),
    ):
        with pytest.raises(InvalidImageError, match=f"^segmentation: {cause}"):
            segmented(path)


@pytest.mark.parametrize("space", ["mni", None])
@pytest.mark.parametrize("lesions", [balls(), balls(((10, 10, 10), 3), ((12, 40, 12), 1))])
def test_an_analysis_survives_storage_and_is_the_same_bytes_each_time(tmp_path, lesions, space):
    analysis = analysed(tmp_path, lesions, space=space)
    restored = Analysis.from_bytes(analysis.to_bytes())
    assert restored.to_bytes() == analysed(tmp_path, lesions, space=space).to_bytes()
    assert restored.measures == analysis.measures
    assert restored.why_not_standard == analysis.why_not_standard
    assert restored.native.shape == lesions.shape
    assert np.array_equal(restored.native.dense(), lesions[::-1])
    assert (restored.standard is None) == (space is None)
