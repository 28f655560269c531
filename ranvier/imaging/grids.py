"""Where a grid's voxels lie in the head."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, int, int]
Affine = NDArray[np.float64]


def voxel_sizes_mm(affine: Affine) -> NDArray[np.float64]:
    return np.asarray(np.linalg.norm(affine[:3, :3], axis=0))


def voxel_volume_mm3(affine: Affine) -> float:
    return float(abs(np.linalg.det(affine[:3, :3])))


def transformed(affine: NDArray[Any], points: NDArray[Any]) -> NDArray[np.float64]:
    """Each row of `points`, taken through `affine`."""
    return np.asarray(points @ affine[:3, :3].T + affine[:3, 3])


def within(shape: Shape, indices: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.asarray(((indices >= 0) & (indices < shape)).all(axis=1))


def same_affine(one: Affine, other: Affine) -> bool:
    """Equal but for the single precision in which headers store them."""
    return np.allclose(one[:, :3], other[:, :3], atol=1e-5) and np.allclose(one, other, atol=1e-2)
