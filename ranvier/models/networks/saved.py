"""A trained CNN as a safetensors file, named by the hash of its content. No torch is needed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from ranvier.models.files import load_content, save_content
from ranvier.models.model import version_of
from ranvier.models.networks.architectures import ARCHITECTURES, Architecture
from ranvier.schemas.errors import RanvierError

Weights = Mapping[str, NDArray[Any]]
"""A network's state, its input scaling included, under torch's names."""


class Cnn:
    """One or more networks of one architecture. Its score is the mean of their logits."""

    def __init__(self, content: bytes) -> None:
        """Read the bytes of a CNN's file. Raises `RanvierError`."""
        self.content = content
        self.version = version_of(content)
        try:
            name, self.members = _read(content)
        except (SafetensorError, KeyError, ValueError) as error:
            raise RanvierError(f"not a Ranvier CNN ({error})") from None
        if name not in ARCHITECTURES:
            raise RanvierError(f"this release has no network called {name!r} (upgrade Ranvier)")
        self.architecture = ARCHITECTURES[name]

    @classmethod
    def of(cls, architecture: Architecture, members: Sequence[Weights]) -> Self:
        arrays = {
            f"{architecture.name}/{member}/{name}": np.asarray(array, order="C")
            for member, weights in enumerate(members)
            for name, array in weights.items()
        }
        return cls(safetensors.numpy.save(arrays))


def save_cnn(cnn: Cnn, folder: Path) -> Path:
    return save_content(cnn.content, folder)


def load_cnn(folder: Path, version: str) -> Cnn:
    """Raises `RanvierError` unless the file is exactly the one that was saved."""
    return load_content(folder, version, Cnn)


def _read(content: bytes) -> tuple[str, list[Weights]]:
    architectures = set()
    members: dict[int, dict[str, NDArray[Any]]] = defaultdict(dict)
    for path, array in safetensors.numpy.load(content).items():
        architecture, member, name = path.split("/")
        architectures.add(architecture)
        members[int(member)][name] = array
    if len(architectures) != 1:
        raise ValueError(f"expected the weights of one architecture, got {len(architectures)}")
    return architectures.pop(), [members[member] for member in sorted(members)]
