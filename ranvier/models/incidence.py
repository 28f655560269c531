"""From scores to risks: piecewise-constant hazards, with death as a competing event."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ranvier.clinical.series import Floats, Ints
from ranvier.models.scores import Score
from ranvier.schemas.compiled import compiled


@dataclass(frozen=True)
class Hazard:
    """In period k the yearly rate is `rates[k] * exp(slopes[k] * score)`."""

    score: Score
    rates: Floats
    slopes: Floats

    def yearly_rates(self, X: Floats) -> Floats:
        """One row for each row of X and one column for each period."""
        return _rates(self.score.of(X), self.rates, self.slopes)

    def reading(self, kept_columns: Ints) -> Self:
        return replace(
            self, score=replace(self.score, terms=self.score.terms.reading(kept_columns))
        )

    def is_sound(self, width: int, periods: int) -> bool:
        return self.score.is_sound(width) and self.rates.shape == self.slopes.shape == (periods,)


@dataclass(frozen=True)
class Incidence:
    """One outcome's hazards over the periods that lie between `edges_years`."""

    edges_years: Floats
    event: Hazard
    death: Hazard

    def risks(self, X: Floats, horizons_years: Sequence[int]) -> Floats:
        """The chance of the event, before death, by each horizon. Horizons are among the edges."""
        by_edge = _cumulative_incidence(
            self.event.yearly_rates(X), self.death.yearly_rates(X), self.edges_years
        )
        return by_edge.take(self.edges_years.searchsorted(horizons_years), axis=1)

    def columns_used(self) -> Ints:
        return np.union1d(*(each.score.terms.columns_used() for each in (self.event, self.death)))

    def reading(self, kept_columns: Ints) -> "Incidence":
        """The same risks from a table that has only these columns."""
        event, death = self.event.reading(kept_columns), self.death.reading(kept_columns)
        return Incidence(self.edges_years, event, death)

    def is_sound(self, width: int, horizons_years: Sequence[int]) -> bool:
        periods = len(self.edges_years) - 1
        return (
            set(horizons_years) <= set(self.edges_years.tolist())
            and self.event.is_sound(width, periods)
            and self.death.is_sound(width, periods)
        )


@compiled
def _rates(scores: Floats, rates: Floats, slopes: Floats) -> Floats:
    yearly = np.empty((len(scores), len(rates)))
    for row in range(len(scores)):
        for period in range(len(rates)):
            yearly[row, period] = rates[period] * np.exp(slopes[period] * scores[row])
    return yearly


@compiled
def _cumulative_incidence(event_rates: Floats, death_rates: Floats, edges: Floats) -> Floats:
    risks = np.empty((len(event_rates), len(edges)))
    for row in range(len(event_rates)):
        risks[row, 0], event_free = 0.0, 1.0
        for period in range(len(edges) - 1):
            rate = event_rates[row, period] + death_rates[row, period]
            leaving = event_free * (1 - np.exp(-rate * (edges[period + 1] - edges[period])))
            with_event = leaving * event_rates[row, period] / rate
            risks[row, period + 1] = min(risks[row, period] + with_event, 1.0)
            event_free -= leaving
    return risks
