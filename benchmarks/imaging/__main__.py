"""From a real mask's file to lmDLN's score, and a step of training, on the CPU."""

import sys
import time
from pathlib import Path
from statistics import median

import click
import nibabel
import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from threadpoolctl import threadpool_limits

from benchmarks.imaging import plain
from benchmarks.imaging.racing import (
    CPU,
    Clock,
    Report,
    race,
    race_training,
    responsive_network,
    seconds,
)
from ranvier.imaging.analysis import ScanFiles, analyse
from ranvier.imaging.distance_maps import distance_map
from ranvier.imaging.masks import STANDARD_AFFINE, STANDARD_SHAPE, Mask
from ranvier.imaging.reading import read_mask
from ranvier.imaging.resampling import to_standard
from ranvier.models.networks.architectures import LMDLN
from ranvier.models.networks.saved import Cnn
from ranvier.models.networks.scoring import CnnScorer
from ranvier.models.networks.thesis import LmDln


@click.command(help=__doc__)
@click.option(
    "--data",
    envvar="RANVIER_TEST_DATA",
    show_envvar=True,
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of public test data.",
)
@click.option("--threads", default=1, show_default=True, type=click.IntRange(1))
@click.option("--batch", default=4, show_default=True, type=click.IntRange(1))
def main(data: Path, threads: int, batch: int) -> None:
    paths = _found(data, "mri/mslesseg/*_MASK.nii.gz")
    torch.set_num_threads(threads)
    threadpool_limits(threads)
    # CPU time hardly depends on what else is running, but it would hide what threads gain.
    clock, unit = (time.process_time, "CPU") if threads == 1 else (time.perf_counter, "elapsed")
    report = Report(f"Median {unit} seconds, {threads} thread(s), torch {torch.__version__}")
    maps = np.stack([distance_map(_in_mni(path)) for path in paths])
    network = responsive_network(maps)
    sides = Sides(network, report, clock)
    sides.mni_masks(paths)
    training = race_training(network, maps[np.arange(batch) % len(maps)], CPU, 3, clock)
    report.speed(f"Training step, batch of {batch}", training, at_least=1.8)
    sides.native_masks(_found(data, "mri/ljubljana/*/lesions_native.nii.gz")[:3])
    sides.registration(_found(data, "mri/ljubljana/*/t2_brain_rigid.nii.gz"))
    sys.exit(0 if report.met else 1)


class Sides:
    """The baseline and the scorer that the service runs, with the same weights."""

    def __init__(self, network: LmDln, report: Report, clock: Clock) -> None:
        weights = {name: each.numpy() for name, each in network.state_dict().items()}
        self.scorer = CnnScorer(Cnn.of(LMDLN, [weights]), "cpu")
        self.baseline = plain.Network(network)
        self.report, self.clock = report, clock

    def mni_masks(self, paths: list[Path]) -> None:
        theirs, ours = {}, {}
        whole = race(
            lambda path: theirs.update({path: self._plain_score(_plain_read(path))}),
            lambda path: ours.update({path: self._score(_in_mni(path))}),
            paths,
            self.clock,
        )
        self.report.speed(f"File to score, {len(paths)} MNI-space masks", whole, at_least=4)
        masks = [(_plain_read(path), _in_mni(path)) for path in paths]
        (their_maps, their_logits), (maps, logits) = (
            zip(*side.values(), strict=True) for side in (theirs, ours)
        )
        stages = {
            "reading (Ranvier also measures and checks)": (_plain_read, _in_mni, paths),
            "distance map": (
                lambda pair: plain.distance_map(pair[0]),
                lambda pair: distance_map(pair[1]),
                masks,
            ),
            "network": (self.baseline.score, self.scorer.score, maps),
        }
        for name, stage in stages.items():
            self.report.speed(f"  {name}", race(*stage, self.clock))
        self.report.difference("  largest difference in a map, mm", maps, their_maps, 0.001)
        span = f"{np.min(logits):.1f} to {np.max(logits):.1f}"
        self.report.difference(f"  largest in a logit (of {span})", logits, their_logits, 0.001)

    def native_masks(self, paths: list[Path]) -> None:
        """These come without an image, so both sides just move them to the middle of the grid."""
        result = race(
            lambda path: self._plain_score(_plain_centred(path)),
            lambda path: self._score(_centred(path)),
            paths,
            self.clock,
        )
        self.report.speed(f"File to score, {len(paths)} native masks, affine given", result)

    def registration(self, images: list[Path]) -> None:
        def score(image: Path) -> None:
            self._score(_placed(ScanFiles(image.with_name("lesions_rigid.nii.gz"), image)))

        score(images[0])
        spent = median(seconds(score, image, self.clock) for image in images)
        self.report.time(f"Files to score with registration, {len(images)} scans", spent)

    def _plain_score(self, lesions: NDArray[np.bool_]) -> tuple[NDArray, NDArray]:
        volumes = plain.distance_map(lesions)[None]
        return volumes, self.baseline.score(volumes)

    def _score(self, standard: Mask) -> tuple[NDArray, NDArray]:
        volumes = distance_map(standard)[None]
        return volumes, self.scorer.score(volumes)


def _found(data: Path, pattern: str) -> list[Path]:
    if paths := sorted(data.glob(pattern)):
        return paths
    raise click.ClickException(f"{data} holds no {pattern}")


def _placed(files: ScanFiles) -> Mask:
    analysis = analyse(files)
    if analysis.standard is None:
        raise click.ClickException(f"{files.lesion_mask}: {analysis.why_not_standard}")
    return analysis.standard


def _in_mni(path: Path) -> Mask:
    return _placed(ScanFiles(path, space="mni"))


def _plain_read(path: Path) -> NDArray[np.bool_]:
    return np.asarray(nibabel.load(path).dataobj) > 0.5


def _centred(path: Path) -> Mask:
    mask = read_mask(path)
    return to_standard(mask, _centring(mask.shape, mask.affine))


def _plain_centred(path: Path) -> NDArray[np.bool_]:
    image = nibabel.load(path)
    back = np.linalg.solve(_centring(image.shape, image.affine) @ image.affine, STANDARD_AFFINE)
    voxels = np.asarray(image.dataobj)
    return ndimage.affine_transform(voxels, back, output_shape=STANDARD_SHAPE, order=0) > 0.5


def _centring(shape: tuple[int, ...], affine: NDArray) -> NDArray:
    middle = nibabel.affines.apply_affine(affine, np.divide(shape, 2))
    target = nibabel.affines.apply_affine(STANDARD_AFFINE, np.divide(STANDARD_SHAPE, 2))
    return nibabel.affines.from_matvec(np.eye(3), target - middle)


if __name__ == "__main__":
    main()
