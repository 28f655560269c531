"""Model files, each named by the hash of its content and never changed."""

import os
import re
import tempfile
from pathlib import Path

from ranvier.models.model import VERSION_LENGTH, Model, version_of
from ranvier.schemas.errors import RanvierError

_VERSION = re.compile(rf"[0-9a-f]{{{VERSION_LENGTH}}}")


def save_model(model: Model, folder: Path) -> Path:
    """Write the file whole or not at all, readable by its owner alone, and durably."""
    path = _path(folder, model.version)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".saving-") as scratch:
            draft = Path(scratch, path.name)
            draft.touch(mode=0o600)
            draft.write_bytes(model.content)
            _flush(draft)
            draft.replace(path)
        _flush(folder)
    except OSError as error:
        raise RanvierError(f"cannot save the model in {folder}: {error.strerror}") from None
    return path


def load_model(folder: Path, version: str) -> Model:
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
        return Model(content)
    except RanvierError as error:
        raise RanvierError(f"model file {path}: {error}") from None


def _path(folder: Path, version: str) -> Path:
    if not _VERSION.fullmatch(version):
        raise RanvierError(
            f"{version[:40]!r} is not a model version ({VERSION_LENGTH} characters, 0-9 and a-f)"
        )
    return folder / f"{version}.safetensors"


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
