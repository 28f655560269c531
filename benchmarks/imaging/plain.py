"""The baseline: the thesis written the obvious way, with each library's defaults."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor, nn


def distance_map(lesions: NDArray[np.bool_]) -> NDArray[np.float32]:
    signed = ndimage.distance_transform_edt(~lesions) - ndimage.distance_transform_edt(lesions)
    halved = ndimage.gaussian_filter(signed, sigma=2)[::2, ::2, ::2]
    return np.pad(halved, [(2, 3), (1, 2), (2, 3)]).astype(np.float32)


class Network(nn.Module):
    """Figures 4-3 and 4-4 of Law (2019), layer by layer, with the weights of one of Ranvier's."""

    def __init__(self, like: nn.Module) -> None:
        super().__init__()
        state = like.state_dict()
        self.register_buffer("median", state["scaling.median"].clone())
        self.register_buffer("spread", state["scaling.spread"].clone())
        self.features = nn.Sequential(
            *_stage(1, 12, 7),
            *_stage(12, 24, 5),
            *_stage(24, 48, 3),
            nn.Flatten(),
            nn.Linear(48 * math.prod(side // 8 for side in self.median.shape), 256),
            nn.LeakyReLU(0.3),
        )
        width = state["regression.weight"].shape[1]
        self.regression = nn.Sequential(nn.Dropout(0.5), nn.Linear(width, 1))
        with torch.no_grad():
            for mine, theirs in zip(self.parameters(), like.parameters(), strict=True):
                mine.copy_(theirs)

    def forward(self, maps: Tensor, *scaled_clinical: Tensor) -> Tensor:
        features = self.features(((maps - self.median) / self.spread).unsqueeze(1))
        return self.regression(torch.cat([features, *scaled_clinical], 1)).squeeze(1)

    def score(self, maps: NDArray[np.float32]) -> NDArray[np.float32]:
        self.eval()
        with torch.inference_mode():
            return self(torch.from_numpy(maps).to(self.median.device)).cpu().numpy()

    def step(self, adam: torch.optim.Adam, maps: NDArray, labels: NDArray) -> float:
        self.train()
        adam.zero_grad()
        maps, labels = (torch.from_numpy(each).to(self.median.device) for each in (maps, labels))
        loss = nn.functional.binary_cross_entropy_with_logits(self(maps), labels)
        loss.backward()
        adam.step()
        return loss.item()


def _stage(channels: int, filters: int, size: int) -> list[nn.Module]:
    convolution = nn.Conv3d(channels, filters, size, padding=size // 2)
    return [convolution, nn.LeakyReLU(0.3), nn.MaxPool3d(2), nn.Dropout3d(0.5)]
