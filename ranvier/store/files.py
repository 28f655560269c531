"""Writing a file whole or not at all, readable by its owner alone, and durably."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ranvier.schemas.errors import UnavailableError


def write_whole(content: bytes, path: Path) -> Path:
    with draft_in(path.parent) as draft:
        draft.write_bytes(content)
        publish(draft, path)
    return path


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """An empty file that is deleted unless it is published."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".saving-") as scratch:
            draft = Path(scratch, "draft")
            draft.touch(mode=0o600)
            yield draft
    except OSError as error:
        raise UnavailableError(f"cannot save a file in {folder}: {error.strerror}") from None


def publish(draft: Path, path: Path) -> None:
    _flush(draft)
    draft.replace(path)
    _flush(path.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
