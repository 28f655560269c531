"""Working off pending scans, beside the pipeline and never inside its transactions.

1. Claim the patients whose scans have waited longest.
2. Do each task that their surviving scans lack, and cache its result.
3. Reissue their predictions, which also clears the scans that no longer wait.

A process that dies leaves its scans pending, and its claim runs out.
"""

import logging
import threading
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial

from ranvier.clinical.features import cnn_variable
from ranvier.imaging import method
from ranvier.imaging.extra import is_installed
from ranvier.schemas.dates import now_us
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.scans import Finding
from ranvier.services.histories import histories_of, whole_cohort
from ranvier.services.logs import describe
from ranvier.services.pipeline import Pipeline
from ranvier.services.scans import Analyse, Compare, ScanState, ScoreByCnn, Task
from ranvier.services.workspace import Workspace
from ranvier.store import imaging, registry
from ranvier.store.database import Transaction
from ranvier.store.imaging import PendingScan

log = logging.getLogger(__name__)

POLL_S = 0.25
_CLAIM_US = 20_000_000
_SCANS_PER_CLAIM = 32
_SCORE_DECIMALS = 4

ScanScorer = Callable[[str, Sequence[str]], list[float]]
"""Gives a CNN's scores for analysed masks, in this process or through the imaging service."""


class ImagingWork:
    def __init__(
        self, workspace: Workspace, pipeline: Pipeline, scorer: ScanScorer | None = None
    ) -> None:
        self._workspace = workspace
        self._database = workspace.database
        self._pipeline = pipeline
        self._scorer = scorer
        self._has_revisited = False
        self.stopping = threading.Event()

    def step(self) -> bool:
        """Work off one claim. False if there was nothing to claim.

        A task that fails holds up no other. Its scan stays pending, with the cause.
        """
        self._revisit_once()
        with self._database.read() as transaction:
            if self.stopping.is_set() or not imaging.unclaimed(
                transaction, now_us() - _CLAIM_US, 1
            ):
                return False
        claimed = self._database.write(_claim)
        failures: dict[Task, str] = {}
        scans = self._scans(claimed)
        while not self.stopping.is_set() and (groups := _grouped(scans, skipped=failures)):
            for group in groups:
                if not self.stopping.is_set():
                    failures |= self._attempt(group, scans, claimed)
            scans = self._scans(claimed)
        self._pipeline.settle_scans(claimed)
        self._database.write(partial(_release, claimed, scans, failures))
        return True

    def step_and_log(self) -> bool:
        try:
            return self.step()
        except Exception as error:
            log.warning("scans stay pending: %s", _cause(error))
        self.stopping.wait(1)
        return False

    def run_until_stopped(self) -> None:
        while not self.stopping.is_set():
            if not self.step_and_log():
                self.stopping.wait(POLL_S)

    def finish(self) -> Iterator[int]:
        """Work until each scan that is pending now is done or has failed, counting down."""
        self._revisit_once()
        self._database.write(imaging.retry_failures)
        started_us = now_us()
        while True:
            with self._database.read() as transaction:
                left = imaging.count_pending(transaction, started_us)
            yield left
            if not left:
                return
            if not self.step():
                self.stopping.wait(POLL_S)

    def _scans(self, patients: list[str]) -> list[ScanState]:
        with self._database.read() as transaction:
            return histories_of(transaction, patients, self._workspace.live_cnns(transaction)).scans

    def _attempt(
        self, tasks: list[Task], scans: list[ScanState], claimed: list[str]
    ) -> dict[Task, str]:
        try:
            self._perform(tasks, scans, claimed)
        except Exception as error:
            log.warning("a scan stays pending: %s", cause := _cause(error))
            return dict.fromkeys(tasks, cause.splitlines()[-1])
        return {}

    def _perform(self, tasks: list[Task], scans: list[ScanState], claimed: list[str]) -> None:
        # Loaded here, because a workspace without scans should not wait for SciPy and nibabel.
        from ranvier.services import scan_analysis

        images, lacks_extra = self._workspace.images, False
        if not isinstance(tasks[0], Analyse):
            scan_analysis.restore_analyses(images, scans)
        match tasks[0]:
            case Analyse(scan):
                finding, lacks_extra = scan_analysis.analyse_scan(images, scan)
                findings = [finding]
            case Compare(earlier, later):
                findings = [scan_analysis.compare_scans(images, earlier, later)]
            case ScoreByCnn(cnn):
                self._scorer = self._scorer or scan_analysis.local_scan_scorer(self._workspace)
                analyses = [task.analysis for task in tasks if isinstance(task, ScoreByCnn)]
                findings = [
                    Finding({cnn_variable(cnn): round(score, _SCORE_DECIMALS)})
                    for score in self._scorer(cnn, analyses)
                ]

        def keep(transaction: Transaction) -> None:
            found = {task.key: finding for task, finding in zip(tasks, findings, strict=True)}
            imaging.add_findings(transaction, found, lacks_extra)
            imaging.set_claim(transaction, claimed, now_us())

        self._database.write(keep)

    def _revisit_once(self) -> None:
        """Scans are done again under a new method, and once SimpleITK has been installed."""
        if not self._has_revisited:
            with self._database.read() as transaction:
                is_needed = _can_do_better(transaction) or not registry.has_mark(
                    transaction, _mark()
                )
            if is_needed:
                self._database.write(_queue_again)
        self._has_revisited = True


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, RanvierError) else describe(error)


def _claim(transaction: Transaction) -> list[str]:
    patients = imaging.unclaimed(transaction, now_us() - _CLAIM_US, _SCANS_PER_CLAIM)
    imaging.set_claim(transaction, patients, now_us())
    return patients


def _release(
    claimed: list[str], scans: list[ScanState], failures: dict[Task, str], transaction: Transaction
) -> None:
    imaging.set_claim(transaction, claimed, 0)
    for scan in scans:
        for task in failures.keys() & scan.missing:
            imaging.note_failure(transaction, scan.patient, scan.day, failures[task])


def _grouped(scans: list[ScanState], skipped: Container[Task]) -> list[list[Task]]:
    """The missing tasks. One CNN's are done in one call, and every other stands alone."""
    groups: dict[object, list[Task]] = {}
    for task in dict.fromkeys(task for scan in scans for task in scan.missing):
        if task not in skipped:
            groups.setdefault(task.cnn if isinstance(task, ScoreByCnn) else task, []).append(task)
    return list(groups.values())


def _mark() -> str:
    return f"imaging method {method.METHOD}"


def _can_do_better(transaction: Transaction) -> bool:
    return is_installed("SimpleITK") and imaging.has_findings(transaction, lacking_extra=True)


def _queue_again(transaction: Transaction) -> None:
    registry.add_mark(transaction, _mark())
    if not imaging.has_findings(transaction):
        return
    if _can_do_better(transaction):
        imaging.forget_findings_lacking_extra(transaction)
    for histories, _ in whole_cohort(transaction):
        waiting = [scan for scan in histories.scans if scan.missing]
        imaging.add_pending(transaction, (PendingScan(s.patient, s.day, False) for s in waiting))
