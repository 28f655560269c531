"""A matrix inside JSON: little-endian doubles, row by row, in base64. It is exact and keeps NaN."""

import msgspec
import numpy as np

from ranvier.clinical.series import Floats


def pack(matrix: Floats) -> bytes:
    """Bytes that msgspec writes as base64."""
    return matrix.astype("<f8", copy=False).tobytes()


def unpack(text: str, columns: int) -> Floats:
    """Raises `ValueError` unless the text holds whole rows."""
    return np.frombuffer(msgspec.convert(text, bytearray), "<f8").reshape(-1, columns)
