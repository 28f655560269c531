"""What the values of a file sent as a lesion mask mean, and whether it is one at all."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ranvier.imaging.labels import NUCLEI
from ranvier.imaging.lesions import touching_pairs
from ranvier.imaging.masks import Mask
from ranvier.schemas.errors import InvalidImageError
from ranvier.schemas.events import Mri
from ranvier.schemas.measures import measures_of

_THRESHOLD = 0.5
_FAINT = 0.1
_LARGEST_LOAD_MM3 = measures_of(Mri)["lesion_volume_mm3"].high
_MOST_MARKED_VOXELS = 5_000_000  # Bounds the memory taken when voxels are under 0.43 mm.
_OVERSHOOT = 0.5  # Spline resampling takes a mask a little below 0 and above 1.
_MOST_UNEQUAL_NEIGHBOURS = 0.1
_CURE = "send a mask with 0 outside lesions, or probabilities from 0 to 1"


def faintest_mark(edge: NDArray[np.float32]) -> float:
    """The value below which all is background, given one edge of the grid.

    Faint voxels are not lesion, but a brain full of them betrays an image scaled from 0 to 1.
    An image's edge is dark air, so if the edge is faint too, this is a probability map's floor.
    """
    return _THRESHOLD if edge.max() >= _FAINT else _FAINT


def check_extent(marked_voxels: int, voxel_mm3: float) -> None:
    limit_mm3 = min(_LARGEST_LOAD_MM3, _MOST_MARKED_VOXELS * voxel_mm3)
    if marked_voxels * voxel_mm3 > limit_mm3:
        raise InvalidImageError(
            f"not a lesion mask: it marks over {limit_mm3 / 1000:.0f} mL, as an image, a brain "
            f"mask or an anatomical label map does; {_CURE}"
        )


def lesions_among(marked: Mask, values: NDArray[np.float32]) -> Mask:
    """The lesions, given every voxel that is not background and its value."""
    if values.min(initial=0) < -_OVERSHOOT:
        raise InvalidImageError(f"not a lesion mask: it has negative values; {_CURE}")
    if values.max(initial=0) >= 1 + _OVERSHOOT and np.ptp(values) > 0:
        _check_numbered_lesions(marked, values)
    return replace(marked, voxels=marked.voxels[values >= _THRESHOLD])


def _check_numbered_lesions(marked: Mask, values: NDArray[np.float32]) -> None:
    """A lesion's number is the same throughout it, whereas intensities vary from voxel to voxel."""
    one, other = touching_pairs(marked, connectivity=6)
    if np.count_nonzero(values[one] != values[other]) > _MOST_UNEQUAL_NEIGHBOURS * len(one):
        raise InvalidImageError(
            f"not a lesion mask: its values run up to {values.max():g} and vary from voxel to "
            f"voxel, as an image's do; {_CURE}"
        )
    # Lesions are numbered from 1, which FreeSurfer's tools never assign.
    numbers = set(np.unique(values.round()).tolist())
    if 1 not in numbers and numbers >= set(NUCLEI.values()):
        raise InvalidImageError(
            "not a lesion mask: it has FreeSurfer's labels of the deep grey nuclei; "
            "send it as `segmentation`"
        )
