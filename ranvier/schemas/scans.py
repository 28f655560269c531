"""Scans that carry files, and what has been found out about them."""

from typing import Literal

from msgspec import Struct

Status = Literal["pending", "done", "refused"]


class Scan(Struct, frozen=True, omit_defaults=True, gc=False):
    """The files of an `mri` event, as references into the image store."""

    lesion_mask: str | None = None
    image: str | None = None
    brain_mask: str | None = None
    segmentation: str | None = None
    space: Literal["native", "mni"] | None = None


class Finding(Struct, omit_defaults=True, gc=False):
    """The cached result of one piece of imaging work."""

    values: dict[str, float] = {}
    """By the name of their variable on the timeline."""
    analysis: str | None = None
    """The hash of the analysed mask, if there is one, which further work starts from."""
    is_standard: bool = False
    note: str | None = None
    """Why the scan was refused, or gave less than it might."""
    is_refused: bool = False


class ScanReport(Struct):
    """One scan with files. `values` is what was computed, even where the event's own wins."""

    patient: str
    date: str
    status: Status
    note: str | None
    values: dict[str, float]
