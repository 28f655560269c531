"""Batched scoring and a step of training on CUDA. It needs only torch, NumPy and SciPy."""

import argparse
import copy
import gzip
import sys
import time
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit

from benchmarks.imaging import plain
from benchmarks.imaging.racing import CPU, Report, race, race_training, responsive_network
from ranvier.imaging.masks import STANDARD_SHAPE
from ranvier.models.networks.devices import logits_of

_NIFTI_TYPES = {2: "u1", 4: "<i2", 8: "<i4", 16: "<f4", 64: "<f8"}


def compare(maps: NDArray[np.float32], device: torch.device, size: int, repeats: int) -> bool:
    """Whether every target is met. Both sides start from arrays in the host's memory."""

    def clock() -> float:
        # Kernels run after the calls that launch them have returned.
        torch.get_device_module(device).synchronize(device)
        return time.perf_counter()

    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "the CPU, as a trial"
    report = Report(f"Median elapsed seconds on {name}, torch {torch.__version__}")
    network = responsive_network(maps)
    batch = maps[np.arange(size) % len(maps)]
    baseline, ours = plain.Network(network).to(device), copy.deepcopy(network).to(device)

    def score(volumes: NDArray[np.float32]) -> NDArray[np.float32]:
        return logits_of(ours, [volumes], device).numpy()

    report.speed(
        f"Scoring, batch of {size}", race(baseline.score, score, [batch] * repeats, clock), 2
    )
    training = race_training(network, batch, device, repeats, clock)
    report.speed(f"Training step, batch of {size}", training, at_least=2)
    on_cpu = expit(logits_of(network, [batch[: len(maps)]], CPU).numpy())
    report.difference(
        f"Largest difference from the CPU's risks ({on_cpu.min():.2f} to {on_cpu.max():.2f})",
        expit(score(batch)[: len(maps)]),
        on_cpu,
        at_most=0.005,
    )
    return report.met


def read_standard_mask(path: Path) -> NDArray[np.bool_]:
    """Just enough of NIfTI-1 for a gzipped, little-endian mask that is on the standard grid."""
    content = gzip.decompress(path.read_bytes())
    shape = tuple(np.frombuffer(content, "<i2", count=3, offset=42))
    kind = np.frombuffer(content, "<i2", count=1, offset=70).item()
    start = int(np.frombuffer(content, "<f4", count=1, offset=108).item())
    if shape != STANDARD_SHAPE or kind not in _NIFTI_TYPES:
        sys.exit(f"{path} is not a little-endian NIfTI-1 mask on the grid {STANDARD_SHAPE}")
    return np.frombuffer(content, _NIFTI_TYPES[kind], offset=start).reshape(shape, order="F") > 0.5


def simulated_mask(seed: int) -> NDArray[np.bool_]:
    rng = np.random.default_rng(seed)
    lesions = np.zeros(STANDARD_SHAPE, np.bool_)
    for corner in rng.integers([45, 50, 60], [130, 160, 125], (rng.integers(5, 40), 3)):
        lesions[tuple(map(slice, corner, corner + rng.integers(2, 10, 3)))] = True
    return lesions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("masks", nargs="*", type=Path, help="in MNI space (default: simulated)")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--repeats", type=int, default=20)
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no GPU (for a trial, add --device cpu --batch 2 --repeats 1)")
    masks = [*map(read_standard_mask, options.masks)] or [*map(simulated_mask, range(6))]
    if len(masks) < 2 or min(options.batch, options.repeats) < 1:
        parser.error("it takes two masks or more, and a batch and repeats of one or more")
    maps = np.stack([plain.distance_map(mask) for mask in masks])
    met = compare(maps, torch.device(options.device), options.batch, options.repeats)
    # The targets are the GPU's, so a trial on the CPU does not fail by missing them.
    sys.exit(0 if met or options.device == "cpu" else 1)


if __name__ == "__main__":
    main()
