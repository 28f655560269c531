"""New and enlarging lesions, between two masks on one grid.

Outlines of an unchanged lesion differ between scans by a voxel or two, so only tissue beyond a
margin around the earlier lesions is evidence. A later lesion counts, once, if one piece of such
tissue is at least a 3 mm ball in volume, and either a fifth of that lesion or an 8 mm ball.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ranvier.imaging.grids import same_affine, voxel_sizes_mm, voxel_volume_mm3
from ranvier.imaging.lesions import lesion_numbers
from ranvier.imaging.masks import Mask

_MARGIN_MM = 2
_SMALLEST_PIECE_MM3 = math.pi / 6 * 3**3  # The diagnostic criteria's smallest lesion.
_SURE_PIECE_MM3 = math.pi / 6 * 8**3  # A lesion that arises at the edge of a confluent one.
_SMALLEST_SHARE = 0.2
_TRIAL_SHIFT_MM = 3


def new_or_enlarging(
    earlier: Mask, later: Mask, resolution_mm: NDArray[np.float64]
) -> list[NDArray[np.int64]]:
    """The new voxels of each lesion that counts. The margin is at least `resolution_mm`."""
    beyond = _beyond_margin(earlier, later, np.maximum(resolution_mm, _MARGIN_MM))
    if not len(beyond):
        return []
    lesions = lesion_numbers(later)
    pieces = lesion_numbers(replace(later, voxels=later.voxels[beyond]))
    piece_voxels = np.bincount(pieces)[pieces]
    piece_mm3 = piece_voxels * voxel_volume_mm3(later.affine)
    share = piece_voxels / np.bincount(lesions)[lesions[beyond]]
    counts = (piece_mm3 >= _SMALLEST_PIECE_MM3) & (
        (share >= _SMALLEST_SHARE) | (piece_mm3 >= _SURE_PIECE_MM3)
    )
    voxels, owners = later.voxels[beyond[counts]], lesions[beyond[counts]]
    return [voxels[owners == lesion] for lesion in np.unique(owners)]


def lie_in_register(earlier: Mask, later: Mask) -> bool:
    """Whether two masks share a grid, and the head seems to lie alike in both.

    One scanner gives the same grid at every visit, wherever the head is. So half of the smaller
    mask must lie in the other, and a shift of 3 mm along any axis must not improve on that.
    """
    if earlier.shape != later.shape or not same_affine(earlier.affine, later.affine):
        return False

    def overlap(shift: int) -> int:
        return len(np.intersect1d(earlier.voxels + shift, later.voxels, assume_unique=True))

    steps = np.maximum(1, np.round(_TRIAL_SHIFT_MM / voxel_sizes_mm(later.affine))).astype(int)
    shifts = steps * (later.shape[1] * later.shape[2], later.shape[2], 1)
    unshifted = overlap(0)
    return 2 * unshifted >= min(len(earlier.voxels), len(later.voxels)) and all(
        overlap(shift) <= unshifted for shift in (*shifts, *-shifts)
    )


def _beyond_margin(earlier: Mask, later: Mask, margin_mm: NDArray[np.float64]) -> NDArray[np.intp]:
    """The places in `later.voxels` of those outside the margin of every earlier voxel."""
    added = np.flatnonzero(~np.isin(later.voxels, earlier.voxels, kind="table"))
    if not len(added) or not len(earlier.voxels):
        return added
    in_margins = voxel_sizes_mm(later.affine) / margin_mm
    tree = KDTree(earlier.indices() * in_margins, balanced_tree=False, compact_nodes=False)
    points = replace(later, voxels=later.voxels[added]).indices() * in_margins
    distances, _ = tree.query(points, distance_upper_bound=1.001)
    return np.asarray(added[np.isinf(distances)])
