"""Running a network on the CPU or on CUDA: one pass, or one step of training.

Like the networks themselves, this needs only torch and NumPy.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

Inputs = Sequence[NDArray[Any]]
"""A batch of volumes, and then one of clinical predictors if the network takes them."""

Loss = Callable[[Tensor, Tensor], Tensor]
"""From a batch's logits and targets to their mean loss."""


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def logits_of(network: nn.Module, inputs: Inputs, device: torch.device) -> Tensor:
    """One batch's logits, without dropout, as float32 on the CPU."""
    network.eval()
    with torch.inference_mode():
        tensors = _on(device, inputs)
        with _mixed_precision(device):
            logits: Tensor = network(*tensors)
        if not logits.isfinite().all():
            # Half precision ends at 65,504, which a scan far from the training data can pass.
            logits = network(*tensors)
        return logits.float().cpu()


class Learner:
    """A network with its optimiser."""

    def __init__(
        self,
        network: nn.Module,
        device: torch.device,
        loss: Loss,
        learning_rate: float,
        weight_decay: float = 0.0,
    ) -> None:
        self.network = network.to(device)
        self.device = device
        self.loss = loss
        self.optimiser = torch.optim.AdamW(
            network.parameters(), learning_rate, weight_decay=weight_decay, fused=True
        )
        # Keeps small gradients from rounding to zero in half precision.
        self.scaler = torch.amp.GradScaler(device.type, enabled=_is_mixed(device))

    def step(self, inputs: Inputs, targets: NDArray[Any]) -> float:
        """Learn from one batch, and give the loss that it had."""
        self.network.train()
        self.optimiser.zero_grad()
        *tensors, expected = _on(self.device, [*inputs, targets])
        with torch.backends.cudnn.flags(enabled=True, deterministic=True):
            with _mixed_precision(self.device):
                logits = self.network(*tensors)
            loss = self.loss(logits.float(), expected)
            torch.autograd.backward(self.scaler.scale(loss))
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return loss.item()


def _is_mixed(device: torch.device) -> bool:
    return device.type == "cuda"


def _mixed_precision(device: torch.device) -> AbstractContextManager[Any]:
    # float16 rounds eight times finer than bfloat16, and every GPU with tensor cores has it.
    return torch.autocast(device.type, torch.float16, enabled=_is_mixed(device))


def _on(device: torch.device, arrays: Inputs) -> list[Tensor]:
    # torch takes neither read-only arrays nor negative strides.
    return [
        torch.from_numpy(np.require(each, np.float32, ["C", "W"])).to(device) for each in arrays
    ]
