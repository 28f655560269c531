"""What the compact network reads: how a scan's lesions are spread over centimetre cubes."""

import math

import numpy as np
from numpy.typing import NDArray

from ranvier.imaging.grids import transformed, within
from ranvier.imaging.masks import Mask

LESION_MAP_SHAPE = (8, 20, 16)
CELL_MM = 10

_CORNER_MM = np.array([0, -116, -72])
_LENGTH = 2


def lesion_map(standard: Mask) -> NDArray[np.float32]:
    """The fourth root of each cell's lesion volume, scaled so that every map has one length.

    The scaling leaves how much lesion there is to the features that measure it. The root lets a
    small lesion in a bad place be seen beside a large one elsewhere. The hemispheres are added
    up, which halves what must be learnt.
    """
    mm = transformed(standard.affine, standard.indices())
    mm[:, 0] = np.abs(mm[:, 0])
    cells = ((mm - _CORNER_MM) // CELL_MM).astype(np.int64)
    positions = np.ravel_multi_index(cells[within(LESION_MAP_SHAPE, cells)].T, LESION_MAP_SHAPE)
    roots = np.bincount(positions, minlength=math.prod(LESION_MAP_SHAPE)) ** 0.25
    scale = _LENGTH / max(float(np.linalg.norm(roots)), 1)
    return np.asarray(roots * scale, np.float32).reshape(LESION_MAP_SHAPE)
