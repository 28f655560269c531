"""The libraries that only the `imaging` extra installs."""

from importlib.util import find_spec
from typing import Literal

from ranvier.schemas.errors import RanvierError

Library = Literal["torch", "SimpleITK"]


class MissingExtraError(RanvierError):
    def __init__(self, library: Library, needed_for: str) -> None:
        super().__init__(
            f"{needed_for} needs {library}: in Ranvier's folder, run `pip install '.[imaging]'`"
        )


def is_installed(library: Library) -> bool:
    return find_spec(library) is not None


def require(library: Library, needed_for: str) -> None:
    if not is_installed(library):
        raise MissingExtraError(library, needed_for)
