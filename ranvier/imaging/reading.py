"""Lesion masks and whole images, from files.

Both come back with their axes running left, anterior and superior, as the standard grid's do.
Nothing later can therefore depend on the orientation in which a file was saved.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.orientations import io_orientation
from numpy.typing import NDArray

from ranvier.imaging.files import unpacked
from ranvier.imaging.grids import Affine, Shape, voxel_volume_mm3
from ranvier.imaging.headers import Header, read_header, stored_blocks
from ranvier.imaging.mask_values import check_extent, faintest_mark, lesions_among
from ranvier.imaging.masks import Mask
from ranvier.schemas.errors import InvalidImageError


@dataclass(frozen=True, eq=False)
class Volume:
    values: NDArray[np.float32]
    affine: Affine


def read_mask(path: Path) -> Mask:
    """The lesions of a binary mask, a mask of numbered lesions or a probability map."""
    with unpacked(path) as stream:
        header = read_header(stream)
        positions, values = map(np.concatenate, zip(*_marked_voxels(stream, header), strict=True))
    turn = _Turn.of(header)
    voxels = turn.positions(np.unravel_index(positions, header.shape, order="F"))
    order = np.argsort(voxels)
    return lesions_among(Mask(turn.shape, turn.affine, voxels[order]), values[order])


def read_volume(path: Path) -> Volume:
    """Every voxel of an image, with 0 where the file has no number."""
    with unpacked(path) as stream:
        header = read_header(stream)
        values = np.empty(math.prod(header.shape), np.float32)
        start = 0
        for block in stored_blocks(stream, header):
            values[start : start + len(block)] = _scaled(block, header)
            start += len(block)
    turn = _Turn.of(header)
    return Volume(turn.array(values.reshape(header.shape, order="F")), turn.affine)


def is_oriented(path: Path) -> bool:
    with unpacked(path) as stream:
        return read_header(stream).oriented


def _marked_voxels(
    stream: BufferedIOBase, header: Header
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float32]]]:
    """The positions in the file and the values of all but the background, block by block."""
    yield np.empty(0, np.int64), np.empty(0, np.float32)
    voxel_mm3 = voxel_volume_mm3(header.affine)
    start = found = 0
    has_numbers = False
    for block in stored_blocks(stream, header):
        if start == 0:
            faintest = faintest_mark(_scaled(block[: header.shape[0]], header))
        # Most of a mask is stored as zeros, and skipping them is most of the speed.
        kept = np.arange(len(block)) if header.intercept else np.flatnonzero(block != 0)
        if len(kept):
            values = _scaled(block[kept], header)
            marked = np.abs(values) >= faintest
            found += int(np.count_nonzero(marked))
            check_extent(found, voxel_mm3)
            yield start + kept[marked], values[marked]
        has_numbers = has_numbers or bool(np.isfinite(block).any())
        start += len(block)
    if not has_numbers:
        raise InvalidImageError("not a lesion mask: no voxel holds a number; make the mask again")


def _scaled(stored: NDArray[Any], header: Header) -> NDArray[np.float32]:
    with np.errstate(all="ignore"):
        values = np.array(stored * np.float64(header.slope) + header.intercept, np.float32)
    values[~np.isfinite(values)] = 0
    return values


@dataclass(frozen=True, eq=False)
class _Turn:
    """The swaps and reversals of axes that bring a file's grid nearest to the standard one."""

    sources: list[int]
    """The file's axis behind each new axis."""
    reversed_axes: list[int]
    shape: Shape
    affine: Affine

    @classmethod
    def of(cls, header: Header) -> "_Turn":
        orientation: Any = io_orientation
        targets = orientation(header.affine)[:, 0]
        x, y, z = sources = np.argsort(targets).tolist()
        shape = header.shape[x], header.shape[y], header.shape[z]
        affine = header.affine[:, [x, y, z, 3]]
        reversed_axes = np.flatnonzero(affine.diagonal()[:3] * (-1, 1, 1) < 0).tolist()
        for axis in reversed_axes:
            affine[:, 3] += affine[:, axis] * (shape[axis] - 1)
            affine[:, axis] *= -1
        return cls(sources, reversed_axes, shape, affine + 0.0)  # Adding 0 turns -0 into 0.

    def positions(self, indices: tuple[NDArray[np.int64], ...]) -> NDArray[np.int64]:
        turned = [indices[source] for source in self.sources]
        for axis in self.reversed_axes:
            turned[axis] = self.shape[axis] - 1 - turned[axis]
        return np.asarray(np.ravel_multi_index(turned, self.shape))

    def array(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.flip(values.transpose(self.sources), tuple(self.reversed_axes))
