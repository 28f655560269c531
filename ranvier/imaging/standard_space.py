"""Whether a scan's lesions can be placed in MNI space, and why not."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ranvier.imaging.brains import Brain, agreement
from ranvier.imaging.extra import MissingExtraError, require
from ranvier.imaging.grids import Affine, transformed, voxel_volume_mm3, within
from ranvier.imaging.masks import STANDARD_AFFINE, STANDARD_SHAPE, Mask
from ranvier.imaging.template import template, template_fluid

_LARGEST_BRAIN_ML = 2200  # The template, at 1,890 mL, is itself larger than nearly any brain.
_SMALLEST_BRAIN_ML = 600
_LEAST_OVERLAP = 0.9
_LEAST_SHARED_BITS = 0.07
_MOST_OUTSIDE_SHARE = 0.1
_MOST_IN_FLUID_SHARE, _NEGLIGIBLE_IN_FLUID_MM3 = 0.05, 500

_SEND_NATIVE = "send it with `space: native` and its `image`, to be registered"


@dataclass(frozen=True, eq=False)
class Placement:
    to_mni: Affine | None = None
    """Kept even when it is not trusted, so that the failure can be looked at."""
    fault: str | None = None
    lacks_extra: bool = False


def as_declared(mask: Mask, brain: Brain | None) -> Placement:
    """Check the claim that a scan is in MNI space already."""
    to_mni = np.eye(4)
    if brain and (fault := _size_fault(brain)):
        return Placement(to_mni, fault)
    fault = _brain_fault(brain, to_mni) if brain else _lesions_in_fluid(mask)
    fault = _lesions_outside(mask, to_mni) or fault
    return Placement(to_mni, fault and f"declared `space: mni`, but {fault}; {_SEND_NATIVE}")


def by_registration(mask: Mask, brain: Brain) -> Placement:
    if fault := _size_fault(brain):
        return Placement(fault=fault)
    try:
        require("SimpleITK", "registering a scan")
    except MissingExtraError as missing:
        return Placement(fault=str(missing), lacks_extra=True)
    from ranvier.imaging.registration import register

    to_mni = register(brain)
    fault = "no fit was found" if to_mni is None else _brain_fault(brain, to_mni)
    if fault or to_mni is None:
        cure = "if the skull is on, send a `brain_mask`; else check the header's orientation"
        return Placement(to_mni, f"registration failed its check: {fault}; {cure}")
    fault = _lesions_outside(mask, to_mni)
    cure = "send the image on which the mask was drawn"
    return Placement(to_mni, fault and f"the image was registered, but {fault}; {cure}")


def _size_fault(brain: Brain) -> str | None:
    """An affine can shrink a whole head to the outline of a brain, so overlap cannot tell."""
    if brain.volume_ml > _LARGEST_BRAIN_ML:
        return (
            f"the image shows {brain.volume_ml:,.0f} mL of tissue, more than a brain, so the skull "
            "seems to be on; send a `brain_mask`, or an image with the skull removed"
        )
    if brain.volume_ml < _SMALLEST_BRAIN_ML:
        return (
            f"the image shows {brain.volume_ml:,.0f} mL of tissue, less than a brain; send an "
            "`image` of the whole brain, and any `brain_mask` in the same space"
        )
    return None


def _brain_fault(brain: Brain, to_mni: Affine) -> str | None:
    found = agreement(brain, to_mni)
    if found.overlap < _LEAST_OVERLAP:
        return (
            f"the image's brain overlaps the template's by {found.overlap:.2f} "
            f"(Dice), where {_LEAST_OVERLAP:.2f} is needed"
        )
    if found.shared_bits < _LEAST_SHARED_BITS:
        return (
            f"the inside of the brain does not match the template's ({found.shared_bits:.2f} bits "
            f"of mutual information, where {_LEAST_SHARED_BITS:.2f} are needed)"
        )
    return None


def _lesions_outside(mask: Mask, to_mni: Affine) -> str | None:
    outside = len(mask.voxels) - np.count_nonzero(template().flat[_positions(mask, to_mni)])
    if outside <= _MOST_OUTSIDE_SHARE * len(mask.voxels):
        return None
    return (
        f"{outside / len(mask.voxels):.0%} of the lesion volume lies outside the template's brain"
    )


def _lesions_in_fluid(mask: Mask) -> str | None:
    """A brain that was never enlarged to the template's size has lesions in its ventricles."""
    voxels = np.count_nonzero(template_fluid().flat[_positions(mask, np.eye(4))])
    if (
        voxels <= _MOST_IN_FLUID_SHARE * len(mask.voxels)
        or voxels * voxel_volume_mm3(mask.affine) <= _NEGLIGIBLE_IN_FLUID_MM3
    ):
        return None
    return (
        f"{voxels / len(mask.voxels):.0%} of the lesion volume lies in the template's ventricles "
        "and sulci"
    )


def _positions(mask: Mask, to_mni: Affine) -> NDArray[np.int64]:
    """The standard voxel nearest to each lesion voxel, for those that fall on the grid."""
    forward = np.linalg.solve(STANDARD_AFFINE, to_mni @ mask.affine)
    indices = transformed(forward, mask.indices()).round().astype(np.int64)
    on_grid = indices[within(STANDARD_SHAPE, indices)]
    return np.asarray(np.ravel_multi_index(tuple(on_grid.T), STANDARD_SHAPE))
