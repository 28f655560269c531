"""The BentoML service that runs the CNN, on CUDA when the host has it."""

import logging
from collections.abc import Callable
from itertools import groupby
from typing import Any

import bentoml

from ranvier.imaging.extra import require
from ranvier.schemas.api import ScanScoresRequest
from ranvier.schemas.errors import RanvierError
from ranvier.services.http.bento import guarded_service
from ranvier.services.http.routing import Endpoint
from ranvier.services.logs import redact_logs
from ranvier.services.scan_analysis import local_scan_scorer
from ranvier.services.workspace import Workspace, default_home

log = logging.getLogger(__name__)

SCAN_SCORES = Endpoint(
    "POST",
    "/v1/scan-scores",
    "Score analysed masks with named CNNs, as workers do",
    "score",
    takes=ScanScoresRequest,
    gives=list[float | None],
)


def build_service(open_workspace: Callable[[], Workspace]) -> bentoml.Service[Any]:
    class Imaging:
        def __init__(self) -> None:
            redact_logs()
            require("torch", "the imaging service")
            self.workspace = open_workspace()
            self._score = local_scan_scorer(self.workspace)

        # BentoML joins the requests of all workers into batches.
        @bentoml.api(route=SCAN_SCORES.path, batchable=True, max_batch_size=64)  # type: ignore[untyped-decorator]
        def scan_scores(self, scans: list[tuple[str, str]]) -> list[float | None]:
            scores: list[float | None] = []
            for cnn, run in groupby(scans, lambda scan: scan[0]):
                analyses = [analysis for _, analysis in run]
                try:
                    scores += self._score(cnn, analyses)
                except RanvierError as error:  # which must not fail the others in the batch
                    log.warning("%s", str(error))
                    scores += [None] * len(analyses)
            return scores

    return guarded_service(Imaging, "ranvier_imaging", [SCAN_SCORES])


service = build_service(lambda: Workspace(default_home()))
