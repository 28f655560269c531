"""What the networks of Law (2019) read: a smoothed map of the distance to the nearest lesion."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ranvier.imaging.masks import Mask

MAP_SHAPE = (96, 112, 96)


def distance_map(standard: Mask) -> NDArray[np.float32]:
    lesions = standard.dense()
    signed = ndimage.distance_transform_edt(~lesions) - ndimage.distance_transform_edt(lesions)
    halved = ndimage.gaussian_filter(signed, 2)[::2, ::2, ::2]
    return np.pad(halved, [(2, 3), (1, 2), (2, 3)]).astype(np.float32)
