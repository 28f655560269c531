"""Explaining an issued prediction, from the model and the events that were behind it."""

from itertools import groupby

from ranvier.clinical.features import compute_features
from ranvier.clinical.merges import MergeGroups
from ranvier.clinical.series import FIRST_DAY, days_of
from ranvier.models.explanation import reasons_for
from ranvier.models.model import Model
from ranvier.schemas.dates import date_of
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.explanations import ExplainedOutcome, Explanation
from ranvier.schemas.predictions import Forecast, predictions_of
from ranvier.services.forecasting import estimate
from ranvier.services.histories import load_histories
from ranvier.services.workspace import Workspace, cnns_of
from ranvier.store import events, forecasts, patients
from ranvier.store.database import Transaction

_ROUNDING = 1.5e-6  # a risk is stored to six decimals, and another machine may round the other way


class UnexplainedError(RanvierError):
    """There is no such prediction, or it can no longer be reproduced."""


def explain(
    workspace: Workspace, patient: str, date: str | None = None, sequence: int | None = None
) -> Explanation:
    """The predictions at a landmark, by default the last, as they stood at `sequence` or now."""
    as_of = events.NOW if sequence is None else min(max(sequence, 0), events.NOW)
    with workspace.database.read() as transaction:
        forecast = _forecast(transaction, patient, date, as_of)
        models = {e.outcome: workspace.model(e.model) for e in forecast.estimates}
        whose, then = [forecast.patient], forecast.sequence
        groups = MergeGroups(events.links_reaching(transaction, whose, then))
        timelines, _ = load_histories(transaction, groups, whose, cnns_of(models), then)
    landmark = timelines.landmarks[days_of(timelines.landmarks) == forecast.day]

    (again,) = estimate(models, timelines, landmark, Model.predict).values()
    for issued, repeated in zip(forecast.estimates, again, strict=True):
        if abs((issued.risk or 0) - (repeated.risk or 0)) > _ROUNDING:
            raise UnexplainedError(
                "this prediction cannot be reproduced, as happens when a scan's results came after "
                "it; ask for the current one"
            )

    outcomes = []
    for outcome, own in groupby(predictions_of([forecast]), lambda p: p.outcome):
        model, predictions = models[outcome], list(own)
        (features,) = compute_features(timelines, landmark, model.inputs)
        reasons = None if predictions[0].risk is None else reasons_for(model, outcome, features)
        outcomes.append(ExplainedOutcome(outcome, predictions, reasons))
    return Explanation(forecast.patient, date_of(forecast.day), outcomes)


def _forecast(transaction: Transaction, patient: str, date: str | None, as_of: int) -> Forecast:
    if not patients.is_known(transaction, patient):
        raise UnexplainedError("no event has named this patient")
    survivor = MergeGroups(events.links_reaching(transaction, [patient], as_of)).survivor(patient)
    standing = forecasts.current(transaction, {survivor: FIRST_DAY}, as_of)
    if not standing:
        raise UnexplainedError("this patient has no prediction (it takes a model and a visit)")
    by_date = {date_of(forecast.day): forecast for forecast in standing}
    if date is not None and date not in by_date:
        raise UnexplainedError(
            f"this patient has no prediction of that date (the dates are {', '.join(by_date)})"
        )
    return standing[-1] if date is None else by_date[date]
