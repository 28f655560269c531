"""What the patient tells the clinic: who they are, their relapses and their drugs."""

from collections.abc import Iterator
from random import Random
from typing import Literal

from ranvier.clinical.facts import DAYS_TO_RECOVERY
from ranvier.schemas.dates import date_of
from ranvier.schemas.events import Patient, Relapse, System, Treatment
from ranvier.simulation.chart import Chart
from ranvier.simulation.disease import Attack
from ranvier.simulation.draws import sometimes

RECALLED_DAYS = 730
"""How far before the first visit the record of relapses and drugs reaches."""

_SYSTEMS: dict[System, int] = {
    "sensory": 30, "pyramidal": 22, "visual": 16, "brainstem": 11, "spinal": 8, "cerebellar": 7,
    "bowel_bladder": 4, "cerebral": 2,
}  # fmt: skip
_RACES = {"white": 84, "black": 9, "asian": 4, "other": 3}


def registration(rng: Random, chart: Chart, day: int) -> Patient:
    disease, traits = chart.disease, chart.disease.traits
    return Patient(
        **chart.stamp("patient", day),
        sex="male" if traits.male else "female",
        birth_date=date_of(traits.birth),
        onset_date=sometimes(rng, 0.97, date_of(traits.onset)),
        diagnosis_date=sometimes(rng, 0.92, chart.date_if_seen(disease.diagnosis)),
        death_date=chart.date_if_seen(disease.death),
        race=sometimes(rng, 0.8, rng.choices(list(_RACES), list(_RACES.values()))[0]),
        ethnicity=sometimes(rng, 0.7, "hispanic" if rng.random() < 0.07 else "not hispanic"),
        family_history=sometimes(rng, 0.75, rng.random() < 0.15),
        ever_smoked=sometimes(rng, 0.7, traits.smoker),
        onset_symptoms=sometimes(rng, 0.85, _systems(rng)),
        oligoclonal_bands=sometimes(rng, 0.65, rng.random() < (0.4 if traits.monophasic else 0.88)),
        evoked_potentials=sometimes(rng, 0.4, rng.random() < (0.35 if traits.monophasic else 0.65)),
        site=chart.site.name,
    )


def relapses(rng: Random, chart: Chart) -> Iterator[Relapse]:
    for attack in chart.disease.attacks:
        if chart.disease.traits.entry - RECALLED_DAYS <= attack.day <= chart.last_day:
            yield _relapse(rng, chart, attack)


def treatments(chart: Chart) -> Iterator[Treatment]:
    recalled_from = chart.disease.traits.entry - RECALLED_DAYS
    for drug, start, end in chart.disease.prescriptions:
        if start <= chart.last_day and (end is None or end >= recalled_from):
            stamp = chart.stamp("treatment", start)
            yield Treatment(**stamp, drug=drug, end_date=chart.date_if_seen(end))


def _relapse(rng: Random, chart: Chart, attack: Attack) -> Relapse:
    reviewed = sometimes(rng, 0.3, attack.day + rng.randint(90, 270))
    judged = chart.date_if_seen(reviewed or attack.day + DAYS_TO_RECOVERY)
    recovery = sometimes(rng, 0.7, _recovery(attack) if judged else None)
    return Relapse(
        **chart.stamp("relapse", attack.day),
        systems=sometimes(rng, 0.85, _systems(rng)),
        severity=sometimes(rng, 0.7, _severity(attack)),
        recovery=recovery,
        recovery_date=judged if recovery and reviewed else None,
        hospitalised=sometimes(rng, 0.75, rng.random() < 0.15 * attack.peak),
        ambulation_lost=sometimes(rng, 0.6, attack.peak > 2.2),
    )


def _severity(attack: Attack) -> Literal["mild", "moderate", "severe"]:
    return "mild" if attack.peak < 0.8 else "moderate" if attack.peak < 1.6 else "severe"


def _recovery(attack: Attack) -> Literal["full", "partial", "none"]:
    if not attack.residue:
        return "full"
    return "partial" if attack.residue < 0.9 * attack.peak else "none"


def _systems(rng: Random) -> list[System]:
    affected = rng.choices(list(_SYSTEMS), list(_SYSTEMS.values()), k=rng.choice((1, 1, 2)))
    return sorted(set(affected))
