"""Working off pending scans, beside the pipeline and never inside its transactions.

1. Claim the patients whose scans have waited longest.
2. Do each task that their surviving scans lack, and cache its result.
3. Reissue their predictions, which also clears the scans that no longer wait.

A process that dies leaves its scans pending, and its claim runs out.
"""

import logging
import threading
from collections.abc import Callable, Container, Iterable, Iterator, Sequence

from ranvier.clinical.features import cnn_variable
from ranvier.imaging.extra import is_installed
from ranvier.schemas.dates import now_us
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.scans import Finding
from ranvier.services.histories import histories_of, whole_cohort
from ranvier.services.pipeline import Pipeline
from ranvier.services.scans import Analyse, Compare, ScoreByCnn, Task
from ranvier.services.workspace import Workspace
from ranvier.store import imaging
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

        A task that fails holds up no other. It stays pending, its error is raised at the end, and
        it is tried again when the claim has run out.
        """
        self._revisit_once()
        with self._database.read() as transaction:
            if self.stopping.is_set() or not imaging.unclaimed(
                transaction, now_us() - _CLAIM_US, 1
            ):
                return False
        claimed = self._database.write(_claim)
        failures: dict[Task, Exception] = {}
        while not self.stopping.is_set() and (tasks := self._missing(claimed, failures)):
            for group in _grouped(tasks):
                if not self.stopping.is_set():
                    try:
                        self._perform(group, claimed)
                    except Exception as error:
                        failures |= dict.fromkeys(group, error)
        self._pipeline.settle_scans(claimed)
        if failures:
            raise next(iter(failures.values()))
        self._database.write(lambda transaction: imaging.set_claim(transaction, claimed, 0))
        return True

    def step_and_log(self) -> bool:
        try:
            return self.step()
        except RanvierError as error:
            log.warning("scans stay pending: %s", str(error))
        except Exception:
            log.exception("scans stay pending")
        self.stopping.wait(1)
        return False

    def run_until_stopped(self) -> None:
        while not self.stopping.is_set():
            if not self.step_and_log():
                self.stopping.wait(POLL_S)

    def finish(self) -> Iterator[int]:
        """Work until the scans that are pending now are done, yielding how many are left."""
        self._revisit_once()
        started_us = now_us()
        while True:
            with self._database.read() as transaction:
                left = imaging.count_pending(transaction, started_us)
            yield left
            if not left:
                return
            if not self.step():
                self.stopping.wait(POLL_S)

    def _missing(self, patients: list[str], failed: Container[Task]) -> list[Task]:
        with self._database.read() as transaction:
            scans = histories_of(
                transaction, patients, self._workspace.live_cnns(transaction)
            ).scans
        tasks = dict.fromkeys(task for scan in scans for task in scan.missing)
        return [task for task in tasks if task not in failed]

    def _perform(self, tasks: list[Task], claimed: list[str]) -> None:
        # Loaded here, because a workspace without scans should not wait for SciPy and nibabel.
        from ranvier.services import scan_analysis

        images, lacks_extra = self._workspace.images, False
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
        """Scans that were measured without SimpleITK are done again once it is installed."""
        if not self._has_revisited and is_installed("SimpleITK"):
            with self._database.read() as transaction:
                is_needed = imaging.has_findings(transaction, lacking_extra=True)
            if is_needed:
                self._database.write(_queue_again)
        self._has_revisited = True


def _claim(transaction: Transaction) -> list[str]:
    patients = imaging.unclaimed(transaction, now_us() - _CLAIM_US, _SCANS_PER_CLAIM)
    imaging.set_claim(transaction, patients, now_us())
    return patients


def _grouped(tasks: list[Task]) -> Iterable[list[Task]]:
    """One CNN's scans are scored in one call. Every other task stands alone."""
    groups: dict[object, list[Task]] = {}
    for task in tasks:
        groups.setdefault(task.cnn if isinstance(task, ScoreByCnn) else task, []).append(task)
    return groups.values()


def _queue_again(transaction: Transaction) -> None:
    imaging.forget_findings_lacking_extra(transaction)
    for histories, _ in whole_cohort(transaction):
        waiting = [scan for scan in histories.scans if scan.missing]
        imaging.add_pending(transaction, (PendingScan(s.patient, s.day, False) for s in waiting))
