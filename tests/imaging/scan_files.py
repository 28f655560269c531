"""Made-up scans for the imaging tests, written by nibabel under names with no suffix."""

import gzip
import hashlib

import nibabel as nib
import numpy as np

from ranvier.imaging.analysis import ScanFiles, analyse

MNI_1MM = np.array([[-1.0, 0, 0, 90], [0, 1, 0, -126], [0, 0, 1, -72], [0, 0, 0, 1]])
# A part of MNI space, in the right hemisphere's white matter, that is quick to write.
PATCH_SHAPE = (30, 60, 30)
PATCH = np.array([[1.0, 0, 0, 15], [0, 1, 0, -45], [0, 0, 1, 20], [0, 0, 0, 1]])


def store(folder, content, *, packed=False):
    if not isinstance(content, bytes):
        content = content.to_bytes()
    if packed:
        content = gzip.compress(content, 1, mtime=0)
    path = folder / hashlib.sha256(content).hexdigest()
    path.write_bytes(content)
    return path


def nifti(values, affine=PATCH):
    values = np.asarray(values)
    values = values.astype(np.uint8) if values.dtype == bool else values
    return nib.Nifti1Image(values, affine, dtype=values.dtype)


def balls(*centres_and_radii, shape=PATCH_SHAPE):
    i, j, k = np.ogrid[tuple(map(slice, shape))]
    mask = np.zeros(shape, bool)
    for (x, y, z), radius in centres_and_radii:
        mask |= (i - x) ** 2 + (j - y) ** 2 + (k - z) ** 2 <= radius**2
    return mask


def analysed(folder, values, affine=PATCH, space="mni"):
    return analyse(ScanFiles(store(folder, nifti(values, affine)), space=space))


def millimetres(mask):
    return nib.affines.apply_affine(mask.affine, mask.indices())
