"""The image store: each file under the hash of its content, and what was derived from them."""

import hashlib
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import IO

from ranvier.schemas.errors import RanvierError
from ranvier.store.files import draft_in, publish, write_whole

_REFERENCE = re.compile(r"sha256:[0-9a-f]{64}")
_DERIVED_NAME = re.compile(r"[0-9a-f]{64}(\.\w+)*")


class ImageStore:
    def __init__(self, folder: Path) -> None:
        self._originals = folder / "originals"
        self._derived = folder / "derived"

    def add(self, source: IO[bytes], check: Callable[[Path], object]) -> str:
        """Keep a copy, unless `check` raises for it, and give the reference that events use."""
        with draft_in(self._originals) as draft:
            with draft.open("r+b") as copy:
                shutil.copyfileobj(source, copy)
                copy.seek(0)
                reference = f"sha256:{hashlib.file_digest(copy, 'sha256').hexdigest()}"
            check(draft)
            if not self.holds(reference):
                publish(draft, self.path(reference))
        return reference

    def holds(self, reference: str) -> bool:
        return _REFERENCE.fullmatch(reference) is not None and self.path(reference).exists()

    def path(self, reference: str) -> Path:
        return self._originals / reference.removeprefix("sha256:")

    def holds_derived(self, name: str) -> bool:
        return _DERIVED_NAME.fullmatch(name) is not None and (self._derived / name).exists()

    def add_derived(self, name: str, content: bytes) -> None:
        write_whole(content, self._derived / name)

    def derived(self, name: str) -> Path:
        """Raises `RanvierError` unless it is there. The name may come from a request."""
        if not self.holds_derived(name):
            raise RanvierError(f"{self._derived} lacks a file that the store refers to")
        return self._derived / name
