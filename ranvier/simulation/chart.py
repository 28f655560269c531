"""Where and for how long a simulated patient is followed."""

from dataclasses import dataclass
from random import Random
from typing import NamedTuple, Self, TypedDict

from ranvier.schemas.dates import DAYS_PER_YEAR, date_of
from ranvier.simulation.disease import Disease

SOURCE = "simulator"


class Site(NamedTuple):
    name: str
    share: float
    edss_completeness: float
    msfc_completeness: float
    scanner: str
    volume_bias: float
    """The scanner's factor on grey matter volumes."""


SITES = (
    Site("site-a", 0.30, 0.94, 0.75, "scanner-a 3T", 1.00),
    Site("site-b", 0.25, 0.88, 0.50, "scanner-b 3T", 1.02),
    Site("site-c", 0.20, 0.82, 0.30, "scanner-c 1.5T", 0.97),
    Site("site-d", 0.15, 0.76, 0.60, "scanner-d 3T", 1.01),
    Site("site-e", 0.10, 0.70, 0.10, "scanner-e 1.5T", 0.98),
)


class Stamp(TypedDict):
    source: str
    id: str
    recorded_at: str
    simulated: bool
    patient: str
    date: str


@dataclass(frozen=True, slots=True)
class Chart:
    patient: str
    disease: Disease
    site: Site
    last_day: int
    """Death, drop-out or the cohort's last day, whichever comes first."""

    @classmethod
    def draw(
        cls, rng: Random, patient: str, disease: Disease, dropout_per_year: float, until: int
    ) -> Self:
        site = rng.choices(SITES, [site.share for site in SITES])[0]
        last_day = until if disease.death is None else min(until, disease.death)
        if dropout_per_year:
            days_followed = rng.expovariate(dropout_per_year) * DAYS_PER_YEAR
            last_day = int(min(last_day, disease.traits.entry + days_followed))
        return cls(patient, disease, site, last_day)

    def stamp(self, kind: str, day: int) -> Stamp:
        """The fields that every event has. Stamped at midnight, it loses to any correction."""
        date = date_of(day)
        return {
            "source": SOURCE,
            "id": f"{self.patient}/{kind}/{date}",
            "recorded_at": f"{date}T00:00:00Z",
            "simulated": True,
            "patient": self.patient,
            "date": date,
        }

    def date_if_seen(self, day: int | None) -> str | None:
        return date_of(day) if day is not None and day <= self.last_day else None
