"""Lesion volume and count, worked out from the lesions' voxels alone."""

from itertools import product
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ranvier.imaging.grids import voxel_volume_mm3
from ranvier.imaging.masks import Mask

Connectivity = Literal[6, 26]
"""Voxels are of one lesion if they share a face (6), or as little as a corner (26)."""


def lesion_volume_mm3(mask: Mask) -> float:
    return len(mask.voxels) * voxel_volume_mm3(mask.affine)


def lesion_count(mask: Mask, connectivity: Connectivity = 26) -> int:
    return int(lesion_numbers(mask, connectivity).max(initial=-1)) + 1


def lesion_numbers(mask: Mask, connectivity: Connectivity = 26) -> NDArray[np.int32]:
    """The lesion, counted from 0, to which each of the mask's voxels belongs."""
    one, other = touching_pairs(mask, connectivity)
    touching = coo_array((np.ones(len(one), np.bool_), (one, other)), [len(mask.voxels)] * 2)
    return np.asarray(connected_components(touching, directed=False)[1])


def touching_pairs(
    mask: Mask, connectivity: Connectivity
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Each pair of neighbouring voxels once, as places in `mask.voxels`."""
    # A spare row and column keep the end of one row from touching the start of the next.
    strides = np.array([(mask.shape[1] + 1) * (mask.shape[2] + 1), mask.shape[2] + 1, 1])
    positions = mask.indices() @ strides
    ones, others = [], []
    for step in product((-1, 0, 1), repeat=3):
        if step > (0, 0, 0) and (connectivity == 26 or step.count(0) == 2):
            wanted = positions + strides @ step
            places = np.searchsorted(positions, wanted)
            found = np.flatnonzero(positions.take(places, mode="clip") == wanted)
            ones.append(found.astype(np.int32))
            others.append(places[found].astype(np.int32))
    return np.concatenate(ones), np.concatenate(others)
