"""Risks for events that are not stored: the pipeline's rules without its store."""

from collections.abc import Mapping, Sequence

from ranvier.clinical.merges import MergeGroups
from ranvier.clinical.timelines import Timelines
from ranvier.clinical.versions import Ledger, version_of
from ranvier.models.model import Model
from ranvier.schemas.dates import date_of
from ranvier.schemas.intake import Arrival
from ranvier.schemas.predictions import Score
from ranvier.schemas.records import MergeLink
from ranvier.services.forecasting import estimate


def score_events(models: Mapping[str, Model], arrivals: Sequence[Arrival]) -> list[Score]:
    ledger = Ledger([])
    for arrival in arrivals:
        ledger.enter(arrival, version_of(arrival))
    surviving = ledger.survivors()
    groups = MergeGroups(
        MergeLink(v.patient, v.merge_into, v.day)
        for v in surviving
        if v.patient and v.merge_into and v.day
    )
    facts: dict[str, list[bytes]] = {}
    for version in surviving:
        if version.patient is not None:
            facts.setdefault(groups.survivor(version.patient), []).append(version.facts)

    timelines = Timelines(facts)
    return [
        Score(
            patient,
            date_of(day),
            e.outcome,
            e.horizon_years,
            e.risk,
            e.model,
            e.reason,
            e.no_better_than_base_rate,
        )
        for (patient, day), estimates in estimate(
            models, timelines, timelines.landmarks, Model.predict
        ).items()
        for e in estimates
    ]
