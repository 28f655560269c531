"""Work that a service or worker does beside the stream: in small steps, and resting after each."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from ranvier.schemas.errors import RanvierError
from ranvier.services.pipeline import Pipeline
from ranvier.services.shadowing import catch_up
from ranvier.services.workspace import Workspace
from ranvier.store import registry

log = logging.getLogger(__name__)

PATIENTS_PER_STEP = 20
_POLL_S = 1.0
_RETRY_S = 10
_SEARCH_REST = 20  # looking for work reads every patient's row, and gets a twentieth of the time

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
    """Follow the live models and the shadow, each in a thread, for as long as the block lasts."""
    with (
        _in_background("the rescore", Rescoring(workspace, pipeline).steps),
        _in_background("the shadow model", partial(catch_up, workspace, PATIENTS_PER_STEP)),
    ):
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
            wait_s = _POLL_S + _SEARCH_REST * _take_half_the_time(steps(), stopping)
        except RanvierError as error:
            log.warning("%s waits: %s", name, str(error))
        except Exception:
            log.exception("%s waits", name)


def _take_half_the_time(steps: Iterator[object], stopping: threading.Event) -> float:
    """Rest as long as each step took, so that live events find the store and a core free.

    Gives the seconds that it took to find that nothing more was due.
    """
    started = time.monotonic()
    for _ in steps:
        if stopping.wait(time.monotonic() - started):
            return 0
        started = time.monotonic()
    return time.monotonic() - started
