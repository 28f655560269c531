"""Model files, each named by the hash of its content and never changed."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ranvier.models.model import VERSION_LENGTH, Model, version_of
from ranvier.schemas.errors import RanvierError
from ranvier.store.files import write_whole

T = TypeVar("T")

_VERSION = re.compile(rf"[0-9a-f]{{{VERSION_LENGTH}}}")


def save_model(model: Model, folder: Path) -> Path:
    return save_content(model.content, folder)


def load_model(folder: Path, version: str) -> Model:
    return load_content(folder, version, Model)


def save_content(content: bytes, folder: Path) -> Path:
    return write_whole(content, _path(folder, version_of(content)))


def load_content(folder: Path, version: str, read: Callable[[bytes], T]) -> T:
    """Raises `RanvierError` unless the file is exactly the one that was saved."""
    path = _path(folder, version)
    cure = "restore it from a backup, or train again"
    try:
        content = path.read_bytes()
    except OSError as error:
        raise RanvierError(f"model file {path}: {error.strerror} ({cure})") from None
    if version_of(content) != version:
        raise RanvierError(f"model file {path} is damaged, or holds another model ({cure})")
    try:
        return read(content)
    except RanvierError as error:
        raise RanvierError(f"model file {path}: {error}") from None


def _path(folder: Path, version: str) -> Path:
    if not _VERSION.fullmatch(version):
        raise RanvierError(
            f"{version[:40]!r} is not a model version ({VERSION_LENGTH} characters, 0-9 and a-f)"
        )
    return folder / f"{version}.safetensors"
