"""What the CPU and CUDA benchmarks share: the weights, the timing, the training step, the table."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import binary_cross_entropy_with_logits

from benchmarks.imaging import plain
from ranvier.models.networks.devices import Learner, logits_of
from ranvier.models.networks.thesis import LmDln

Clock = Callable[[], float]
Side = Callable[[Any], object]

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Race:
    """Median seconds for one input."""

    plain_s: float
    ranvier_s: float


def race(plain_side: Side, ranvier_side: Side, inputs: Sequence[Any], clock: Clock) -> Race:
    """After a warm-up, the sides take turns, so that a change in the machine's load hits both."""
    plain_side(inputs[0])
    ranvier_side(inputs[0])
    turns = [
        (seconds(plain_side, each, clock), seconds(ranvier_side, each, clock)) for each in inputs
    ]
    return Race(*map(median, zip(*turns, strict=True)))


def seconds(side: Side, argument: Any, clock: Clock) -> float:
    start = clock()
    side(argument)
    return clock() - start


def responsive_network(maps: NDArray[np.float32]) -> LmDln:
    """Random weights, with the last layer set so that the maps' logits have mean 0 and SD 1.

    Logits that hardly varied, or risks stuck at 0 or 1, would agree whatever the code did.
    """
    torch.manual_seed(0)
    network = LmDln(maps.shape[1:])
    network.scaling.fit(maps.__getitem__, len(maps))
    with torch.no_grad():
        for layer in (*network.convolutions.layers, network.dense):
            layer.bias.normal_(0, 0.1)
        logits = logits_of(network, [maps], CPU)
        network.regression.weight /= logits.std()
        network.regression.bias -= logits.mean() / logits.std()
    return network


def race_training(
    network: LmDln, maps: NDArray[np.float32], device: torch.device, steps: int, clock: Clock
) -> Race:
    """Whole steps, from arrays in memory to updated weights, with dropout on both sides."""
    labels = np.arange(len(maps), dtype=np.float32) % 2
    baseline = plain.Network(network).to(device)
    adam = torch.optim.Adam(baseline.parameters(), 1e-6)
    learner = Learner(copy.deepcopy(network), device, binary_cross_entropy_with_logits, 1e-6)
    return race(
        lambda batch: baseline.step(adam, batch, labels),
        lambda batch: learner.step([batch], labels),
        [maps] * steps,
        clock,
    )


class Report:
    """Prints each figure as it comes, and remembers whether every target was met."""

    def __init__(self, title: str) -> None:
        self.met = True
        print(f"{title}\n\n{'':46}{'plain':>9}{'Ranvier':>9}{'ratio':>8}")

    def speed(self, name: str, result: Race, at_least: float | None = None) -> None:
        ratio = result.plain_s / result.ranvier_s
        verdict = self._verdict(ratio >= at_least, f"{at_least}x or more") if at_least else ""
        print(f"{name:46}{result.plain_s:9.3f}{result.ranvier_s:9.3f}{ratio:7.1f}x{verdict}")

    def time(self, name: str, ranvier_s: float) -> None:
        print(f"{name:55}{ranvier_s:9.3f}")

    def difference(self, name: str, one: Any, other: Any, at_most: float | None = None) -> None:
        largest = float(np.abs(np.subtract(one, other)).max())
        verdict = self._verdict(largest <= at_most, f"{at_most} or less") if at_most else ""
        print(f"{name:55}{largest:9.1e}{'':8}{verdict}".rstrip())

    def _verdict(self, met: bool, target: str) -> str:
        self.met &= met
        return f"  {'met' if met else 'MISSED'}: {target}"
