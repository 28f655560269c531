"""Where lesions can form in the ICBM152 brain (Fonov 2011), on FSL's 2 mm grid of MNI space."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ranvier.clinical.series import Flags, Floats, Ints
from ranvier.imaging.grids import transformed
from ranvier.imaging.masks import STANDARD_AFFINE
from ranvier.imaging.template import template

SHAPE = (91, 109, 91)
AFFINE = STANDARD_AFFINE @ np.diag([2, 2, 2, 1])
VOXEL_MM3 = 8
STRIDES = np.array([SHAPE[1] * SHAPE[2], SHAPE[2], 1])

# The template is unsure of the brainstem, where tracts and nuclei mingle.
_LEAST_WHITE_MATTER = 0.35
_LOWEST_MM = -52

# Each site's centre in the right hemisphere and its spread, in mm, and its share of lesions.
_DISABLING = {
    "corticospinal tract, under the motor cortex": ((22, -24, 52), 6, 0.2),
    "corticospinal tract, corona radiata": ((26, -20, 32), 6, 0.3),
    "corticospinal tract, internal capsule": ((22, -16, 8), 5, 0.15),
    "pons and midbrain": ((6, -27, -28), 6, 0.15),
    "cerebellum and its peduncle": ((20, -50, -35), 7, 0.2),
}
_QUIET = {
    "around the frontal horn": ((20, 30, 8), 7, 0.2),
    "above the ventricle, frontal": ((20, 12, 28), 7, 0.15),
    "around the atrium": ((28, -52, 20), 7, 0.25),
    "around the occipital horn": ((28, -74, 4), 7, 0.1),
    "along the temporal horn": ((42, -24, -10), 7, 0.05),
    "frontal lobe": ((26, 30, 26), 14, 0.15),
    "anywhere": ((20, -15, 25), 45, 0.1),
}


class WhiteMatter(NamedTuple):
    """`voxels` are positions in the C-ordered grid, and `holds` is that grid, flat.

    `disabling` and `quiet` give each voxel's cumulative chance of being a lesion's centre.
    """

    holds: Flags
    voxels: Ints
    disabling: Floats
    quiet: Floats


@cache
def white_matter() -> WhiteMatter:
    mm = transformed(AFFINE, np.indices(SHAPE).reshape(3, -1).T)
    share = template("wm")[::2, ::2, ::2].ravel() / 255
    holds = (share >= _LEAST_WHITE_MATTER) & (mm[:, 2] >= _LOWEST_MM)
    mirrored = np.column_stack([np.abs(mm[holds, 0]), mm[holds, 1:]])
    disabling, quiet = (_cumulative_chance(mirrored, sites) for sites in (_DISABLING, _QUIET))
    return WhiteMatter(holds, np.flatnonzero(holds), disabling, quiet)


def _cumulative_chance(
    mm: Floats, sites: dict[str, tuple[tuple[int, int, int], int, float]]
) -> Floats:
    chance = np.zeros(len(mm))
    for centre, spread, share in sites.values():
        nearness = np.exp(-(((mm - centre) / spread) ** 2).sum(axis=1) / 2)
        chance += share * nearness / nearness.sum()
    cumulative: Floats = chance.cumsum()
    return cumulative / float(cumulative[-1])
