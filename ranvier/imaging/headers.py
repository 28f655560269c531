"""What a NIfTI or MGH header says, checked before any voxel is unpacked, and the voxels after it.

nibabel interprets the header. The voxels are streamed in blocks, so that a mask never has to be
in memory whole and no header can claim more memory than the limits allow.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from typing import Any

import numpy as np
from nibabel.freesurfer.mghformat import MGHHeader
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from ranvier.imaging.files import LARGEST_UNPACKED_BYTES, TRUNCATED
from ranvier.imaging.grids import Affine, Shape, voxel_sizes_mm, voxel_volume_mm3
from ranvier.schemas.errors import InvalidImageError

MOST_VOXELS = 512**3
SMALLEST_VOXEL_MM, LARGEST_VOXEL_MM = 0.1, 12
WIDEST_MM = 600

_BLOCK_VOXELS = 2**16
_LONGEST_FOOTER_BYTES = 2**22  # FreeSurfer appends its commands and a colour table.
_MM_PER_UNIT_CODE = {1: 1000, 3: 0.001}  # Metres and microns. No unit means millimetres.
_MGH_VERSION, _MGH_HEADER_BYTES, _MGH_ORIENTED = b"\0\0\0\1", 284, slice(28, 30)
_ANALYZE_SIZE = (b"\x5c\x01\0\0", b"\0\0\x01\x5c")


@dataclass(frozen=True, eq=False)
class Header:
    shape: Shape
    affine: Affine
    oriented: bool
    """False if the file does not say which way the head lies, so that `affine` is a guess."""
    dtype: np.dtype[Any]
    offset: int
    slope: float = 1
    intercept: float = 0


def read_header(stream: BufferedIOBase) -> Header:
    try:
        with np.errstate(all="ignore"):
            header = _interpreted(stream.read(Nifti2Header.sizeof_hdr))
    except (HeaderDataError, KeyError, ValueError, OverflowError):
        raise InvalidImageError("the header is damaged; export the image again") from None
    _check_storage(header)
    _check_geometry(header.shape, header.affine)
    return header


def stored_blocks(stream: BufferedIOBase, header: Header) -> Iterator[NDArray[Any]]:
    """The voxels before scaling, with the first axis running fastest."""
    stream.seek(header.offset)
    for remaining in range(math.prod(header.shape), 0, -_BLOCK_VOXELS):
        wanted = min(remaining, _BLOCK_VOXELS) * header.dtype.itemsize
        block = stream.read(wanted)
        if len(block) < wanted:
            raise InvalidImageError(TRUNCATED)
        yield np.frombuffer(block, header.dtype)
    # Reaching the end is also what makes gzip verify its checksum.
    if len(stream.read(_LONGEST_FOOTER_BYTES)) == _LONGEST_FOOTER_BYTES:
        raise InvalidImageError("the file holds more than its header declares; export it again")


def _interpreted(start: bytes) -> Header:
    if start[344:348] == b"n+1\0":
        return _from_nifti(Nifti1Header, start)
    if start[4:8] == b"n+2\0":
        return _from_nifti(Nifti2Header, start)
    if start.startswith(_MGH_VERSION):
        return _from_mgh(start)
    if start.startswith(_ANALYZE_SIZE) and len(start) < Nifti1Header.sizeof_hdr:
        raise InvalidImageError(TRUNCATED)
    if start.startswith(_ANALYZE_SIZE) or start[4:8] == b"ni2\0":
        raise InvalidImageError(
            "the file is only the header of a .hdr and .img pair; save both as one .nii.gz"
        )
    if start[128:132] == b"DICM":
        raise InvalidImageError("the file is DICOM; convert its series to NIfTI, as dcm2niix does")
    raise InvalidImageError("the file is not a NIfTI or MGZ image; send a .nii, .nii.gz or .mgz")


def _from_nifti(version: Any, start: bytes) -> Header:
    if len(start) < version.sizeof_hdr:
        raise InvalidImageError(TRUNCATED)
    nifti = version(start[: version.sizeof_hdr], check=False)
    nifti["pixdim"][0] = -1 if nifti["pixdim"][0] < 0 else 1  # The standard reads 0 as 1.
    affine = nifti.get_best_affine()
    affine[:3] *= _MM_PER_UNIT_CODE.get(int(nifti["xyzt_units"]) & 0b111, 1)
    slope, intercept = nifti.get_slope_inter()
    return Header(
        _three_axes(nifti.get_data_shape()),
        affine,
        oriented=bool(nifti["sform_code"] or nifti["qform_code"]),
        dtype=nifti.get_data_dtype(),
        offset=max(nifti.get_data_offset(), version.single_vox_offset),
        slope=slope or 1,
        intercept=intercept or 0,
    )


def _from_mgh(start: bytes) -> Header:
    if len(start) < _MGH_HEADER_BYTES:
        raise InvalidImageError(TRUNCATED)
    version: Any = MGHHeader
    mgh = version(start[:_MGH_HEADER_BYTES], check=False)
    return Header(
        _three_axes(mgh.get_data_shape()),
        mgh.get_affine().astype(np.float64),
        oriented=any(start[_MGH_ORIENTED]),
        dtype=mgh.get_data_dtype(),
        offset=_MGH_HEADER_BYTES,
    )


def _three_axes(lengths: tuple[int, ...]) -> Shape:
    shape = [int(length) for length in lengths]
    while shape and shape[-1] == 1:
        shape.pop()
    if len(shape) != 3 or min(shape) < 2:
        raise InvalidImageError(
            f"the image is {sum(length > 1 for length in shape)}D "
            f"({' x '.join(map(str, lengths))}); send one 3D volume"
        )
    return shape[0], shape[1], shape[2]


def _check_storage(header: Header) -> None:
    if header.dtype.kind not in "uif":
        raise InvalidImageError(
            "the voxels are colours or complex numbers; save one real number for each voxel"
        )
    voxels = math.prod(header.shape)
    unpacked_bytes = header.offset + voxels * header.dtype.itemsize
    if voxels > MOST_VOXELS or unpacked_bytes > LARGEST_UNPACKED_BYTES:
        raise InvalidImageError(
            f"the image is too large once unpacked: {voxels:,} voxels in {unpacked_bytes >> 20:,} "
            f"MiB, where the limits are {MOST_VOXELS:,} and {LARGEST_UNPACKED_BYTES >> 20}; "
            "crop it or use a smaller data type"
        )


def _check_geometry(shape: Shape, affine: Affine) -> None:
    if not (np.abs(affine) < 1e6).all():
        raise InvalidImageError("the header's position in space is damaged; export the image again")
    sizes = voxel_sizes_mm(affine)
    if not ((sizes.round(3) >= SMALLEST_VOXEL_MM) & (sizes.round(3) <= LARGEST_VOXEL_MM)).all():
        raise InvalidImageError(
            f"the voxels measure {' x '.join(f'{size:.3g}' for size in sizes)} mm, outside "
            f"{SMALLEST_VOXEL_MM} to {LARGEST_VOXEL_MM}; correct the header's voxel size or unit"
        )
    if (width_mm := (sizes * shape).max()) > WIDEST_MM:
        raise InvalidImageError(
            f"the image is {width_mm:,.0f} mm across, over the limit of {WIDEST_MM}; crop it to "
            "the head, or correct the header's voxel size"
        )
    if voxel_volume_mm3(affine) < sizes.prod() / 2:
        raise InvalidImageError("the header's axes are far from square; export the image again")
