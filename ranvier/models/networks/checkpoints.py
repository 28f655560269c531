"""How far a network's training has come, saved after each epoch so that it can go on from there."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from ranvier.models.networks.devices import Learner
from ranvier.schemas.errors import RanvierError
from ranvier.store.files import write_whole


@dataclass
class History:
    losses: list[float] = field(default_factory=list)
    """The held-out loss after each epoch, or NaN where nobody is held out."""
    best: dict[str, Tensor] = field(default_factory=dict)
    """The network's state at the lowest of them."""


def save_checkpoint(path: Path, learner: Learner, history: History) -> None:
    parts = {
        "history": {"losses": torch.tensor(history.losses, dtype=torch.float64)},
        "best": history.best,
        "network": learner.network.state_dict(),
        "scaler": {
            name: torch.tensor(number) for name, number in learner.scaler.state_dict().items()
        },
        # Adam's moments, under the number of their parameter.
        **learner.optimiser.state_dict()["state"],
    }
    tensors = {
        f"{part}/{name}": tensor.contiguous()
        for part, state in parts.items()
        for name, tensor in state.items()
    }
    write_whole(safetensors.torch.save(tensors), path)


def resume(path: Path, learner: Learner) -> History:
    """Put the learner back as it was when the checkpoint was saved."""
    parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
    try:
        for key, tensor in safetensors.torch.load_file(path).items():
            part, name = key.split("/")
            parts[part][name] = tensor
        learner.network.load_state_dict(parts["network"])
    except (OSError, SafetensorError, RuntimeError, ValueError):
        raise RanvierError(f"checkpoint {path} cannot be read (delete it to start over)") from None
    moments = {int(part): state for part, state in parts.items() if part.isdigit()}
    learner.optimiser.load_state_dict(learner.optimiser.state_dict() | {"state": moments})
    learner.scaler.load_state_dict({name: each.item() for name, each in parts["scaler"].items()})
    return History(parts["history"]["losses"].tolist(), parts["best"])
