"""The bodies of the HTTP API's answers."""

from typing import Any

from msgspec import Struct

from ranvier.schemas.intake import Fate, Notice
from ranvier.schemas.predictions import Prediction, Score
from ranvier.schemas.scans import ScanReport


class Receipt(Struct, omit_defaults=True):
    """What became of one event. `index` is its place in the request, counted from 0."""

    index: int
    fate: Fate
    id: str | None = None
    reason: str | None = None


class EventsAnswer(Struct, omit_defaults=True):
    """`predictions` holds those that the request issued or withdrew; over Kafka it is empty."""

    events: list[Receipt]
    predictions: list[Prediction]
    notices: list[Notice]
    note: str | None = None


class PatientPredictions(Struct, omit_defaults=True):
    """`predictions` holds the current ones at every landmark, and `latest` those at the last.

    `history`, on request, holds all that were ever issued under the id asked for.
    """

    patient: str
    latest: list[Prediction]
    predictions: list[Prediction]
    history: list[Prediction] | None = None
    note: str | None = None


class PatientEvents(Struct):
    patient: str
    events: list[dict[str, Any]]


class PatientScans(Struct):
    scans: list[ScanReport]


class Uploaded(Struct):
    reference: str


class ScoreAnswer(Struct):
    """Risks at every landmark of the events sent. Nothing is stored."""

    scores: list[Score]
    refused: list[Receipt]


class RisksRequest(Struct):
    """`features` is little-endian doubles, row by row, in the order of the model's features."""

    model: str
    features: bytes


class RisksAnswer(Struct):
    """`risks` is packed like the features, with one of `columns` for each outcome and horizon."""

    columns: list[tuple[str, int]]
    risks: bytes


class ScanScoresRequest(Struct):
    """Each scan is a CNN's version and the hash of an analysed mask in the shared image store."""

    scans: list[tuple[str, str]]


class Problem(Struct):
    error: str
