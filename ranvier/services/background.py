"""Work that a service or worker does beside the stream: in small steps, and resting after each."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ranvier.schemas.errors import RanvierError
from ranvier.services.pipeline import Pipeline
from ranvier.services.workspace import Workspace
from ranvier.store import registry

log = logging.getLogger(__name__)

PATIENTS_PER_STEP = 20
_POLL_S = 1
_RETRY_S = 10

Steps = Callable[[], Iterator[object]]
"""Does all the work that is due, and yields between its transactions."""


class Rescoring:
    """Finishes each promotion's rescore, whoever began it."""

    def __init__(self, workspace: Workspace, pipeline: Pipeline) -> None:
        self._database = workspace.database
        self._pipeline = pipeline
        self._finished_promotion = 0

    def steps(self) -> Iterator[int]:
        with self._database.read() as transaction:
            promotion = registry.live(transaction).promotion
        # Nobody can fall behind a promotion later, so the patients are searched once for each.
        if promotion != self._finished_promotion:
            yield from self._pipeline.rescore(PATIENTS_PER_STEP)
            self._finished_promotion = promotion


@contextmanager
def keeping_up(workspace: Workspace, pipeline: Pipeline) -> Iterator[None]:
    """Follow the live models for as long as the block lasts."""
    with _in_background("the rescore", Rescoring(workspace, pipeline).steps):
        yield


@contextmanager
def _in_background(name: str, steps: Steps) -> Iterator[None]:
    stopping = threading.Event()
    thread = threading.Thread(target=_repeat, args=(name, steps, stopping), name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def _repeat(name: str, steps: Steps, stopping: threading.Event) -> None:
    wait_s = _POLL_S
    while not stopping.wait(wait_s):
        wait_s = _RETRY_S
        try:
            _take_half_the_time(steps(), stopping)
            wait_s = _POLL_S
        except RanvierError as error:
            log.warning("%s waits: %s", name, str(error))
        except Exception:
            log.exception("%s waits", name)


def _take_half_the_time(steps: Iterator[object], stopping: threading.Event) -> None:
    """Rest as long as each step took, so that live events find the store and a core free."""
    started = time.monotonic()
    for _ in steps:
        if stopping.wait(time.monotonic() - started):
            return
        started = time.monotonic()
