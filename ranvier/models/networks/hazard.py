"""A network that learns the log relative hazard of an event from scans with censored follow-up."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from ranvier.clinical.series import Flags, Floats
from ranvier.models.calibration import Periods
from ranvier.models.networks.architectures import COMPACT, Architecture
from ranvier.models.networks.fitting import Epoch, Examples, fit_network
from ranvier.models.networks.saved import Cnn, Weights
from ranvier.models.networks.scoring import CnnScorer
from ranvier.models.scans import LatestScans
from ranvier.models.survival import Survival

_LEAST_SPREAD = 1e-6
_CURVED_UNTIL = 5


def fit_hazard_network(
    architecture: Architecture,
    scans: LatestScans,
    follow_up: Survival,
    horizons_years: list[int],
    seen: Flags,
    on_epoch: Callable[[Epoch], None],
) -> tuple[Weights, Floats]:
    """A network trained on the landmarks `seen`, and its score at every landmark.

    The score has mean 0 and SD 1 over the training scans. Networks that stopped at different
    epochs would otherwise differ in scale, and could be neither pooled nor averaged.
    """
    rows = seen & scans.exists & (follow_up.years > 0)
    followed = follow_up.where(rows).until(horizons_years[-1])
    expected = Periods(followed, horizons_years).expected_events()
    # A scan answers for every landmark at which it is the latest, as it will when it is served.
    used, first, scan_of = np.unique(scans.numbers[rows], return_index=True, return_inverse=True)
    targets = np.column_stack([np.bincount(scan_of, each) for each in (followed.event, expected)])
    examples = Examples(lambda row: scans.volume(used[row]), targets, followed.patients[first])
    with _threads_for(architecture):
        weights = fit_network(
            architecture,
            examples,
            loss=poisson_loss,
            checkpoints=scans.checkpoints,
            on_epoch=on_epoch,
        )
        logits = _logits(Cnn.of(architecture, [weights]), scans)
    mean, spread = float(logits[used].mean()), float(logits[used].std())
    spread = spread if spread > _LEAST_SPREAD else 1
    rescaled = {
        "regression.weight": weights["regression.weight"] / spread,
        "regression.bias": (weights["regression.bias"] - mean) / spread,
    }
    return {**weights, **rescaled}, scans.at_landmarks((logits - mean) / spread)


def poisson_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The default model's likelihood. Targets are the events seen and the events expected."""
    events, expected = targets.unbind(1)
    # An untrained network can be wildly wrong, so past a limit the exponential goes on straight.
    ratios = logits.clamp(max=_CURVED_UNTIL).exp() * (1 + (logits - _CURVED_UNTIL).relu())
    return (expected * ratios - events * logits).mean()


def _logits(cnn: Cnn, scans: LatestScans) -> Floats:
    scorer, size = CnnScorer(cnn), cnn.architecture.schedule.batch_size
    numbers = np.arange(len(scans.keys))
    batches = np.split(numbers, numbers[size::size])
    return np.concatenate([scorer.score(np.stack([*map(scans.volume, each)])) for each in batches])


@contextmanager
def _threads_for(architecture: Architecture) -> Iterator[None]:
    """The compact network gets one thread, so that its weights do not depend on the cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if architecture is COMPACT else threads)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
