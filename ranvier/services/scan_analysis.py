"""Doing one piece of imaging work, from and to the image store."""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from hashlib import sha256
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ranvier.imaging.analysis import (
    Analysis,
    InvalidFileError,
    ScanFiles,
    analyse,
    count_new_lesions,
    why_not_compared,
)
from ranvier.imaging.extra import require
from ranvier.imaging.method import METHOD
from ranvier.imaging.pictures import lesion_picture, registration_picture
from ranvier.models.networks.architectures import ARCHITECTURES, Architecture
from ranvier.models.networks.saved import load_cnn
from ranvier.models.scans import Scans
from ranvier.schemas.errors import InvalidImageError, RanvierError
from ranvier.schemas.events import MRI_FILES
from ranvier.schemas.scans import Finding, Scan
from ranvier.services.histories import whole_cohort
from ranvier.services.scans import ScanState
from ranvier.services.workspace import Workspace
from ranvier.store.database import Transaction
from ranvier.store.images import ImageStore

if TYPE_CHECKING:
    from ranvier.models.networks.scoring import CnnScorer

_VOLUMES_IN_MEMORY = 32


def files_of(images: ImageStore, scan: Scan) -> ScanFiles:
    paths = {name: images.path(ref) if (ref := getattr(scan, name)) else None for name in MRI_FILES}
    return ScanFiles(**paths, space=scan.space)


def analyse_scan(images: ImageStore, scan: Scan) -> tuple[Finding, bool]:
    """The finding, and whether the imaging extra would have given a fuller one."""
    try:
        analysis, notes = _analysed_without_bad_files(files_of(images, scan))
    except InvalidImageError as error:
        return Finding(note=str(error), is_refused=True), False
    finding = Finding(analysis.measures)
    notes += [f"{name} is left out: {cause}" for name, cause in analysis.left_out.items()]
    if analysis.native is not None:
        content = analysis.to_bytes()
        finding.analysis = sha256(content).hexdigest()
        finding.is_standard = analysis.standard is not None
        if not finding.is_standard:
            notes.append(f"no CNN score, because {analysis.why_not_standard}")
        images.add_derived(finding.analysis, content)
    finding.note = ". ".join(notes) or None
    return finding, analysis.lacks_extra


def _analysed_without_bad_files(files: ScanFiles) -> tuple[Analysis, list[str]]:
    """A good mask keeps its measures, whatever is wrong with the files beside it."""
    try:
        return analyse(files), []
    except InvalidFileError as error:
        if files.lesion_mask is None or error.file_field == "lesion_mask":
            raise
        if error.file_field == "segmentation":
            rest = replace(files, segmentation=None)
        else:
            rest = replace(files, image=None, brain_mask=None, space=None)
        analysis, notes = _analysed_without_bad_files(rest)
        return analysis, [str(error), *notes]


def restore_analyses(images: ImageStore, scans: Iterable[ScanState]) -> None:
    """Derived files are a cache: make any that is gone again, under the same hash."""
    for scan in scans:
        if scan.analysed.analysis and not images.holds_derived(scan.analysed.analysis):
            analyse_scan(images, scan.scan)


def stored_analysis(images: ImageStore, name: str) -> Analysis:
    return Analysis.from_bytes(images.derived(name).read_bytes())


def compare_scans(images: ImageStore, earlier: str, later: str) -> Finding:
    pair = stored_analysis(images, earlier), stored_analysis(images, later)
    if (count := count_new_lesions(*pair)) is None:
        return Finding(note=f"new_lesions is left out: {why_not_compared(*pair)}")
    return Finding({"new_lesions": count})


def draw_lesions(images: ImageStore, scan: ScanState, analysis: str) -> bytes:
    compared = scan.earlier and scan.earlier.analysed.analysis
    restore_analyses(images, filter(None, (scan, scan.earlier)))
    earlier = stored_analysis(images, compared) if compared else None
    return lesion_picture(stored_analysis(images, analysis), earlier)


def draw_registration(images: ImageStore, scan: ScanState, analysis: str) -> bytes:
    return registration_picture(files_of(images, scan.scan), stored_analysis(images, analysis))


def prepared_volume(
    images: ImageStore, architecture: Architecture, name: str
) -> NDArray[np.float32]:
    """What a network reads of an analysed mask, computed once and kept."""
    cached = f"{name}.{architecture.name}.{METHOD}.npy"
    if not images.holds_derived(cached):
        standard = stored_analysis(images, name).standard
        if standard is None:
            raise RanvierError("a scan that is not in standard space cannot be scored")
        np.save(content := io.BytesIO(), architecture.prepare(standard))
        images.add_derived(cached, content.getvalue())
    volume: NDArray[np.float32] = np.load(images.derived(cached))
    return volume


def standard_scans(workspace: Workspace, transaction: Transaction, network: str) -> Scans:
    """The cohort's masks that a network can learn from."""
    days: dict[str, list[tuple[int, str]]] = {}
    for histories, _ in whole_cohort(transaction):
        restore_analyses(workspace.images, histories.scans)
        for scan in histories.scans:
            if scan.mask and scan.analysed.is_standard:
                days.setdefault(scan.patient, []).append((scan.day, scan.mask))
    volume = partial(prepared_volume, workspace.images, ARCHITECTURES[network])
    return Scans(days, volume, workspace.home / "checkpoints")


def local_scan_scorer(workspace: Workspace) -> Callable[[str, Sequence[str]], list[float]]:
    @cache
    def scorer_of(version: str) -> "CnnScorer":
        require("torch", "the CNN")
        from ranvier.models.networks.scoring import CnnScorer

        return CnnScorer(load_cnn(workspace.cnn_folder, version))

    def score(version: str, analyses: Sequence[str]) -> list[float]:
        scorer, scores = scorer_of(version), []
        for start in range(0, len(analyses), _VOLUMES_IN_MEMORY):
            names = analyses[start : start + _VOLUMES_IN_MEMORY]
            volumes = [prepared_volume(workspace.images, scorer.architecture, n) for n in names]
            scores += scorer.score(np.stack(volumes)).tolist()
        return scores

    return score
