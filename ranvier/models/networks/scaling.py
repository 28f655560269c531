"""Scaling each voxel, or each clinical predictor, by its median and IQR in the training data."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

VALUES_IN_MEMORY = 2**26

# Distance maps are promised to 0.001 mm, and dividing by less would magnify their rounding.
_LEAST_SPREAD = 1e-3


class RobustScaling(nn.Module):
    """Its statistics are buffers: saved with the weights, but not among the parameters."""

    median: Tensor
    spread: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("median", torch.zeros(shape))
        self.register_buffer("spread", torch.ones(shape))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.median) / self.spread

    def fit(self, sample: Callable[[int], NDArray[Any]], count: int) -> None:
        """Exact quartiles in bounded memory: a larger cohort is read again for each slab of voxels.

        What does not vary, such as a map's padding, is centred and left unscaled.
        """
        quartiles = np.empty((3, self.median.numel()), np.float32)
        width = max(1, VALUES_IN_MEMORY // count)
        for start in range(0, quartiles.shape[1], width):
            columns = slice(start, min(start + width, quartiles.shape[1]))
            quartiles[:, columns] = _quartiles(sample, count, columns)
        lower, median, upper = torch.from_numpy(quartiles).view(3, *self.median.shape)
        self.median.copy_(median)
        self.spread.copy_(torch.where(upper - lower < _LEAST_SPREAD, 1, upper - lower))


def _quartiles(sample: Callable[[int], NDArray[Any]], count: int, columns: slice) -> NDArray[Any]:
    slab = np.empty((count, columns.stop - columns.start), np.float32)
    for row in range(count):
        slab[row] = sample(row).ravel()[columns]
    return np.quantile(slab, [0.25, 0.5, 0.75], axis=0, overwrite_input=True)
