"""lmDLN and coDLN, the two networks of Law (2019).

The parameters and the function are the published ones. Only the order of the work differs.
"""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, dropout3d, leaky_relu

from ranvier.models.networks.convolutions import Block, pooled_convolution
from ranvier.models.networks.scaling import RobustScaling

# The thesis gives neither the slope nor the rate of the spatial dropout. The slope is the default
# of Keras, which it used, and the rate is that of its last dropout.
SLOPE = 0.3
DROPOUT = 0.5

# Each layer's space-to-depth block. The full ones make every count of channels a multiple of 8, as
# tensor cores need. The lean ones add less arithmetic, and suit a CPU when no filter is dropped.
_FULL_BLOCKS: Sequence[Block] = ((2, 2, 2), (1, 1, 2), (1, 1, 2))
_LEAN_BLOCKS: Sequence[Block] = ((1, 1, 2), (1, 1, 1), (1, 1, 2))


class Convolutions(nn.Module):
    """Three same-padded convolutions, each with LeakyReLU, max-pooling and spatial dropout."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv3d(1, 12, 7)
        self.second = nn.Conv3d(12, 24, 5)
        self.third = nn.Conv3d(24, 48, 3)
        self.layers = (self.first, self.second, self.third)

    def forward(self, volumes: Tensor) -> Tensor:
        return self.scan_by_scan(volumes) if volumes.is_cpu else self.all_at_once(volumes)

    def all_at_once(self, volumes: Tensor) -> Tensor:
        """A GPU is best kept busy with a few large operations."""
        gains = list(self._spatial_dropout(volumes))
        for layer, block, gain in zip(self.layers, _FULL_BLOCKS, gains, strict=True):
            filters, bias = layer.parameters()
            volumes = _activated(pooled_convolution(volumes, filters, block), bias, gain)
        return volumes

    def scan_by_scan(self, volumes: Tensor) -> Tensor:
        """A CPU gains nothing from a batch, and alone a scan can skip its dropped filters."""
        scans = zip(torch.split(volumes, 1), *self._spatial_dropout(volumes), strict=True)
        return torch.cat([self._with_kept_filters(volume, gains) for volume, *gains in scans])

    def _with_kept_filters(self, volume: Tensor, gains: Sequence[Tensor]) -> Tensor:
        blocks = _FULL_BLOCKS if self.training else _LEAN_BLOCKS
        incoming = torch.tensor([0])
        for layer, block, gain in zip(self.layers, blocks, gains, strict=True):
            # When every filter is dropped, one stands in, with its gain of 0.
            kept = gain.nonzero().flatten() if gain.any() else torch.tensor([0])
            filters, bias = layer.parameters()
            pooled = pooled_convolution(volume, filters[kept][:, incoming], block)
            volume, incoming = _activated(pooled, bias[kept], gain[kept]), kept
        blank = volume.new_zeros(1, self.third.out_channels, *volume.shape[2:])
        return blank.index_copy(1, incoming, volume)

    def _spatial_dropout(self, volumes: Tensor) -> Iterator[Tensor]:
        """Each layer's gains, by scan and filter: 0 for a dropped filter, and 1 when scoring."""
        for layer in self.layers:
            ones = volumes.new_ones(len(volumes), layer.out_channels, 1, 1, 1)
            yield dropout3d(ones, DROPOUT, self.training).flatten(1)


class LmDln(nn.Module):
    """The lesion mask network: the convolutions, a dense layer and a logistic regression."""

    def __init__(self, shape: tuple[int, int, int] = (96, 112, 96), predictors: int = 0) -> None:
        super().__init__()
        self.scaling = RobustScaling(*shape)
        self.convolutions = Convolutions()
        self.dense = nn.Linear(48 * math.prod(side // 8 for side in shape), 256)
        self.regression = nn.Linear(256 + predictors, 1)
        for layer in (*self.convolutions.layers, self.dense, self.regression):
            _he_normal(*layer.parameters())

    def forward(self, maps: Tensor) -> Tensor:
        return self._logits(self._lesion_features(maps))

    def _lesion_features(self, maps: Tensor) -> Tensor:
        convolved = self.convolutions(self.scaling(maps).unsqueeze(1)).flatten(1)
        # A product with many rows sums in another order, which would tie a score to its batch.
        parts = torch.split(convolved, 1) if maps.is_cpu and not self.training else [convolved]
        return leaky_relu(torch.cat([self.dense(part) for part in parts]), SLOPE)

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


def _activated(pooled: Tensor, bias: Tensor, gain: Tensor) -> Tensor:
    """A bias and LeakyReLU leave a maximum where it is, so they wait for 1/8 of the voxels."""
    # In mixed precision, a float32 term would double the size of the result.
    bias, gain = (each.to(pooled.dtype)[..., None, None, None] for each in (bias, gain))
    return leaky_relu(pooled + bias, SLOPE) * gain


@torch.no_grad()
def _he_normal(weight: Tensor, bias: Tensor) -> None:
    """A normal of variance 2 / fan-in, cut off at two standard deviations."""
    sd = math.sqrt(2 / weight[0].numel())
    within_two_sd = math.erf(2 / math.sqrt(2))
    # By the inverse CDF, because `nn.init.trunc_normal_` takes seconds for the dense layer.
    weight.uniform_(-within_two_sd, within_two_sd).erfinv_().mul_(sd * math.sqrt(2))
    bias.zero_()
