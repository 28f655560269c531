"""The BentoML service, for `ranvier serve` and for `bentoml serve` and `bentoml build`."""

import os

os.environ["BENTOML_DO_NOT_TRACK"] = "true"  # before BentoML is imported; "1" does not work

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any, cast

import bentoml
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ranvier.models.model import Model
from ranvier.monitoring import metrics
from ranvier.schemas.api import RisksAnswer
from ranvier.schemas.errors import RanvierError, UnavailableError
from ranvier.services.http.endpoints import API, Call, Endpoint, answer
from ranvier.services.http.guard import Guard, problem
from ranvier.services.http.openapi import openapi_document
from ranvier.services.intake import Intake
from ranvier.services.logs import redact_logs
from ranvier.services.matrices import pack, unpack
from ranvier.services.promotion import check_may_score
from ranvier.services.workspace import Workspace, default_home
from ranvier.store import registry, tokens


def _get_metrics(_: Call) -> Response:
    return Response(metrics.exposition(), media_type=CONTENT_TYPE_LATEST)


def _get_openapi(_: Call) -> Response:
    return answer(openapi_document(ENDPOINTS))


ENDPOINTS = [
    *API,
    Endpoint("GET", "/metrics", "Prometheus metrics", None, _get_metrics),
    Endpoint("GET", "/openapi.json", "This document", None, _get_openapi),
    Endpoint("GET", "/livez", "Whether the process answers", None, is_public=True),
    Endpoint("GET", "/healthz", "The same as /livez", None, is_public=True),
    Endpoint("GET", "/readyz", "Whether the store answers", None, is_public=True),
]


def _route(endpoint: Endpoint, handler: Callable[[Call], Response]) -> Route:
    async def respond(request: Request) -> Response:
        service = bentoml.get_current_service()
        call = Call(service.workspace, service.intake, request, await request.body())
        try:
            return await run_in_threadpool(handler, call)
        except (HTTPException, RanvierError) as error:
            return problem(error)

    return Route(endpoint.path, respond, methods=[endpoint.method])


def _role_of(token: str) -> str | None:
    with bentoml.get_current_service().workspace.database.read() as transaction:
        return tokens.role_of(transaction, token)


def build_service(open_workspace: Callable[[], Workspace]) -> bentoml.Service[Any]:
    # BentoML's own metrics and access log hold raw paths, and so patients' ids.
    @bentoml.service(
        name="ranvier",
        metrics={"enabled": False},
        logging={"access": {"enabled": False}},
        http={"host": "127.0.0.1"},
        traffic={"timeout": 300},
    )
    @bentoml.asgi_app(Starlette(routes=[_route(e, e.handler) for e in ENDPOINTS if e.handler]))
    class Ranvier:
        def __init__(self) -> None:
            redact_logs()
            self._open = ExitStack()
            self.workspace = self._open.enter_context(open_workspace())
            self.intake = self._open.enter_context(Intake(self.workspace))
            self._scoring_model = cache(self._load_scoring_model)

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
                return problem(
                    HTTPException(400, "features is not whole rows of doubles in base64")
                )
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

    service = cast("bentoml.Service[Any]", Ranvier)
    service.add_asgi_middleware(Guard, endpoints=ENDPOINTS, role_of=_role_of)
    return service


service = build_service(lambda: Workspace(default_home()))
