"""Deep grey volumes and brain parenchymal fraction, from a label map or an aseg.stats.

The fraction is brain tissue, without ventricles and brain stem, over intracranial volume.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ranvier.imaging.aseg_stats import is_aseg_stats, read_aseg_stats
from ranvier.imaging.files import unpacked
from ranvier.imaging.grids import voxel_volume_mm3
from ranvier.imaging.labels import CSF, INTRACRANIAL, NUCLEI, PARENCHYMA
from ranvier.imaging.reading import Volume, read_volume
from ranvier.schemas.errors import InvalidImageError

# FreeSurfer's own maps label about 1 mL as CSF, and leave out the 200 or more around the brain.
_LEAST_CSF_SHARE = 0.05
_CURE = "send a label map with FreeSurfer's numbers, or an aseg.stats"


@dataclass(frozen=True, slots=True)
class Segmentation:
    measures: dict[str, float]
    left_out: dict[str, str]
    """Why each missing measure is missing."""


def read_segmentation(path: Path) -> Segmentation:
    with unpacked(path) as stream:
        stats = read_aseg_stats(stream) if is_aseg_stats(stream) else None
    if stats is None:
        volumes = _label_volumes_mm3(read_volume(path))
        bpf = _fraction_of_labels(volumes)
        why_no_bpf = "the label map lacks the fluid around the brain; send aseg.stats instead"
    else:
        volumes = stats.volumes_mm3
        tissue, intracranial = stats.totals.get("BrainSegVolNotVent"), stats.totals.get("eTIV")
        bpf = tissue / intracranial if tissue and intracranial else None
        why_no_bpf = "the aseg.stats lacks BrainSegVolNotVent or eTIV"

    measures = {name: volumes[label] for name, label in NUCLEI.items() if label in volumes}
    # Other numberings use some of these numbers for other structures, and small ones have 1.
    if 2 * len(measures) <= len(NUCLEI) or 1 in volumes:
        raise InvalidImageError(f"its labels are not FreeSurfer's; {_CURE}")
    left_out = {
        name: f"the segmentation has no label {label}"
        for name, label in NUCLEI.items()
        if name not in measures
    }
    if bpf is None:
        return Segmentation(measures, left_out | {"bpf": why_no_bpf})
    return Segmentation(measures | {"bpf": bpf}, left_out)


def _label_volumes_mm3(image: Volume) -> dict[int, float]:
    labels = image.values.round()
    labelled = labels != 0
    # Labels come in patches, whereas intensities vary from voxel to voxel.
    changes = np.count_nonzero((labels[1:] != labels[:-1]) & labelled[1:] & labelled[:-1])
    if 2 * changes > np.count_nonzero(labelled):
        raise InvalidImageError(f"not a label map: its values vary as an image's do; {_CURE}")
    numbers, voxels = np.unique(labels[labelled], return_counts=True)
    voxel_mm3 = voxel_volume_mm3(image.affine)
    return {int(label): int(n) * voxel_mm3 for label, n in zip(numbers, voxels, strict=True)}


def _fraction_of_labels(volumes_mm3: dict[int, float]) -> float | None:
    tissue = sum(mm3 for label, mm3 in volumes_mm3.items() if label in PARENCHYMA)
    intracranial = sum(mm3 for label, mm3 in volumes_mm3.items() if label in INTRACRANIAL)
    if volumes_mm3.get(CSF, 0) <= _LEAST_CSF_SHARE * intracranial:
        return None
    return tissue / intracranial
