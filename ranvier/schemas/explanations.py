"""Why a prediction is what it is."""

from msgspec import Struct

from ranvier.schemas.predictions import Prediction


class Reading(Struct):
    """One thing that the model read. `value` is null where the record does not give it.

    `reference` is its training median. It is null where only having a value counts.
    """

    feature: str
    label: str
    unit: str
    is_yes_or_no: bool
    value: float | None
    reference: float | None
    contribution: float


class Driver(Struct):
    """All readings of one clinical variable, largest first. Above 0, they raise the risk."""

    variable: str
    label: str
    contribution: float
    readings: list[Reading]


class OutOfRange(Struct):
    """A value beyond any that the model was trained on."""

    feature: str
    label: str
    unit: str
    value: float
    lowest: float
    highest: float


class Reasons(Struct):
    """The score is a log relative hazard, and the risk at every horizon rises with it.

    It is the sum of `reference_score`, the drivers' contributions, `treatment_adjustment` and
    `held_back`. That last is not 0 when the score itself lies outside those seen in training.
    """

    score: float
    reference_score: float
    drivers: list[Driver]
    treatment_adjustment: float
    held_back: float
    out_of_range: list[OutOfRange]


class ExplainedOutcome(Struct):
    """`reasons` is null where the predictions have no risk."""

    outcome: str
    predictions: list[Prediction]
    reasons: Reasons | None


class Explanation(Struct):
    patient: str
    date: str
    outcomes: list[ExplainedOutcome]
    note: str = (
        "Drivers say how the model reached its score, and not what would change the patient's "
        "course. Treatment is adjusted for and never listed: it is not given at random."
    )
