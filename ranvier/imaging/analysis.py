"""Everything that a scan's files say, worked out once and small enough to keep."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from ranvier.imaging.brains import Brain, brain_mask_of, brain_of
from ranvier.imaging.grids import Affine, voxel_sizes_mm
from ranvier.imaging.lesions import Connectivity, lesion_count, lesion_volume_mm3
from ranvier.imaging.masks import Mask
from ranvier.imaging.new_lesions import lie_in_register, new_or_enlarging
from ranvier.imaging.reading import is_oriented, read_mask, read_volume
from ranvier.imaging.resampling import to_standard
from ranvier.imaging.segmentations import read_segmentation
from ranvier.imaging.standard_space import Placement, as_declared, by_registration
from ranvier.schemas.errors import InvalidImageError
from ranvier.schemas.events import Mri
from ranvier.schemas.measures import measures_of


class InvalidFileError(InvalidImageError):
    def __init__(self, file_field: str, cause: InvalidImageError) -> None:
        super().__init__(f"{file_field}: {cause}")
        self.file_field = file_field


@dataclass(frozen=True)
class ScanFiles:
    lesion_mask: Path | None = None
    image: Path | None = None
    brain_mask: Path | None = None
    segmentation: Path | None = None
    space: Literal["native", "mni"] | None = None


@dataclass(frozen=True, eq=False)
class Analysis:
    measures: dict[str, float]
    """By the names of the `Mri` event's fields, and within their ranges."""
    native: Mask | None = None
    standard: Mask | None = None
    """The lesions on the standard grid, only when their place there can be trusted."""
    why_not_standard: str | None = None
    lacks_extra: bool = False
    """The scan would have been registered, had SimpleITK been installed."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The cause, for each measure that the files should have given and did not."""
    to_mni: Affine | None = None
    """From the files' millimetres to MNI's, as declared or as fitted, trusted or not."""

    @property
    def is_declared_mni(self) -> bool:
        return self.to_mni is not None and np.array_equal(self.to_mni, np.eye(4))

    def to_bytes(self) -> bytes:
        stored = {each.name: getattr(self, each.name) for each in fields(self)}
        stored |= {name: _packed(stored[name]) for name in ("native", "standard")}
        return msgspec.msgpack.encode(stored, enc_hook=np.ndarray.tolist, order="deterministic")

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        stored = msgspec.msgpack.decode(content)
        stored |= {name: _unpacked(stored[name]) for name in ("native", "standard")}
        stored["to_mni"] = stored["to_mni"] and np.array(stored["to_mni"])
        return cls(**stored)


def analyse(files: ScanFiles, connectivity: Connectivity = 26) -> Analysis:
    """Measure a scan in its own space, and place its lesions in standard space if that is safe."""
    measures: dict[str, float] = {}
    left_out: dict[str, str] = {}
    if files.segmentation:
        with _naming("segmentation"):
            segmentation = read_segmentation(files.segmentation)
        measures |= segmentation.measures
        left_out |= segmentation.left_out
    native = standard = None
    if files.lesion_mask:
        with _naming("lesion_mask"):
            native = read_mask(files.lesion_mask)
        measures["lesion_volume_mm3"] = lesion_volume_mm3(native)
        measures["lesion_count"] = lesion_count(native, connectivity)
    placement = _placement(files, native)
    if native and not placement.fault:
        standard = to_standard(native, placement.to_mni)
    left_out |= _out_of_range(measures)
    return Analysis(
        {name: _rounded(name, value) for name, value in measures.items() if name not in left_out},
        native,
        standard,
        placement.fault,
        placement.lacks_extra,
        left_out,
        placement.to_mni,
    )


def count_new_lesions(earlier: Analysis, later: Analysis) -> int | None:
    """New and enlarging lesions, or None if the two scans cannot be compared."""
    lesions = new_lesions(earlier, later)
    if lesions is None or _out_of_range({"new_lesions": len(lesions)}):
        return None
    return len(lesions)


def new_lesions(earlier: Analysis, later: Analysis) -> list[NDArray[np.int64]] | None:
    """The new voxels of each: on the standard grid if they share it, else on the later's."""
    if not (earlier.native and later.native):
        return None
    before, after = earlier.native, later.native
    resolution_mm = np.maximum(voxel_sizes_mm(before.affine), voxel_sizes_mm(after.affine))
    if earlier.standard and later.standard and share_standard_space(earlier, later):
        return new_or_enlarging(earlier.standard, later.standard, resolution_mm)
    # With no lesions in one of the scans, it does not matter how the head lay.
    if not (len(before.voxels) and len(after.voxels)) or lie_in_register(before, after):
        return new_or_enlarging(before, after, resolution_mm)
    return None


def share_standard_space(earlier: Analysis, later: Analysis) -> bool:
    """Another tool's MNI lies millimetres from ours, which would make old lesions look new."""
    if not (earlier.standard and later.standard):
        return False
    return earlier.is_declared_mni == later.is_declared_mni


def why_not_compared(earlier: Analysis, later: Analysis) -> str:
    """The cause when `count_new_lesions` gives None."""
    if later.why_not_standard:
        return f"the scans do not lie in register, and for this one, {later.why_not_standard}"
    if earlier.why_not_standard:
        return f"the scans do not lie in register, and for the previous, {earlier.why_not_standard}"
    if not share_standard_space(earlier, later):
        return "one scan was declared `mni` and the other registered here; send both in one way"
    return "there are too many to be believed"


def read_brain(image: Path, brain_mask: Path | None) -> Brain:
    with _naming("brain_mask"):
        inside = brain_mask_of(read_volume(brain_mask)) if brain_mask else None
    with _naming("image"):
        return brain_of(read_volume(image), inside)


def _placement(files: ScanFiles, native: Mask | None) -> Placement:
    if not (files.lesion_mask and native):
        return Placement(fault="the scan has no `lesion_mask`; send one to have its lesions placed")
    brain = read_brain(files.image, files.brain_mask) if files.image else None
    if not all(is_oriented(path) for path in (files.lesion_mask, files.image) if path):
        return Placement(
            fault="a header gives no orientation, so left cannot be told from right; "
            "export the files again with a qform or an sform"
        )
    if files.space == "mni":
        return as_declared(native, brain)
    if brain:
        return by_registration(native, brain)
    return Placement(
        fault="a mask alone cannot be registered; send the `image` on which it was drawn, without "
        "the skull or with a `brain_mask`, or set `space: mni` if it is in MNI space already"
    )


@contextmanager
def _naming(file_field: str) -> Iterator[None]:
    try:
        yield
    except InvalidImageError as error:
        raise InvalidFileError(file_field, error) from None


def _out_of_range(measures: dict[str, float]) -> dict[str, str]:
    declared = measures_of(Mri)
    return {
        name: f"{value:g} is outside {declared[name].low:g} to {declared[name].high:g}"
        for name, value in measures.items()
        if not declared[name].low <= value <= declared[name].high
    }


def _rounded(name: str, value: float) -> float:
    """To what a header's single precision can support."""
    return round(value, 1 if name.endswith("_mm3") else 4)


def _packed(mask: Mask | None) -> list[Any] | None:
    if mask is None:
        return None
    gaps = np.diff(mask.voxels, prepend=0).astype("<u4")  # Mostly 1, so they compress well.
    return [mask.shape, mask.affine, zlib.compress(gaps.tobytes(), 1)]


def _unpacked(packed: list[Any] | None) -> Mask | None:
    if packed is None:
        return None
    shape, affine, gaps = packed
    voxels = np.frombuffer(zlib.decompress(gaps), "<u4").cumsum(dtype=np.int64)
    return Mask(tuple(shape), np.array(affine), voxels)
