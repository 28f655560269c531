"""The API's routes, each declared once for the router, the guard and the OpenAPI document."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from ranvier.feeds.requests import Submission, TooManyEventsError, read_request
from ranvier.schemas import api
from ranvier.schemas.events import Event
from ranvier.schemas.predictions import predictions_of
from ranvier.schemas.roles import Role
from ranvier.services import patients
from ranvier.services.intake import Intake
from ranvier.services.stateless import score_events
from ranvier.services.workspace import Workspace
from ranvier.store import events, registry

JSON_LINES_TYPES = ("application/x-ndjson", "application/jsonl")


class Call(NamedTuple):
    workspace: Workspace
    intake: Intake
    request: Request
    body: bytes


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    summary: str
    role: Role | None
    """The role needed besides `admin`. None lets any token in."""
    handler: Callable[[Call], Response] | None = None
    """None where BentoML itself does the routing."""
    takes: Any = None
    gives: Any = None
    query: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The JSON type and the meaning of each query parameter."""
    is_public: bool = False


def answer(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


def post_events(call: Call) -> Response:
    submission = _submission(call)
    result = call.intake.submit(submission.batch)
    content = api.EventsAnswer(
        submission.receipts(result.fates), list(predictions_of(result.forecasts)), result.notices
    )
    if submission.refused and not result.fates:
        return answer(content, 422)
    if not result.forecasts:
        with call.workspace.database.read() as transaction:
            content.note = None if registry.live(transaction).versions else patients.NO_MODEL
    return answer(content, 202 if call.intake.is_queued else 200)


def post_score(call: Call) -> Response:
    submission = _submission(call)
    with call.workspace.database.read() as transaction:
        models = call.workspace.live_models(registry.live(transaction))
    if not models:
        raise HTTPException(409, patients.NO_MODEL)
    content = api.ScoreAnswer(score_events(models, submission.batch.arrivals), submission.refused)
    return answer(content, 422 if submission.refused and not submission.batch.arrivals else 200)


def get_predictions(call: Call) -> Response:
    patient, history = call.request.path_params["patient"], _query(call, "history", False)
    with call.workspace.database.read() as transaction:
        return _found(patients.predictions_for(transaction, patient, history=history))


def get_events(call: Call) -> Response:
    patient, sequence = call.request.path_params["patient"], _query(call, "sequence", events.NOW)
    with call.workspace.database.read() as transaction:
        return _found(patients.events_for(transaction, patient, min(max(sequence, 0), events.NOW)))


def _submission(call: Call) -> Submission:
    is_json_lines = call.request.headers.get("content-type", "").startswith(JSON_LINES_TYPES)
    try:
        return read_request(call.body, is_json_lines=is_json_lines)
    except TooManyEventsError as error:
        raise HTTPException(413, str(error)) from None


def _query(call: Call, name: str, default: Any) -> Any:
    value = call.request.query_params.get(name, default)
    try:
        return msgspec.convert(value, type(default), strict=False)
    except msgspec.ValidationError as error:
        raise HTTPException(400, f"{name}: {error}") from None


def _found(content: object) -> Response:
    if content is None:
        raise HTTPException(404, "no event has named this patient")
    return answer(content)


API = [
    Endpoint(
        "POST",
        "/v1/events",
        "Store and score one event or a list; with Kafka, queue them",
        "ingest",
        post_events,
        takes=Event | list[Event],
        gives=api.EventsAnswer,
    ),
    Endpoint(
        "GET",
        "/v1/patients/{patient:path}/predictions",
        "A patient's current and past predictions",
        "read",
        get_predictions,
        gives=api.PatientPredictions,
        query={"history": ("boolean", "Also give superseded and withdrawn predictions")},
    ),
    Endpoint(
        "GET",
        "/v1/patients/{patient:path}/events",
        "A patient's surviving events",
        "read",
        get_events,
        gives=api.PatientEvents,
        query={"sequence": ("integer", "As they stood for the prediction with this sequence")},
    ),
    Endpoint(
        "POST",
        "/v1/score",
        "Score whole histories with the live models, and store nothing",
        "score",
        post_score,
        takes=Event | list[Event],
        gives=api.ScoreAnswer,
    ),
    Endpoint(
        "POST",
        "/v1/risks",
        "Score a matrix of features with a named model, as workers do",
        "score",
        takes=api.RisksRequest,
        gives=api.RisksAnswer,
    ),
]
