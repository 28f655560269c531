"""The routes for events and predictions."""

from typing import Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.responses import Response

from ranvier.feeds.requests import Screen, Submission, TooManyEventsError, read_request
from ranvier.schemas import api
from ranvier.schemas.events import Event
from ranvier.schemas.explanations import Explanation
from ranvier.schemas.predictions import predictions_of
from ranvier.services import patients
from ranvier.services.explaining import UnexplainedError, explain
from ranvier.services.http.routing import Call, Endpoint, answer, found
from ranvier.services.scan_files import ScanFileIntake, refuse_files
from ranvier.services.stateless import score_events
from ranvier.store import events, registry

JSON_LINES_TYPES = ("application/x-ndjson", "application/jsonl")


def post_events(call: Call) -> Response:
    files = ScanFileIntake.from_network(call.service.workspace, is_checked=True)
    submission = _submission(call, files.take_in)
    result = call.service.intake.submit(submission.batch)
    content = api.EventsAnswer(
        submission.receipts(result.fates), list(predictions_of(result.forecasts)), result.notices
    )
    if submission.refused and not result.fates:
        return answer(content, 422)
    if not result.forecasts:
        with call.service.workspace.database.read() as transaction:
            content.note = None if registry.live(transaction).versions else patients.NO_MODEL
    return answer(content, 202 if call.service.intake.is_queued else 200)


def post_score(call: Call) -> Response:
    submission = _submission(call, refuse_files)
    with call.service.workspace.database.read() as transaction:
        models = call.service.workspace.live_models(registry.live(transaction))
    if not models:
        raise HTTPException(409, patients.NO_MODEL)
    content = api.ScoreAnswer(score_events(models, submission.batch.arrivals), submission.refused)
    return answer(content, 422 if submission.refused and not submission.batch.arrivals else 200)


def get_predictions(call: Call) -> Response:
    patient, history = call.request.path_params["patient"], _query(call, "history", False)
    with call.service.workspace.database.read() as transaction:
        return answer(found(patients.predictions_for(transaction, patient, history=history)))


def get_events(call: Call) -> Response:
    patient, sequence = call.request.path_params["patient"], _query(call, "sequence", events.NOW)
    with call.service.workspace.database.read() as transaction:
        as_of = min(max(sequence, 0), events.NOW)
        return answer(found(patients.events_for(transaction, patient, as_of)))


def get_explanation(call: Call) -> Response:
    patient, date = call.request.path_params["patient"], call.request.query_params.get("date")
    sequence = _query(call, "sequence", events.NOW)
    try:
        return answer(explain(call.service.workspace, patient, date, sequence))
    except UnexplainedError as error:
        raise HTTPException(404, str(error)) from None


def _submission(call: Call, screen: Screen) -> Submission:
    is_json_lines = call.request.headers.get("content-type", "").startswith(JSON_LINES_TYPES)
    try:
        return read_request(call.body.read(), screen, is_json_lines=is_json_lines)
    except TooManyEventsError as error:
        raise HTTPException(413, str(error)) from None


def _query(call: Call, name: str, default: Any) -> Any:
    value = call.request.query_params.get(name, default)
    try:
        return msgspec.convert(value, type(default), strict=False)
    except msgspec.ValidationError as error:
        raise HTTPException(400, f"{name}: {error}") from None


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
        "GET",
        "/v1/patients/{patient:path}/explanation",
        "The drivers of a prediction, and what lies outside the training range",
        "read",
        get_explanation,
        gives=Explanation,
        query={
            "date": ("string", "The landmark, by default the last"),
            "sequence": ("integer", "That of a superseded prediction"),
        },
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
