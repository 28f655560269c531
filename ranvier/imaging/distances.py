"""The exact signed Euclidean distance transform, for masks that are nearly empty.

A squared distance is a sum over the axes, so its minimum is taken one axis at a time, in integers.
Outside the lesions, only the rows and slices that hold a lesion can give the minimum, and trying
each of those for hundreds of lines at once is quicker than the usual linear-time scan of each line,
which cannot be vectorised. Inside, a short search around each lesion voxel is enough.
"""

import numpy as np
from numpy.typing import NDArray

from ranvier.imaging.masks import Mask
from ranvier.schemas.compiled import compiled

Squares = NDArray[np.int32]
Places = NDArray[np.int64]

_LINES_AT_ONCE = 1024  # Few enough that four sources stay in the fastest cache.


def signed_distances(mask: Mask) -> NDArray[np.float32]:
    """In voxels: to the nearest lesion, or, negated, from a lesion to the nearest voxel outside.

    Where there is no such voxel, as in an empty mask, the distance is the grid's diagonal.
    """
    farthest = sum(side**2 for side in mask.shape)
    squares = np.full(mask.shape, farthest, np.int32)
    _fill_outside(squares, mask.voxels, farthest)
    _fill_inside(squares.ravel(), mask.shape, mask.voxels, farthest)
    return _signed_roots(squares.ravel()).reshape(mask.shape)


@compiled
def _fill_outside(squares: Squares, voxels: Places, farthest: int) -> None:
    depth, height, width = squares.shape
    rows, along_rows = _squares_along_rows(voxels, width, farthest)
    slices = np.unique(rows // height)
    within_slices = np.full((len(slices), height, width), farthest, np.int32)
    for index, number in enumerate(slices):
        first, end = np.searchsorted(rows, np.array([number, number + 1]) * height)
        _spread(along_rows[first:end], rows[first:end] % height, within_slices[index])
    _spread(within_slices.reshape(len(slices), height * width), slices, squares.reshape(depth, -1))


@compiled
def _squares_along_rows(voxels: Places, width: int, farthest: int) -> tuple[Places, Squares]:
    """The rows that hold a lesion, and the squared distances to it within each."""
    rows = np.unique(voxels // width)
    squares = np.full((len(rows), width), farthest, np.int32)
    for voxel in voxels:
        row, place = squares[np.searchsorted(rows, voxel // width)], voxel % width
        for k in range(width):
            row[k] = min(row[k], _beyond(0, k - place))
    return rows, squares


@compiled
def _spread(sources: Squares, places: Places, squares: Squares) -> None:
    """Lower `squares[i, line]` to the least of `sources[s, line] + (i - places[s])²`."""
    last = len(places) - 1
    for start in range(0, squares.shape[1], _LINES_AT_ONCE):
        end = start + _LINES_AT_ONCE
        # Four sources share each load and store of `least`. The last may be tried more than once.
        for a in range(0, len(places), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            A, B = sources[a, start:end], sources[b, start:end]
            C, D = sources[c, start:end], sources[d, start:end]
            for i in range(len(squares)):
                least = squares[i, start:end]
                to_a, to_b, to_c, to_d = i - places[a], i - places[b], i - places[c], i - places[d]
                for line in range(len(least)):
                    least[line] = min(
                        least[line],
                        _beyond(A[line], to_a),
                        _beyond(B[line], to_b),
                        _beyond(C[line], to_c),
                        _beyond(D[line], to_d),
                    )


@compiled
def _beyond(square: int, step: int) -> np.int32:
    # Without the cast, numba widens the sum, and half as many lines fit in a vector.
    return np.int32(square + step * step)


@compiled
def _fill_inside(squares: Squares, shape: tuple[int, ...], voxels: Places, farthest: int) -> None:
    """Give each lesion voxel its squared depth, negated. The rest are positive, and 0 deep."""
    depths = np.full(len(voxels), farthest, np.int32)
    squares[voxels] = -depths
    stride = len(squares)
    for side in shape:
        stride //= side
        for index, voxel in enumerate(voxels):
            place, step = voxel // stride % side, 1
            while step < side and step**2 < depths[index]:
                for offset in (-step, step):
                    if 0 <= place + offset < side:
                        beyond = max(0, -squares[voxel + offset * stride])
                        depths[index] = min(depths[index], beyond + step**2)
                step += 1
        squares[voxels] = -depths


@compiled
def _signed_roots(squares: Squares) -> NDArray[np.float32]:
    roots = np.empty(len(squares), np.float32)
    for index in range(len(squares)):
        square = np.float32(squares[index])
        roots[index] = np.copysign(np.sqrt(np.abs(square)), square)
    return roots
