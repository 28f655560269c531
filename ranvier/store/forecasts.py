"""Issued forecasts. They are only ever added."""

from collections.abc import Iterable, Mapping

import msgspec
from sqlalchemy import Integer, and_, cast, select

from ranvier.schemas.predictions import Estimate, Forecast
from ranvier.store.database import GIVEN, Transaction
from ranvier.store.events import NOW
from ranvier.store.tables import forecasts

_f = forecasts.c
_SINCE = select(forecasts).join_from(
    GIVEN, forecasts, and_(_f.patient == GIVEN.c.key, _f.day >= cast(GIVEN.c.value, Integer))
)
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(list[Estimate]).decode


def add(transaction: Transaction, issued: Iterable[Forecast]) -> None:
    rows = [(f.patient, f.day, f.sequence, f.cause, _encode(f.estimates).decode()) for f in issued]
    transaction.append(forecasts, rows)


def history(transaction: Transaction, first_days: Mapping[str, int]) -> list[Forecast]:
    """Every forecast issued for each patient's landmarks from the given day on, in order."""
    rows = sorted(map(tuple, transaction.run_for(first_days, _SINCE)))
    return [
        Forecast(patient, day, sequence, cause, _decode(estimates))
        for patient, day, sequence, cause, estimates in rows
    ]


def current(
    transaction: Transaction, first_days: Mapping[str, int], as_of: int = NOW
) -> list[Forecast]:
    """The last forecast of each of those landmarks, without what it withdrew."""
    latest = {
        (f.patient, f.day): f for f in history(transaction, first_days) if f.sequence <= as_of
    }
    for forecast in latest.values():
        forecast.estimates = [e for e in forecast.estimates if not e.withdrawn]
    return [forecast for forecast in latest.values() if forecast.estimates]
