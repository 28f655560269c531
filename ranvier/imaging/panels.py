"""Planes of the standard grid, drawn as radiologists hang them: right on the left."""

import io
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from ranvier.imaging.masks import STANDARD_AFFINE

Colour = tuple[int, int, int]
WHITE: Colour = (255, 255, 255)

_SIDE_MM = 200
_ZOOM = 2
_SIDE = _SIDE_MM * _ZOOM
_COLUMNS = 4
_LINE = 30


class Axis(IntEnum):
    SAGITTAL = 0
    CORONAL = 1
    AXIAL = 2


@dataclass(frozen=True, slots=True)
class View:
    axis: Axis
    index: int | None = None
    """The slice, or None to see through the whole brain."""

    @classmethod
    def at(cls, axis: Axis, mni_mm: int) -> "View":
        return cls(axis, round((mni_mm - STANDARD_AFFINE[axis, 3]) / STANDARD_AFFINE[axis, axis]))

    @property
    def title(self) -> str:
        if self.index is None:
            return f"All lesions, {self.axis.name.lower()}"
        mni_mm = self.index * STANDARD_AFFINE[self.axis, self.axis] + STANDARD_AFFINE[self.axis, 3]
        return f"{'xyz'[self.axis]} = {mni_mm:.0f} mm"

    def plane(self, grid: NDArray[Any]) -> NDArray[Any]:
        """What is seen of a standard grid, centred in a square."""
        if self.index is not None:
            flat = grid.take(self.index, self.axis)
        elif grid.dtype == np.bool_:
            flat = grid.any(self.axis)
        else:
            flat = np.sqrt(grid.mean(self.axis) * grid.max(self.axis))  # Shows depth and edge.
        upright = np.pad(flat.T[::-1, :: -1 if self.axis is Axis.SAGITTAL else 1], _SIDE_MM // 2)
        top, left = ((length - _SIDE_MM) // 2 for length in upright.shape)
        return upright[top : top + _SIDE_MM, left : left + _SIDE_MM]


class Panel:
    """One view of a grey image, to draw on. Arrays are of the standard grid."""

    def __init__(self, view: View, grey: NDArray[Any]) -> None:
        self.view = view
        plane = Image.fromarray(view.plane(grey).clip(0, 255).astype(np.uint8))
        self.image = plane.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC).convert("RGB")
        self._pen = ImageDraw.Draw(self.image)
        self._pen.rectangle((0, 0, _SIDE - 1, _SIDE - 1), outline=(70, 70, 70))
        left, right = "AP" if view.axis is Axis.SAGITTAL else "RL"
        _write(self._pen, (6, _SIDE / 2), left, anchor="lm", size=22)
        _write(self._pen, (_SIDE - 6, _SIDE / 2), right, anchor="rm", size=22)
        _write(self._pen, (6, 4), view.title, anchor="la", size=16)

    def fill(self, region: NDArray[np.bool_], colour: Colour) -> None:
        self.image.paste(colour, mask=Image.fromarray(self._pixels(region)))

    def outline(self, region: NDArray[np.bool_], colour: Colour) -> None:
        pixels = self._pixels(region)
        self.image.paste(colour, mask=Image.fromarray(ndimage.binary_dilation(pixels) & ~pixels))

    def box(self, region: NDArray[np.bool_], name: str) -> None:
        """Frame a region if it shows in this view, and name it where that does not crowd."""
        if bounds := Image.fromarray(self._pixels(region)).getbbox():
            left, top, right, bottom = bounds
            _frame(self._pen, (left - 6, top - 6, right + 5, bottom + 5))
            if self.view.index is not None:
                _write(self._pen, (right + 9, top - 8), name, anchor="la", size=16)

    def _pixels(self, region: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return self.view.plane(region).repeat(_ZOOM, 0).repeat(_ZOOM, 1)


@dataclass(frozen=True, slots=True)
class Key:
    """One line of a legend."""

    text: str
    colour: Colour | None = None
    boxed: bool = False


def legend(keys: list[Key]) -> Image.Image:
    image = Image.new("RGB", (_SIDE, _SIDE))
    pen = ImageDraw.Draw(image)
    for line, key in enumerate(keys, 1):
        y = line * _LINE
        if key.colour:
            pen.rectangle((22, y - 6, 34, y + 6), key.colour)
        if key.boxed:
            _frame(pen, (16, y - 12, 40, y + 12))
        _write(pen, (52 if key.colour else 16, y), key.text, anchor="lm", size=18)
    return image


def sheet(tiles: list[Image.Image]) -> bytes:
    """The tiles in rows, as a PNG."""
    rows = -(-len(tiles) // _COLUMNS)
    image = Image.new("RGB", (_COLUMNS * _SIDE, rows * _SIDE))
    for place, tile in enumerate(tiles):
        image.paste(tile, (place % _COLUMNS * _SIDE, place // _COLUMNS * _SIDE))
    png = io.BytesIO()
    image.save(png, "PNG", compress_level=3)
    return png.getvalue()


def _frame(pen: ImageDraw.ImageDraw, bounds: tuple[int, int, int, int]) -> None:
    pen.rounded_rectangle(bounds, radius=5, outline=WHITE, width=2)


def _write(
    pen: ImageDraw.ImageDraw, at: tuple[float, float], text: str, *, anchor: str, size: int
) -> None:
    font = ImageFont.load_default(size)
    pen.text(at, text, WHITE, font, anchor, stroke_width=2, stroke_fill=(0, 0, 0))
