"""Moving a lesion mask onto the standard grid."""

from itertools import product

import numpy as np

from ranvier.imaging.grids import Affine, same_affine, transformed, within
from ranvier.imaging.masks import STANDARD_AFFINE, STANDARD_SHAPE, Mask

# On a 2 mm grid, standard voxels lie exactly on the borders. Rounding must not pick their side.
_NUDGE = 1e-3


def to_standard(mask: Mask, to_mni: Affine | None = None) -> Mask:
    """The mask on the standard grid. `to_mni` takes its millimetres to MNI's, if they differ.

    A standard voxel is lesion if its centre lies in a lesion voxel. This keeps volume on average,
    whereas interpolating and then thresholding shrinks small lesions.
    """
    affine = mask.affine if to_mni is None else to_mni @ mask.affine
    if mask.shape == STANDARD_SHAPE and same_affine(affine, STANDARD_AFFINE):
        return Mask.standard(mask.voxels)
    forward = np.linalg.solve(STANDARD_AFFINE, affine)
    back = np.linalg.inv(forward[:3, :3])
    # Only the few standard voxels in the box around each lesion voxel are tried.
    reach = np.abs(forward[:3, :3]).sum(axis=1) / 2
    centres = transformed(forward, mask.indices()) - forward[:3, :3].sum(axis=1) * _NUDGE
    corners = np.ceil(centres - reach)
    from_centre = back @ (corners - centres).T
    spans = np.ceil(2 * reach - _NUDGE / 10).astype(int)
    found = [
        corners[(np.abs(from_centre + (back @ step)[:, None]) <= 0.5).all(axis=0)] + step
        for step in product(*map(range, spans))
    ]
    indices = np.concatenate(found).astype(np.int64)
    voxels = np.sort(
        np.ravel_multi_index(tuple(indices[within(STANDARD_SHAPE, indices)].T), STANDARD_SHAPE)
    )
    return Mask.standard(voxels[np.diff(voxels, prepend=-1) > 0])
