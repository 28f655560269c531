"""What both services share: the guard, health, metrics and the OpenAPI document."""

import io
import tempfile
from collections.abc import Callable, Sequence
from typing import IO, Any, cast

import bentoml
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ranvier.monitoring import metrics
from ranvier.schemas.errors import RanvierError
from ranvier.services.http.guard import Guard, problem
from ranvier.services.http.openapi import openapi_document
from ranvier.services.http.routing import Call, Endpoint, answer
from ranvier.store import tokens


def guarded_service(inner: type, name: str, own: Sequence[Endpoint]) -> bentoml.Service[Any]:
    """Make a BentoML service of a class whose instances have a `workspace`."""

    def get_openapi(_: Call) -> Response:
        return answer(openapi_document(endpoints))

    endpoints = [
        *own,
        Endpoint("GET", "/metrics", "Prometheus metrics", None, _get_metrics),
        Endpoint("GET", "/openapi.json", "This document", None, get_openapi),
        Endpoint("GET", "/livez", "Whether the process answers", None, is_public=True),
        Endpoint("GET", "/healthz", "The same as /livez", None, is_public=True),
        Endpoint("GET", "/readyz", "Whether it can do its work", None, is_public=True),
    ]
    routes = Starlette(routes=[_route(each, each.handler) for each in endpoints if each.handler])
    # BentoML's own metrics and access log hold raw paths, and so patients' ids.
    declare = bentoml.service(
        name=name,
        metrics={"enabled": False},
        logging={"access": {"enabled": False}},
        http={"host": "127.0.0.1"},
        traffic={"timeout": 300},
    )
    service = cast("bentoml.Service[Any]", declare(bentoml.asgi_app(routes)(inner)))
    service.add_asgi_middleware(Guard, endpoints=endpoints, role_of=_role_of)
    return service


def _get_metrics(_: Call) -> Response:
    return Response(metrics.exposition(), media_type=CONTENT_TYPE_LATEST)


def _role_of(token: str) -> str | None:
    with bentoml.get_current_service().workspace.database.read() as transaction:
        return tokens.role_of(transaction, token)


def _route(endpoint: Endpoint, handler: Callable[[Call], Response]) -> Route:
    async def respond(request: Request) -> Response:
        service = bentoml.get_current_service()
        body: IO[bytes]
        with tempfile.TemporaryFile() if endpoint.is_upload else io.BytesIO() as body:
            try:
                async for chunk in request.stream():
                    body.write(chunk)
                body.seek(0)
                return await run_in_threadpool(handler, Call(service, request, body))
            except (HTTPException, RanvierError) as error:
                return problem(error)

    return Route(endpoint.path, respond, methods=[endpoint.method])
