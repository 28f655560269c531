"""The door: every request is matched to a declared endpoint, authorised, limited and counted."""

import time
from collections.abc import Callable, Sequence

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ranvier.monitoring import metrics
from ranvier.schemas.api import Problem
from ranvier.schemas.errors import RanvierError
from ranvier.services.http.routing import Endpoint, answer


class Guard:
    """Anything undeclared is a 404, which includes BentoML's page and its outside script."""

    def __init__(
        self, app: ASGIApp, endpoints: Sequence[Endpoint], role_of: Callable[[str], str | None]
    ) -> None:
        self._app = app
        self._routes = [(compile_path(endpoint.path)[0], endpoint) for endpoint in endpoints]
        self._role_of = role_of

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            if scope["type"] == "lifespan":
                await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        matching = [endpoint for pattern, endpoint in self._routes if pattern.match(scope["path"])]
        route = matching[0].path if matching else "other"  # a raw path can hold a patient's id

        async def counted_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Cache-Control"] = "no-store"
                metrics.REQUESTS.labels(route, message["status"]).inc()
                metrics.REQUEST_SECONDS.labels(route).observe(time.perf_counter() - started)
            await send(message)

        try:
            endpoint = await self._admit(scope, matching)
            body = _limited(scope, receive, endpoint.largest_body_bytes)
            if endpoint.handler is None:
                body = await _read_ahead(scope, body)
            await self._app(scope, body, counted_send)
        except (HTTPException, RanvierError) as error:
            await problem(error)(scope, receive, counted_send)

    async def _admit(self, scope: Scope, matching: list[Endpoint]) -> Endpoint:
        endpoint = next((e for e in matching if e.method == scope["method"]), None)
        if endpoint is not None and endpoint.is_public:
            return endpoint
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        is_bearer = scheme.lower() == "bearer"
        role = await run_in_threadpool(self._role_of, token.strip()) if is_bearer else None
        if role is None:
            message = "send `Authorization: Bearer TOKEN`, with a token from `ranvier token create`"
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        if not matching:
            raise HTTPException(404, "there is no such route (/openapi.json lists them)")
        if endpoint is None:
            allowed = ", ".join(e.method for e in matching)
            raise HTTPException(405, f"this route takes {allowed}", {"Allow": allowed})
        if endpoint.role not in (None, role) and role != "admin":
            raise HTTPException(403, f"this route needs a token with the role {endpoint.role}")
        return endpoint


def problem(error: Exception) -> Response:
    """A `RanvierError` that gets this far is the service's fault or an outage, not the sender's."""
    if isinstance(error, HTTPException):
        return answer(Problem(error.detail), error.status_code, dict(error.headers or {}))
    return answer(Problem(str(error)), 503, {"Retry-After": "5"})


def _limited(scope: Scope, receive: Receive, limit: int) -> Receive:
    too_large = HTTPException(413, f"this request may take {limit:,} bytes at most")
    if int(Headers(scope=scope).get("content-length", 0)) > limit:
        raise too_large
    received = 0

    async def counted_receive() -> Message:
        nonlocal received
        message = await receive()
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "the request ended early")
        if (received := received + len(message.get("body", b""))) > limit:
            raise too_large
        return message

    return counted_receive


async def _read_ahead(scope: Scope, receive: Receive) -> Receive:
    """Meet the limit here, since BentoML would answer 500 if it met it while reading."""
    unread: list[Message] = [{"type": "http.request", "body": await Request(scope, receive).body()}]

    async def repeat() -> Message:
        return unread.pop() if unread else {"type": "http.disconnect"}

    return repeat
