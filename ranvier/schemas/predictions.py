"""Predictions, as the API and the `ranvier.predictions` topic give them."""

from typing import Literal

from msgspec import Struct

Cause = Literal["live", "backfill", "rescore"]


class Prediction(Struct, gc=False):
    """The risk of one outcome within one horizon of one landmark.

    Its key is (patient, date, outcome, horizon_years), and within a key the highest `sequence`
    wins. `risk` is a probability from 0 to 1, or null with the `reason` there is none.
    """

    patient: str
    date: str
    outcome: str
    horizon_years: int
    risk: float | None
    model: str
    reason: str | None
    sequence: int
    issued_at: str
    cause: Cause
    withdrawn: bool
