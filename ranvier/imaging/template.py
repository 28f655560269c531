"""The brain that defines MNI space here: ICBM152 2009a, as nilearn ships it, without the skull."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ranvier.imaging.grids import transformed
from ranvier.imaging.masks import STANDARD_AFFINE, STANDARD_SHAPE
from ranvier.imaging.reading import read_volume


@cache
def template(kind: Literal["t1", "gm", "wm"] = "t1") -> NDArray[np.uint8]:
    """The T1 image, or the share of grey or white matter, from 0 to 255 on the standard grid."""
    # Importing nilearn to ask it for the file would take seconds.
    name = f"nilearn/datasets/data/mni_icbm152_{kind}_tal_nlin_sym_09a_converted.nii.gz"
    whole = read_volume(Path(str(distribution("nilearn").locate_file(name))))
    corner = transformed(np.linalg.inv(whole.affine), STANDARD_AFFINE[:3, 3]).round().astype(int)
    cropped = whole.values[tuple(map(slice, corner, corner + STANDARD_SHAPE))]
    values = np.ascontiguousarray(cropped, np.uint8)
    values.flags.writeable = False
    return values


@cache
def template_fluid() -> NDArray[np.bool_]:
    """The ventricles and sulci: voxels of the brain that are less than half tissue."""
    return (template() > 0) & (template("gm").astype(np.int16) + template("wm") < 128)
