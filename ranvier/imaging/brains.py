"""A brain image at about 2 mm, which is all that an affine fit needs, and how well two agree."""

from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ranvier.imaging.grids import Affine, Shape, voxel_sizes_mm, voxel_volume_mm3
from ranvier.imaging.masks import STANDARD_AFFINE
from ranvier.imaging.reading import Volume
from ranvier.imaging.template import template
from ranvier.schemas.errors import InvalidImageError

_VOXEL_MM = 2
_HISTOGRAM_BINS = 16


@dataclass(frozen=True, eq=False)
class Brain:
    values: NDArray[np.float32]
    """From 0, the background, to 1, whatever the scanner's scale."""
    inside: NDArray[np.bool_]
    """All that is not background. That is the whole head if the skull is still on."""
    affine: Affine

    @property
    def volume_ml(self) -> float:
        return np.count_nonzero(self.inside) * voxel_volume_mm3(self.affine) / 1000


@dataclass(frozen=True, slots=True)
class Agreement:
    overlap: float
    """Dice's coefficient of the two brains' outlines."""
    shared_bits: float
    """Mutual information of the intensities deep inside, where the outline cannot help."""


def brain_of(image: Volume, brain_mask: Volume | None = None) -> Brain:
    coarse = _coarsened(image)
    values = coarse.values
    if brain_mask is not None:
        values = values * (resampled(brain_mask, values.shape, coarse.affine) >= 0.5)
    bright = values[values > max(values.mean(), 0)]
    if not len(bright):
        return Brain(np.zeros_like(values), np.zeros(values.shape, np.bool_), coarse.affine)
    typical, brightest = np.percentile(bright, [50, 99.5])
    inside = ndimage.binary_fill_holes(values > typical / 4)
    return Brain(np.clip(values / brightest, 0, 1, dtype=np.float32), inside, coarse.affine)


def brain_mask_of(file: Volume) -> Volume:
    """1 inside the brain and 0 outside, from a mask, a probability map or a label map."""
    inside = Volume((file.values >= 0.5).astype(np.float32), file.affine)
    millilitres = np.count_nonzero(inside.values) * voxel_volume_mm3(file.affine) / 1000
    if millilitres < 500:
        raise InvalidImageError(
            f"it marks {millilitres:.0f} mL, too little for a brain; send a mask of the whole brain"
        )
    return _coarsened(inside)


@cache
def template_brain() -> Brain:
    return brain_of(Volume(template().astype(np.float32), STANDARD_AFFINE))


def agreement(brain: Brain, to_mni: Affine) -> Agreement:
    """How well a brain matches the template once `to_mni` has moved it."""
    fixed = template_brain()
    affine = to_mni @ brain.affine
    inside, values = (
        resampled(Volume(array.astype(np.float32), affine), fixed.inside.shape, fixed.affine)
        for array in (brain.inside, brain.values)
    )
    both = np.count_nonzero((inside >= 0.5) & fixed.inside)
    overlap = float(2 * both / (np.count_nonzero(inside >= 0.5) + np.count_nonzero(fixed.inside)))
    deep = ndimage.binary_erosion(fixed.inside, iterations=5)
    return Agreement(overlap, _mutual_information(values[deep], fixed.values[deep]))


def resampled(image: Volume, shape: Shape, affine: Affine) -> NDArray[np.float32]:
    to_voxels = np.linalg.solve(image.affine, affine)
    return np.asarray(ndimage.affine_transform(image.values, to_voxels, 0, shape, order=1))


def _coarsened(image: Volume) -> Volume:
    """Means over blocks of voxels."""
    factors = np.maximum(1, np.floor(_VOXEL_MM / voxel_sizes_mm(image.affine) + 0.4)).astype(int)
    factors = np.minimum(factors, image.values.shape)
    values = image.values
    for axis, factor in enumerate(factors):
        rows = np.moveaxis(values, axis, 0)
        end = len(rows) // factor * factor
        parts = (rows[first:end:factor] / np.float32(factor) for first in range(factor))
        values = np.moveaxis(reduce(np.add, parts), 0, axis)
    to_fine = np.diag([*factors, 1.0])
    to_fine[:3, 3] = (factors - 1) / 2
    return Volume(np.ascontiguousarray(values), image.affine @ to_fine)


def _mutual_information(one: NDArray[Any], other: NDArray[Any]) -> float:
    joint = np.histogram2d(one, other, _HISTOGRAM_BINS, [(0, 1), (0, 1)])[0] / len(one)
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    seen = joint > 0
    return float((joint[seen] * np.log2(joint[seen] / independent[seen])).sum())
