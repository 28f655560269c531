"""From the files that an `mri` event names to references into the image store."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

import msgspec

from ranvier.imaging.files import LARGEST_FILE_BYTES, check_file
from ranvier.schemas.errors import InvalidImageError
from ranvier.schemas.events import MRI_FILES, Mri
from ranvier.schemas.intake import Arrival, Refusal
from ranvier.services.workspace import Workspace
from ranvier.store.images import ImageStore

T = TypeVar("T")


@dataclass(frozen=True)
class ScanFileIntake:
    images: ImageStore
    locate: Callable[[str], Path]
    is_checked: bool = True
    """If not, a bad file is found later by the imaging work, and holds up nothing now."""

    @classmethod
    def beside(cls, workspace: Workspace, folder: Path) -> Self:
        """For someone at the command line, who may name any file that they can read."""
        return cls(workspace.images, partial(_beside, folder.absolute()))

    @classmethod
    def from_network(cls, workspace: Workspace, *, is_checked: bool) -> Self:
        locate = partial(_inside, workspace.settings.image_folder)
        return cls(workspace.images, locate, is_checked)

    def take_in(self, item: T) -> T | Refusal:
        """Copy an arrival's files into the store. Anything else passes through."""
        if not (isinstance(item, Arrival) and isinstance(item.event, Mri)):
            return item
        references = {}
        for field in MRI_FILES:
            if (name := getattr(item.event, field)) is not None:
                try:
                    references[field] = self._reference(name, self._check_of(field))
                except InvalidImageError as error:
                    reason = f"{field} {name!r}: {error}"
                    return Refusal(reason, item.place, msgspec.json.encode(item.event))
        for field, reference in references.items():
            setattr(item.event, field, reference)
        return item

    def _check_of(self, field: str) -> Callable[[Path], object]:
        if not self.is_checked:
            return lambda _: None
        from ranvier.imaging.reading import read_mask

        return read_mask if field == "lesion_mask" else check_file

    def _reference(self, name: str, check: Callable[[Path], object]) -> str:
        if self.images.holds(name):
            check(self.images.path(name))
            return name
        if name.startswith("sha256:"):
            raise InvalidImageError("no such file has been uploaded (POST it to /v1/images first)")
        if "://" in name:
            raise InvalidImageError("URLs are never fetched (send the file itself)")
        try:
            path = self.locate(name)
            if path.stat().st_size > LARGEST_FILE_BYTES:
                check_file(path)  # which refuses it at once, before any is copied
            with path.open("rb") as file:
                return self.images.add(file, check)
        except OSError as error:
            raise InvalidImageError(f"the file cannot be read ({error.strerror})") from None


def refuse_files(arrival: Arrival) -> Arrival | Refusal:
    """For scoring that stores nothing, and so would pass over the files without a word."""
    if any(getattr(arrival.event, field, None) for field in MRI_FILES):
        reason = "this route reads no files (send the scan's measures, or POST it to /v1/events)"
        return Refusal(reason, arrival.place, b"")
    return arrival


def _beside(folder: Path, name: str) -> Path:
    path = folder / name
    if not path.is_file():
        raise InvalidImageError(f"there is no such file (a relative path starts from {folder})")
    return path


def _inside(folder: str, name: str) -> Path:
    if not folder:
        raise InvalidImageError(
            "an event from the network may name only an uploaded file (POST it to /v1/images), "
            "or one under the image_folder setting"
        )
    root = Path(os.path.realpath(Path(folder).expanduser()))
    path = Path(os.path.realpath(root / name))
    # One message for both, so that a sender cannot learn what exists outside the folder.
    if not (path.is_relative_to(root) and path.is_file()):
        raise InvalidImageError("there is no such file under image_folder")
    return path
