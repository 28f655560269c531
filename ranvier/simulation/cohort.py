"""A seeded cohort of simulated patients, as events. docs/simulator.md describes the model."""

import datetime as dt
from collections.abc import Iterator
from functools import partial
from operator import attrgetter

from ranvier.schemas.dates import day_of, today
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.events import Event, Mri, Relapse, Treatment, Visit
from ranvier.simulation.chart import Chart
from ranvier.simulation.disease import Disease
from ranvier.simulation.draws import stream
from ranvier.simulation.history_taking import registration, relapses, treatments
from ranvier.simulation.natural_history import unfold
from ranvier.simulation.scans import scans
from ranvier.simulation.scenario import DEFAULT_SCENARIO, CourseMix, Scenario
from ranvier.simulation.traits import Traits
from ranvier.simulation.visits import visits

__all__ = ["DEFAULT_UNTIL", "CourseMix", "Scenario", "latent_disease", "simulate"]

DEFAULT_UNTIL = dt.date(2025, 12, 31)
# Any earlier, and the oldest patients could be born before the first date that events accept.
_EARLIEST_UNTIL = dt.date(2003, 1, 1)


def simulate(
    patients: int,
    seed: int = 0,
    *,
    until: dt.date = DEFAULT_UNTIL,
    scenario: Scenario = DEFAULT_SCENARIO,
) -> Iterator[list[Event]]:
    """Each patient's events in date order, the `Patient` first, with nothing dated after `until`.

    A patient does not depend on how many are asked for, so a larger cohort extends a smaller one.
    """
    # Somewhere it is already tomorrow.
    if until < _EARLIEST_UNTIL or until.toordinal() > today() + 1:
        raise RanvierError(
            f"a simulated cohort cannot end on {until} (give a day from {_EARLIEST_UNTIL} to today)"
        )
    return (_record(index, seed, until, scenario) for index in range(patients))


def latent_disease(
    index: int,
    seed: int = 0,
    *,
    until: dt.date = DEFAULT_UNTIL,
    scenario: Scenario = DEFAULT_SCENARIO,
) -> Disease:
    """The truth behind the patient at `index`, counted from 0, of the same `simulate` call."""
    rng = stream(seed, index, "disease")
    traits = Traits.draw(rng, scenario.course_mix, until.toordinal())
    return unfold(rng, traits, scenario.hazard_multiplier, until.toordinal())


def _record(index: int, seed: int, until: dt.date, scenario: Scenario) -> list[Event]:
    rng = partial(stream, seed, index)
    chart = Chart.draw(
        rng("chart"),
        f"{scenario.id_prefix}-{index:06d}",
        latent_disease(index, seed, until=until, scenario=scenario),
        scenario.dropout_per_year,
        until.toordinal(),
    )
    events: list[Relapse | Visit | Mri | Treatment] = [
        *relapses(rng("relapses"), chart),
        *visits(rng("visits"), chart, scenario.visit_interval_days),
        *scans(rng("scans"), chart),
        *treatments(chart),
    ]
    events.sort(key=attrgetter("date"))
    return [registration(rng("registration"), chart, day_of(events[0].date)), *events]
