"""Lesion masks of simulated patients, in which place carries risk beyond volume."""

import datetime as dt
import gzip
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from random import Random

import nibabel
import numpy as np
from msgspec.structs import replace
from scipy.special import expit

from ranvier.clinical.series import Flags, Floats, Ints
from ranvier.schemas.dates import day_of
from ranvier.schemas.events import Event, Mri
from ranvier.simulation.anatomy import AFFINE, SHAPE, STRIDES, VOXEL_MM3, white_matter
from ranvier.simulation.cohort import DEFAULT_UNTIL, latent_disease
from ranvier.simulation.disease import Disease
from ranvier.simulation.draws import stream
from ranvier.simulation.scenario import DEFAULT_SCENARIO, Scenario

# The log odds that a lesion falls in a disabling site, and their rise with `lesion_place`.
DISABLING_LOG_ODDS = -0.7
PLACE_LOG_ODDS = 1.5

_MILLIMETRES, _MNI_152 = 2, 4  # NIfTI's codes
_TRIES_TO_STAND_APART = 12
_OUTLINES = 48
_REACH_VOXELS = 12
_NEIGHBOURS = (np.indices((3, 3, 3)).reshape(3, -1).T - 1) @ STRIDES


def with_masks(
    record: list[Event],
    index: int,
    seed: int,
    folder: Path,
    *,
    until: dt.date = DEFAULT_UNTIL,
    scenario: Scenario = DEFAULT_SCENARIO,
    keep: Callable[[Mri], bool] = lambda scan: True,
) -> list[Event]:
    """The record of the patient at `index`, with a mask in `folder` for each scan that is kept.

    Such a scan names its file and no longer states what can be measured from it, which includes new
    lesions only if the scan before has a mask too. A mask does not depend on which others are kept.
    """
    scans = [event for event in record if isinstance(event, Mri)]
    kept = {scan.id: day_of(scan.date) for scan in scans if keep(scan)}
    if not kept:
        return record
    disease = latent_disease(index, seed, until=until, scenario=scenario)
    lesions = list(placed_lesions(stream(seed, index, "masks"), disease, max(kept.values())))
    folder.mkdir(parents=True, exist_ok=True)
    masked = {}
    for previous, scan in pairwise([scans[0], *scans]):
        if scan.id in kept:
            name = f"{scan.patient}_{scan.date}.nii.gz"
            formed = [voxels for day, voxels in lesions if day <= kept[scan.id]]
            (folder / name).write_bytes(_nifti(formed))
            masked[scan.id] = replace(
                scan,
                lesion_mask=name,
                space="mni",
                lesion_volume_mm3=None,
                lesion_count=None,
                new_lesions=None if previous.id in kept else scan.new_lesions,
            )
    return [masked.get(event.id, event) for event in record]


def placed_lesions(rng: Random, disease: Disease, last_day: int) -> Iterator[tuple[int, Ints]]:
    """The day and the voxels of each lesion so far. Its size has no say in where it falls."""
    tissue = white_matter()
    disabling_share = expit(DISABLING_LOG_ODDS + PLACE_LOG_ODDS * disease.traits.lesion_place)
    healthy, touching = tissue.holds.copy(), np.zeros_like(tissue.holds)
    for day, volume_mm3 in sorted(disease.lesions, key=lambda lesion: lesion.day):
        if day > last_day:
            return
        sites = tissue.disabling if rng.random() < disabling_share else tissue.quiet
        size = max(1, round(volume_mm3 / VOXEL_MM3))
        # Where there is no room left, lesions run together, as real ones do.
        for _ in range(_TRIES_TO_STAND_APART):
            voxels = _grown(rng, sites, size, healthy)
            if len(voxels) == size and not touching[voxels].any():
                break
        healthy[voxels] = False
        touching[voxels[:, None] + _NEIGHBOURS] = True
        yield day, voxels


def _grown(rng: Random, sites: Floats, size: int, healthy: Flags) -> Ints:
    """The healthy white matter nearest to a random centre, so a lesion bends along a ventricle."""
    centre = white_matter().voxels[sites.searchsorted(rng.random())]
    around = centre + rng.choice(_outlines())[: 4 * size]
    voxels: Ints = around[healthy.take(around, mode="clip")][:size]
    return voxels


@cache
def _outlines() -> list[Ints]:
    """Steps from a centre, nearest first, whose every prefix is an ovoid with a rough edge."""
    rng = Random(0)
    steps = np.indices((2 * _REACH_VOXELS + 1,) * 3).reshape(3, -1).T - _REACH_VOXELS
    outlines = []
    for _ in range(_OUTLINES):
        long_axis, ripple = (np.array([rng.gauss() for _ in range(3)]) for _ in range(2))
        along = steps @ long_axis / np.linalg.norm(long_axis)
        distance = (steps**2).sum(axis=1) - rng.uniform(0.3, 0.75) * along**2
        distance *= 1 + 0.25 * np.sin(0.7 * steps @ ripple + rng.uniform(0, 2 * np.pi))
        outlines.append(steps[distance.round(6).argsort(kind="stable")] @ STRIDES)
    return outlines


def _nifti(lesions: list[Ints]) -> bytes:
    grid = np.zeros(SHAPE, np.uint8, order="F")
    grid[np.unravel_index(np.concatenate(lesions), SHAPE)] = 1
    image = nibabel.Nifti1Image(grid, AFFINE)  # type: ignore[no-untyped-call]
    image.header["xyzt_units"], image.header["sform_code"] = _MILLIMETRES, _MNI_152
    return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
