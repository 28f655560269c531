"""The pictures, and the commands that print measures and write pictures."""

import io
import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from ranvier.cli import ranvier
from ranvier.imaging.analysis import ScanFiles, analyse
from ranvier.imaging.pictures import (
    LESION,
    NEW_LESION,
    TEMPLATE,
    lesion_picture,
    registration_picture,
)
from ranvier.schemas.errors import RanvierError
from tests.imaging.scan_files import analysed, balls, nifti, store

TILE = 400
OLD, NEW = ((12, 10, 12), 4), ((12, 50, 12), 3)  # On the right, the new one further forward.


def tile(png, place):
    top, left = place // 4 * TILE, place % 4 * TILE
    return np.asarray(Image.open(io.BytesIO(png)))[top : top + TILE, left : left + TILE]


def pixels(image, colour):
    return np.argwhere((image == colour).all(axis=-1))


def run(*arguments):
    return CliRunner().invoke(ranvier, ["mri", *map(str, arguments)])


def test_the_patients_right_is_on_the_left_and_a_new_lesion_is_boxed(tmp_path):
    png = lesion_picture(analysed(tmp_path, balls(OLD, NEW)), analysed(tmp_path, balls(OLD)))
    from_above, from_the_side = tile(png, 1), tile(png, 3)
    old, new = (pixels(from_above, colour).mean(axis=0) for colour in (LESION, NEW_LESION))
    assert old[1] == new[1] == pytest.approx(TILE / 2 - 2 * 27, abs=2)
    assert old[0] - new[0] == 2 * 40
    assert pixels(from_the_side, NEW_LESION)[:, 1].max() < pixels(from_the_side, LESION)[:, 1].min()

    white = pixels(from_above, (255, 255, 255))
    assert (np.abs(white - new).max(axis=1) < 16).sum() > 100
    assert (np.abs(white - old).max(axis=1) < 16).sum() == 0
    assert any(len(pixels(tile(png, place), NEW_LESION)) for place in range(4, 12))


def test_an_enlarging_lesion_keeps_its_old_part_unmarked(tmp_path):
    grown = analysed(tmp_path, balls(OLD, ((12, 17, 12), 4)))
    from_above = tile(lesion_picture(grown, analysed(tmp_path, balls(OLD))), 1)
    assert pixels(from_above, NEW_LESION)[:, 0].mean() < pixels(from_above, LESION)[:, 0].mean() - 9


def test_a_lesion_found_on_the_scans_own_grid_is_drawn_in_its_place(tmp_path):
    later = analysed(tmp_path, balls(OLD, NEW))
    placed, unplaced = (analysed(tmp_path, balls(OLD), space=space) for space in ("mni", None))
    assert lesion_picture(later, unplaced) == lesion_picture(later, placed)


def test_a_scan_with_no_lesions_is_drawn_and_one_with_no_place_says_why(tmp_path):
    clear = tile(lesion_picture(analysed(tmp_path, balls()), None), 8)
    assert clear[150:250, 150:250].mean() > 50
    assert len(pixels(clear, LESION)) == 0
    native = analysed(tmp_path, balls(OLD), space=None)
    with pytest.raises(RanvierError, match="a mask alone cannot be registered"):
        lesion_picture(native, None)
    with pytest.raises(RanvierError, match="no `image`"):
        registration_picture(ScanFiles(), native)


def test_the_registered_brain_fills_the_templates_outline_and_a_misplaced_one_does_not(public_data):
    folder = public_data / "mri/ljubljana/patient07"
    files = ScanFiles(folder / "lesions_rigid.nii.gz", folder / "t2_brain_rigid.nii.gz")

    def filled_share(files):
        axial = tile(registration_picture(files, analyse(files)), 6)
        rows = pixels(axial, TEMPLATE)[:, 0]
        return (axial[rows.min() : rows.max(), TILE // 2 - 30] > 10).all(axis=-1).mean()

    assert filled_share(files) > 0.95
    assert filled_share(replace(files, space="mni")) < 0.9


def test_measure_prints_json_alone(public_data):
    folder = public_data / "mri"
    result = run(
        *("measure", folder / "mslesseg/P14_T4_MASK.nii.gz", "--connectivity", 6),
        *("--previous", folder / "mslesseg/P14_T3_MASK.nii.gz"),
        *("--segmentation", folder / "freesurfer/aseg_v7.stats"),
    )
    expected = {"lesion_volume_mm3": 24019, "lesion_count": 28, "new_lesions": 0, "bpf": 0.815}
    assert json.loads(result.stdout).items() >= expected.items()
    assert (result.exit_code, result.stderr) == (0, "")


def test_measure_says_why_a_measure_is_missing(tmp_path):
    earlier, later = (store(tmp_path, nifti(balls(lesion))) for lesion in (OLD, NEW))
    result = run("measure", later, "--previous", earlier)
    assert json.loads(result.stdout) == {"lesion_volume_mm3": 123, "lesion_count": 1}
    assert "new_lesions is left out: the scans do not lie in register" in result.stderr
    broken = run("measure", later, "--previous", store(tmp_path, b"text"))
    assert str(broken.exception).startswith("the previous scan's lesion_mask: the file is not")
    assert run("measure").exit_code == run("measure", later, "--brain-mask", later).exit_code == 2


def test_picture_writes_both_pictures(public_data, tmp_path):
    mask, image = (public_data / f"mri/mslesseg/P39_T1_{kind}.nii.gz" for kind in ("MASK", "FLAIR"))
    result = run("picture", mask, "--image", image, "--space", "mni", "--out", tmp_path / "new")
    written = [tmp_path / "new" / name for name in ("registration.png", "lesions.png")]
    assert result.stdout.splitlines() == list(map(str, written))
    assert all(len(pixels(tile(path.read_bytes(), 2), LESION)) for path in written)
