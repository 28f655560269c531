"""Predictions, as the API and the `ranvier.predictions` topic give them."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from ranvier.schemas.dates import date_of, timestamp_of

Cause = Literal["live", "backfill", "rescore"]


class Score(Struct, gc=False):
    """The risk of one outcome within one horizon of one landmark.

    `risk` is a probability from 0 to 1, or null with the `reason` there is none.
    `no_better_than_base_rate` is what cross-validation found for this outcome and horizon.
    """

    patient: str
    date: str
    outcome: str
    horizon_years: int
    risk: float | None
    model: str
    reason: str | None
    no_better_than_base_rate: bool


class Prediction(Score):
    """A score that was issued and stored.

    Its key is (patient, date, outcome, horizon_years), and within a key the highest `sequence`
    wins. While `imaging_pending`, it does not yet use some scan's files, and will be superseded.
    """

    imaging_pending: bool
    sequence: int
    issued_at: str
    cause: Cause
    withdrawn: bool


class Estimate(Struct, array_like=True, omit_defaults=True, gc=False):
    """The part of a prediction that is not shared by the others of its landmark."""

    outcome: str
    horizon_years: int
    model: str
    risk: float | None
    reason: str | None = None
    imaging_pending: bool = False
    withdrawn: bool = False
    no_better_than_base_rate: bool = False


class Forecast(Struct, array_like=True, gc=False):
    """All that was said about one landmark at one time: the unit that is stored and reissued."""

    patient: str
    day: int
    sequence: int
    cause: Cause
    estimates: list[Estimate]


def predictions_of(forecasts: Iterable[Forecast]) -> Iterator[Prediction]:
    for forecast in forecasts:
        patient, sequence, cause = forecast.patient, forecast.sequence, forecast.cause
        date, issued_at = date_of(forecast.day), timestamp_of(sequence)
        for e in forecast.estimates:
            yield Prediction(
                patient, date, e.outcome, e.horizon_years, e.risk, e.model, e.reason,
                e.no_better_than_base_rate, e.imaging_pending, sequence, issued_at, cause,
                e.withdrawn,
            )  # fmt: skip
