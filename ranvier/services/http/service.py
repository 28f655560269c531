"""The main BentoML service, for `ranvier serve` and for `bentoml serve` and `bentoml build`."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any

import bentoml
from starlette.exceptions import HTTPException

from ranvier.models.model import Model
from ranvier.schemas.api import RisksAnswer
from ranvier.schemas.errors import RanvierError, UnavailableError
from ranvier.services.background import keeping_up
from ranvier.services.http.bento import guarded_service
from ranvier.services.http.endpoints import API
from ranvier.services.http.guard import problem
from ranvier.services.http.routing import answer
from ranvier.services.http.scan_endpoints import SCAN_API
from ranvier.services.imaging_work import ImagingWork
from ranvier.services.intake import Intake
from ranvier.services.logs import redact_logs
from ranvier.services.matrices import pack, unpack
from ranvier.services.pipeline import Pipeline
from ranvier.services.promotion import check_may_score
from ranvier.services.workspace import Workspace, default_home
from ranvier.store import registry


def build_service(open_workspace: Callable[[], Workspace]) -> bentoml.Service[Any]:
    class Ranvier:
        def __init__(self) -> None:
            redact_logs()
            self._open = ExitStack()
            self.workspace = self._open.enter_context(open_workspace())
            self.intake = self._open.enter_context(Intake(self.workspace))
            self._scoring_model = cache(self._load_scoring_model)
            if not self.intake.is_queued:
                self._work_on_scans()
                self._open.enter_context(keeping_up(self.workspace, Pipeline(self.workspace)))

        @bentoml.api(route="/v1/risks")  # type: ignore[untyped-decorator]
        def risks(self, model: str, features: str) -> Any:
            try:
                scorer = self._scoring_model(model)
                rows = unpack(features, len(scorer.features))
            except UnavailableError as error:
                return problem(error)
            except RanvierError as error:
                return problem(HTTPException(404, str(error)))
            except ValueError:
                return problem(HTTPException(400, "features is not rows of doubles in base64"))
            return answer(RisksAnswer(scorer.columns, pack(scorer.predict(rows))))

        @bentoml.on_shutdown  # type: ignore[untyped-decorator]
        def close(self) -> None:
            self._open.close()

        def __is_ready__(self) -> bool:
            try:
                with self.workspace.database.read() as transaction:
                    self.workspace.live_models(registry.live(transaction))
            except RanvierError:
                return False
            return True

        def _load_scoring_model(self, version: str) -> Model:
            model = self.workspace.model(version)
            with self.workspace.database.read() as transaction:
                check_may_score(transaction, model)
            return model

        def _work_on_scans(self) -> None:
            work = ImagingWork(self.workspace, Pipeline(self.workspace))
            thread = threading.Thread(target=work.run_until_stopped, name="imaging", daemon=True)
            thread.start()
            self._open.callback(thread.join)
            self._open.callback(work.stopping.set)

    return guarded_service(Ranvier, "ranvier", [*API, *SCAN_API])


service = build_service(lambda: Workspace(default_home()))
