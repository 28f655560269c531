"""lmDLN and coDLN, the two networks of Law (2019)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, dropout3d, leaky_relu, max_pool3d

from ranvier.models.networks.scaling import RobustScaling

# The thesis gives neither the slope nor the rate of the spatial dropout. The slope is the default
# of Keras, which it used, and the rate is that of its last dropout.
SLOPE = 0.3
DROPOUT = 0.5


class LmDln(nn.Module):
    """The lesion mask network: three convolutions, a dense layer and a logistic regression."""

    def __init__(self, shape: tuple[int, int, int] = (96, 112, 96), predictors: int = 0) -> None:
        super().__init__()
        self.scaling = RobustScaling(*shape)
        self.convolutions = nn.ModuleList(
            [
                nn.Conv3d(1, 12, 7, padding=3),
                nn.Conv3d(12, 24, 5, padding=2),
                nn.Conv3d(24, 48, 3, padding=1),
            ]
        )
        self.dense = nn.Linear(48 * math.prod(size // 8 for size in shape), 256)
        self.regression = nn.Linear(256 + predictors, 1)
        self.apply(_he_normal)

    def forward(self, maps: Tensor) -> Tensor:
        return self._logits(self._lesion_features(maps))

    def _lesion_features(self, maps: Tensor) -> Tensor:
        x = self.scaling(maps)[:, None]
        for layer in self.convolutions:
            x = dropout3d(leaky_relu(max_pool3d(layer(x), 2), SLOPE), DROPOUT, self.training)
        return leaky_relu(self.dense(x.flatten(1)), SLOPE)

    def _logits(self, features: Tensor) -> Tensor:
        logits: Tensor = self.regression(dropout(features, DROPOUT, self.training))
        return logits.squeeze(1)


class CoDln(LmDln):
    """The combined network: nine clinical predictors join the 256 features of the lesions."""

    def __init__(self, shape: tuple[int, int, int] = (96, 112, 96)) -> None:
        super().__init__(shape, predictors=9)
        self.clinical_scaling = RobustScaling(9)

    def forward(self, maps: Tensor, clinical: Tensor) -> Tensor:  # type: ignore[override]
        features = [self._lesion_features(maps), self.clinical_scaling(clinical)]
        return self._logits(torch.cat(features, 1))


def _he_normal(layer: nn.Module) -> None:
    """As in the thesis's Keras 2.1: a normal of variance 2 / fan-in, cut off at two SD."""
    if isinstance(layer, nn.Conv3d | nn.Linear) and layer.bias is not None:
        sd = math.sqrt(2 / layer.weight[0].numel())
        nn.init.trunc_normal_(layer.weight, 0, sd, -2 * sd, 2 * sd)
        nn.init.zeros_(layer.bias)
