"""The networks that Ranvier can train: what each reads, and how it is trained by default.

Importing this module does not import torch, so volumes can be prepared without it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ranvier.imaging.distance_maps import MAP_SHAPE, distance_map
from ranvier.imaging.extra import require
from ranvier.imaging.masks import Mask
from ranvier.models.networks.lesion_maps import LESION_MAP_SHAPE, lesion_map

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How Adam is run."""

    learning_rate: float
    batch_size: int
    epochs: int
    patience: int | None
    """Epochs without a better held-out loss before stopping. None trains on everyone to the end."""
    held_out_share: float = 0.2
    weight_decay: float = 0.0
    """Decoupled, as in AdamW."""


@dataclass(frozen=True, kw_only=True)
class Architecture:
    name: str
    input_shape: tuple[int, ...]
    prepare: Callable[[Mask], NDArray[np.float32]]
    """From a mask on the standard grid to a volume of `input_shape`."""
    network: str
    """The torch module, as `package.module:Class`. It takes no arguments to build, and maps a batch
    of volumes (and one of clinical predictors, if it has any) to a vector of logits."""
    schedule: Schedule
    clinical_predictors: int = 0

    def build(self) -> "nn.Module":
        """An untrained network, drawn from torch's random generator."""
        require("torch", f"the {self.name} network")
        network: nn.Module = resolve_name(self.network)()
        return network

    def check_inputs(self, volumes: NDArray[Any], clinical: NDArray[Any] | None = None) -> None:
        if volumes.shape[1:] != self.input_shape:
            raise ValueError(f"expected volumes of shape {self.input_shape}, got {volumes.shape}")
        expected = (len(volumes), self.clinical_predictors) if self.clinical_predictors else None
        got = None if clinical is None else clinical.shape
        if got != expected:
            raise ValueError(f"expected clinical predictors of shape {expected}, got {got}")
        if clinical is not None and not np.isfinite(clinical).all():
            raise ValueError(f"{self.name} takes complete cases, but a predictor is missing")


LMDLN = Architecture(
    name="lmdln",
    input_shape=MAP_SHAPE,
    prepare=distance_map,
    network="ranvier.models.networks.thesis:LmDln",
    # As in Law (2019), but for the patience: the thesis always ran to the last epoch.
    schedule=Schedule(learning_rate=1e-6, batch_size=32, epochs=350, patience=25),
)
CODLN = replace(
    LMDLN, name="codln", network="ranvier.models.networks.thesis:CoDln", clinical_predictors=9
)
COMPACT = Architecture(
    name="compact",
    input_shape=LESION_MAP_SHAPE,
    prepare=lesion_map,
    network="ranvier.models.networks.compact:Compact",
    schedule=Schedule(
        learning_rate=1e-3, batch_size=32, epochs=20, patience=4, held_out_share=0.15
    ),
)

ARCHITECTURES = {architecture.name: architecture for architecture in (LMDLN, CODLN, COMPACT)}
