"""The training loop of every architecture."""

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ranvier.models.networks.architectures import Architecture, Schedule
from ranvier.models.networks.checkpoints import History, resume, save_checkpoint
from ranvier.models.networks.devices import Inputs, Learner, Loss, best_device, logits_of
from ranvier.models.networks.saved import Weights
from ranvier.models.networks.thesis import CoDln, LmDln
from ranvier.schemas.errors import RanvierError

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Examples:
    """Scans to learn from, by row. Volumes are read when needed, so memory stays flat."""

    volume: Callable[[int], NDArray[np.float32]]
    targets: NDArray[Any]
    """What the loss compares each logit with, in any trailing shape: a label, or more."""
    patients: NDArray[Any]
    """Whose scan each row is. Patients are held out whole."""
    clinical: NDArray[Any] | None = None

    def subset(self, rows: Rows) -> "Examples":
        return Examples(
            lambda row: self.volume(int(rows[row])),
            self.targets[rows],
            self.patients[rows],
            None if self.clinical is None else self.clinical[rows],
        )

    def batches(
        self, size: int, order: Rows | None = None
    ) -> Iterator[tuple[Inputs, NDArray[Any]]]:
        order = np.arange(len(self.targets)) if order is None else order
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            volumes = np.stack([self.volume(int(row)) for row in rows])
            inputs = [volumes] if self.clinical is None else [volumes, self.clinical[rows]]
            yield inputs, self.targets[rows]


@dataclass(frozen=True)
class Epoch:
    number: int
    at_most: int
    training_loss: float
    held_out_loss: float


def fit_network(
    architecture: Architecture,
    examples: Examples,
    *,
    loss: Loss = binary_cross_entropy_with_logits,
    schedule: Schedule | None = None,
    seed: int = 0,
    checkpoints: Path | None = None,
    on_epoch: Callable[[Epoch], None] = lambda epoch: None,
) -> Weights:
    """The weights of the epoch with the lowest held-out loss, or of the last if none are held out.

    The same call gives the same weights, whether or not it was stopped and made again. It resumes
    only from a checkpoint of the same data and settings. The checkpoint stays when training ends,
    so that a run of many fits skips those it has finished: the caller clears the folder.
    """
    schedule = schedule or architecture.schedule
    training, held_out = _split(examples, schedule, seed)
    fingerprint = _fingerprint(architecture, examples, schedule, loss, seed)
    checkpoint = checkpoints and checkpoints / f"{fingerprint}.safetensors"
    with _seeded(seed, 0):
        network = architecture.build()
    learner = Learner(network, best_device(), loss, schedule.learning_rate, schedule.weight_decay)
    if checkpoint and checkpoint.exists():
        history = resume(checkpoint, learner)
    else:
        history = History()
        _fit_scaling(network, training)

    while not _is_over(history.losses, schedule):
        number = len(history.losses) + 1
        with _seeded(seed, number):
            training_loss = _train_once(learner, training, schedule.batch_size)
        held_out_loss = _mean_loss(learner, held_out, schedule.batch_size)
        if held_out_loss < min(history.losses, default=math.inf):
            history.best = _copy_of_state(network)
        history.losses.append(held_out_loss)
        if checkpoint:
            save_checkpoint(checkpoint, learner, history)
        on_epoch(Epoch(number, schedule.epochs, training_loss, held_out_loss))
    return {name: each.numpy() for name, each in (history.best or _copy_of_state(network)).items()}


def _split(examples: Examples, schedule: Schedule, seed: int) -> tuple[Examples, Examples]:
    patients = np.random.default_rng(seed).permutation(np.unique(examples.patients))
    share = 0 if schedule.patience is None else schedule.held_out_share
    count = math.ceil(share * len(patients))
    if count >= len(patients):
        raise RanvierError(f"{len(patients)} patients with scans are too few to train a CNN")
    is_held_out = np.isin(examples.patients, patients[:count])
    training, held_out = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)
    return examples.subset(training), examples.subset(held_out)


def _fingerprint(
    architecture: Architecture, examples: Examples, schedule: Schedule, loss: Loss, seed: int
) -> str:
    """A hash of all that decides the weights. Reading every input also refuses a bad one early."""
    loss_name = getattr(loss, "__qualname__", type(loss).__name__)
    settings = (architecture.name, schedule, loss_name, seed, best_device())
    digest = hashlib.sha256(repr((settings, examples.patients.tolist())).encode())
    for inputs, targets in examples.batches(schedule.batch_size):
        architecture.check_inputs(*inputs)
        for array in (*inputs, targets):
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]


@contextmanager
def _seeded(seed: int, epoch: int) -> Iterator[None]:
    """Each epoch has a seed of its own, so a checkpoint need not hold the generators' state."""
    with torch.random.fork_rng([0] if best_device().type == "cuda" else []):
        torch.manual_seed(int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0]))
        yield


def _fit_scaling(network: nn.Module, training: Examples) -> None:
    count, clinical = len(training.targets), training.clinical
    if isinstance(network, LmDln):
        network.scaling.fit(training.volume, count)
    if isinstance(network, CoDln) and clinical is not None:
        network.clinical_scaling.fit(lambda row: clinical[row], count)


def _is_over(losses: list[float], schedule: Schedule) -> bool:
    if schedule.patience is None or np.isnan(losses).all():
        return len(losses) >= schedule.epochs
    since_best = len(losses) - 1 - int(np.argmin(losses))
    return len(losses) >= schedule.epochs or since_best >= schedule.patience


def _train_once(learner: Learner, examples: Examples, batch_size: int) -> float:
    order = torch.randperm(len(examples.targets)).numpy()
    total = sum(
        learner.step(inputs, targets) * len(targets)
        for inputs, targets in examples.batches(batch_size, order)
    )
    if not math.isfinite(total):
        raise RanvierError("the CNN's loss is no longer a number (lower the learning rate)")
    return total / len(order)


def _mean_loss(learner: Learner, examples: Examples, batch_size: int) -> float:
    if not len(examples.targets):
        return math.nan
    logits = [
        logits_of(learner.network, inputs, learner.device)
        for inputs, _ in examples.batches(batch_size)
    ]
    targets = torch.tensor(examples.targets, dtype=torch.float32)
    with torch.no_grad():
        return learner.loss(torch.cat(logits), targets).item()


def _copy_of_state(network: nn.Module) -> dict[str, torch.Tensor]:
    return {name: each.to("cpu", copy=True) for name, each in network.state_dict().items()}
