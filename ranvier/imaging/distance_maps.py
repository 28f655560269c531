"""What the networks of Law (2019) read: a smoothed map of the distance to the nearest lesion."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from ranvier.imaging.distances import signed_distances
from ranvier.imaging.masks import STANDARD_SHAPE, Mask

MAP_SHAPE = (96, 112, 96)
SIGMA_VOXELS = 2


def distance_map(standard: Mask) -> NDArray[np.float32]:
    """Millimetres, negative in lesions: smoothed, at every second voxel, centred among zeros."""
    if standard.shape != STANDARD_SHAPE:
        raise ValueError(f"expected a mask on the grid {STANDARD_SHAPE}, got {standard.shape}")
    volume = signed_distances(standard)
    for side, padded in zip(STANDARD_SHAPE, MAP_SHAPE, strict=True):
        # Each product takes the first axis and gives it back last, so three restore the order.
        volume = volume.reshape(side, -1).T @ _smoothing_and_halving(side, padded)
    return volume.reshape(MAP_SHAPE)


@cache
def _smoothing_and_halving(side: int, padded: int) -> NDArray[np.float32]:
    """Smoothing, halving and padding along one axis are all linear, and so are one matrix."""
    halved = gaussian_filter1d(np.eye(side), SIGMA_VOXELS)[:, ::2]
    before = (padded - halved.shape[1]) // 2
    matrix = np.zeros((side, padded), np.float32)
    matrix[:, before : before + halved.shape[1]] = halved
    return matrix
