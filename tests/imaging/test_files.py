"""Files that cannot be used are refused by cause."""

import contextlib
import gzip
import struct
import subprocess
import sys

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ranvier.imaging.analysis import ScanFiles, analyse
from ranvier.imaging.files import LARGEST_FILE_BYTES, check_file
from ranvier.schemas.errors import InvalidImageError
from tests.imaging.scan_files import PATCH, balls, nifti, store

LESION = balls(((10, 10, 10), 3)).astype(np.uint8)
FORMATS = {
    kind.__name__: kind(LESION, PATCH).to_bytes()
    for kind in (nib.Nifti1Image, nib.Nifti2Image, nib.MGHImage)
}
WHOLE = FORMATS["Nifti1Image"]


def patched(offset, layout, *values):
    """The NIfTI-1 file with a field overwritten, at its offset in the standard."""
    content = bytearray(WHOLE)
    struct.pack_into(layout, content, offset, *values)
    return bytes(content)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("kind", FORMATS)
def test_a_whole_file_passes_and_a_cut_one_is_called_truncated(tmp_path, kind, packed):
    whole = store(tmp_path, FORMATS[kind], packed=packed)
    check_file(whole)
    content = whole.read_bytes()
    for length in (100, len(content) // 2, len(content) - 30):
        with pytest.raises(InvalidImageError, match="truncated"):
            check_file(store(tmp_path, content[:length]))


REFUSED = {
    "empty": b"",
    "not a NIfTI or MGZ": b"patient,date\n1,2020-01-01\n",
    "DICOM": bytes(128) + b"DICM" + bytes(900),
    "compression is damaged": gzip.compress(WHOLE)[:-8] + bytes(8),
    "more than its header declares": gzip.compress(WHOLE + bytes(2**23)),
    "is 2D": nifti(LESION[:, :, :1]).to_bytes(),
    "is 4D": nifti(np.stack([LESION, LESION], -1)).to_bytes(),
    "complex": nifti(LESION.astype(np.complex64)).to_bytes(),
    "header is damaged": patched(70, "<h", 12345),
    "position in space is damaged": patched(280, "<f", np.nan),
    "voxel size or unit": nifti(LESION, np.diag([0.001, 0.001, 0.001, 1])).to_bytes(),
    "660 mm across": nifti(LESION, np.diag([11, 11, 11, 1])).to_bytes(),
    "far from square": patched(280, "<8f", 1, 1, 0, 0, 0, 0.1, 0, 0),
    # These hold next to no voxels, so only the header can have been judged.
    "too large once unpacked: 27,000,000,000 voxels": patched(42, "<3h", 3000, 3000, 3000),
    "too large once unpacked: 54,000 voxels in 953 MiB": patched(108, "<f", 1e9),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_an_unusable_file_is_refused_with_its_cause(tmp_path, cause):
    path = store(tmp_path, REFUSED[cause])
    with pytest.raises(InvalidImageError, match=cause):
        check_file(path)
    with pytest.raises(InvalidImageError, match=f"^lesion_mask: .*{cause}"):
        analyse(ScanFiles(path))


def test_a_file_over_the_limit_is_refused(tmp_path):
    path = store(tmp_path, WHOLE)
    with path.open("r+b") as file:
        file.truncate(LARGEST_FILE_BYTES + 1)
    with pytest.raises(InvalidImageError, match="over the limit of 256 MiB"):
        check_file(path)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("analyze.hdr", "only the header"),
        ("nifti1.hdr", "only the header"),
        ("example4d.nii.gz", r"4D \(128 x 96 x 24 x 2\)"),
        ("example_nifti2.nii.gz", "4D"),
        ("functional.nii", "4D"),
        ("test.mgz", "4D"),
        ("row_major.dconn.nii", "2D"),
    ],
)
def test_nibabels_odd_files_are_refused(public_data, name, cause):
    with pytest.raises(InvalidImageError, match=cause):
        check_file(public_data / "mri/nibabel" / name)


@settings(max_examples=400)
@given(
    kind=st.sampled_from(list(FORMATS)),
    damage=st.dictionaries(st.integers(0, 400), st.binary(min_size=1, max_size=4), max_size=6),
)
def test_a_damaged_header_is_read_or_refused_and_never_crashes(tmp_path, kind, damage):
    content = bytearray(FORMATS[kind])
    for offset, noise in damage.items():
        content[offset : offset + len(noise)] = noise
    path = tmp_path / "damaged"
    path.write_bytes(content)
    with contextlib.suppress(InvalidImageError):
        assert 0 <= analyse(ScanFiles(path, space="mni")).measures["lesion_volume_mm3"] <= 400_000


def test_the_server_can_import_the_check_without_the_numerical_libraries():
    code = "import sys, ranvier.imaging.files; print({'numpy', 'nibabel'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
