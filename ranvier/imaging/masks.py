"""A lesion mask as the list of its voxels. Lesions fill well under 1% of a scan."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

# MNI space as FSL lays it out and as Law (2019) used it: 1 mm voxels, from right to left.
STANDARD_SHAPE = (182, 218, 182)
STANDARD_AFFINE = np.array([[-1.0, 0, 0, 90], [0, 1, 0, -126], [0, 0, 1, -72], [0, 0, 0, 1]])


@dataclass(frozen=True, eq=False)
class Mask:
    shape: tuple[int, int, int]
    affine: NDArray[np.float64]
    """From voxel indices to millimetres right, anterior and superior."""
    voxels: NDArray[np.int64]
    """The lesion voxels, as increasing positions in the C-ordered grid."""

    @classmethod
    def standard(cls, voxels: NDArray[np.int64]) -> Self:
        return cls(STANDARD_SHAPE, STANDARD_AFFINE, voxels)

    def indices(self) -> NDArray[np.int64]:
        """One row of (i, j, k) for each lesion voxel."""
        return np.column_stack(np.unravel_index(self.voxels, self.shape))

    def dense(self) -> NDArray[np.bool_]:
        grid = np.zeros(self.shape, np.bool_)
        grid.flat[self.voxels] = True
        return grid
