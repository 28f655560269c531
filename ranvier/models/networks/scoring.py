"""Scoring prepared volumes with a trained CNN."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ranvier.clinical.series import Floats
from ranvier.models.networks.architectures import Architecture
from ranvier.models.networks.devices import best_device, logits_of
from ranvier.models.networks.saved import Cnn, Weights
from ranvier.schemas.errors import RanvierError


class CnnScorer:
    """Takes CUDA, with mixed precision, when it is there. Threads may share a scorer."""

    def __init__(self, cnn: Cnn, device: str | None = None) -> None:
        self.architecture = cnn.architecture
        self.device = torch.device(device) if device else best_device()
        self._networks = [_restored(cnn.architecture, each).to(self.device) for each in cnn.members]

    def score(self, volumes: NDArray[np.float32], clinical: Floats | None = None) -> Floats:
        """A logit for each volume. No scan affects another's."""
        self.architecture.check_inputs(volumes, clinical)
        inputs: list[NDArray[Any]] = [volumes] if clinical is None else [volumes, clinical]
        size = self.architecture.schedule.batch_size
        totals = np.zeros(len(volumes))
        for start in range(0, len(volumes), size):
            rows = slice(start, start + size)
            batch = [each[rows] for each in inputs]
            for network in self._networks:
                totals[rows] += logits_of(network, batch, self.device).numpy()
        return totals / len(self._networks)


def _restored(architecture: Architecture, weights: Weights) -> nn.Module:
    network = architecture.build()
    try:
        network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    except RuntimeError:
        raise RanvierError(
            f"the CNN's weights do not fit this release's {architecture.name} network (train again)"
        ) from None
    return network
