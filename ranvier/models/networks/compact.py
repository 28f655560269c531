"""The compact network: where a patient's lesions lie, in few enough weights for a small cohort."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from ranvier.models.networks.lesion_maps import LESION_MAP_SHAPE

_CHANNELS = 4
_SLOPE = 0.1


class Compact(nn.Module):
    """Two strided convolutions, and a weight for each channel in each 4 cm cube.

    A convolution is the same everywhere, so only that last layer can know a place from another.
    """

    def __init__(self) -> None:
        super().__init__()
        layers = [nn.Conv3d(n, _CHANNELS, 3, stride=2, padding=1) for n in (1, _CHANNELS)]
        self.convolutions = nn.ModuleList(layers)
        self.regression = nn.Linear(_CHANNELS * math.prod(n // 4 for n in LESION_MAP_SHAPE), 1)
        # It starts with filters that blur and with no opinion, so that a few hundred patients are
        # spent on learning places, and not on unlearning a random start.
        with torch.no_grad():
            for name, parameter in self.named_parameters():
                is_filter = name.startswith("convolutions") and name.endswith("weight")
                parameter.abs_() if is_filter else parameter.zero_()

    def forward(self, maps: Tensor) -> Tensor:
        x = maps[:, None]
        for layer in self.convolutions:
            x = leaky_relu(layer(x), _SLOPE)
        logits: Tensor = self.regression(x.flatten(1))
        return logits.squeeze(1)
