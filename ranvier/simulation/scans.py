"""When a patient is scanned, and what the scan measures."""

import math
from collections.abc import Iterator
from random import Random

from ranvier.schemas.events import Mri
from ranvier.simulation.chart import Chart
from ranvier.simulation.draws import clipped, poisson, scatter, sometimes
from ranvier.simulation.traits import Traits

SCAN_INTERVAL_DAYS = 400
LESION_VOLUME_NOISE = 0.2
ENHANCING_DAYS = 30

# Each nucleus's healthy volume on one side in mm3, and how much faster than the brain it shrinks.
_NUCLEI = {"thalamus": (7800, 1.8), "putamen": (5000, 1.3), "caudate": (3600, 1.2),
           "pallidum": (1800, 0.8)}  # fmt: skip


def scans(rng: Random, chart: Chart) -> Iterator[Mri]:
    disease = chart.disease
    healthy_bpf, head_size = rng.gauss(0.86, 0.02), scatter(rng, 0.06)
    healthy_mm3 = {name: mm3 * head_size * scatter(rng, 0.05) for name, (mm3, _) in _NUCLEI.items()}
    spinal_lesions = poisson(rng, 1.2 * math.exp(0.3 * disease.traits.degeneration))
    previous, day = None, disease.traits.entry
    while day <= chart.last_day:
        volume_mm3 = disease.lesion_volume_on(day)
        scan = _lesion_report(rng, chart, previous, day, volume_mm3)
        scan.spinal_lesions = sometimes(rng, 0.35, spinal_lesions)
        if rng.random() < (0.85 if previous is None else 0.55):
            atrophy = _atrophy(disease.traits, day, volume_mm3)
            scan.bpf = round(healthy_bpf * math.exp(-atrophy) * scatter(rng, 0.005), 4)
            _add_nuclei(rng, scan, healthy_mm3, atrophy, chart.site.volume_bias)
        yield scan
        previous, day = day, day + round(SCAN_INTERVAL_DAYS * scatter(rng, 0.45))


def _lesion_report(
    rng: Random, chart: Chart, previous: int | None, day: int, volume_mm3: float
) -> Mri:
    disease = chart.disease
    measured_mm3 = clipped(volume_mm3 * scatter(rng, LESION_VOLUME_NOISE), 0, 150_000)
    counted = disease.lesions_between(0, day) * scatter(rng, 0.1)
    new = None if previous is None else disease.lesions_between(previous, day)
    # The lesions found at onset formed silently over earlier years, so they do not enhance.
    enhancing = disease.lesions_between(max(day - ENHANCING_DAYS, disease.traits.onset), day)
    return Mri(
        **chart.stamp("mri", day),
        lesion_volume_mm3=sometimes(rng, 0.85, round(measured_mm3, 1)),
        lesion_count=sometimes(rng, 0.75, round(counted)),
        new_lesions=sometimes(rng, 0.9, new),
        enhancing_lesions=sometimes(rng, 0.7, enhancing),
        scanner=chart.site.scanner,
    )


def _atrophy(traits: Traits, day: int, lesion_volume_mm3: float) -> float:
    """The log of the factor by which the brain has shrunk."""
    ageing = 0.0012 * max(0, traits.age_on(day) - 25)
    if traits.monophasic:
        return ageing
    # Tissue is lost for some years before the first symptom.
    degeneration = 0.002 * math.exp(0.4 * traits.degeneration) * (traits.years_ill_on(day) + 5)
    return ageing + degeneration + 0.015 * math.log1p(lesion_volume_mm3 / 4000)


def _add_nuclei(
    rng: Random, scan: Mri, healthy_mm3: dict[str, float], atrophy: float, scanner_bias: float
) -> None:
    for nucleus, (_, pace) in _NUCLEI.items():
        volume_mm3 = healthy_mm3[nucleus] * math.exp(-pace * atrophy) * scanner_bias
        for side in ("left", "right"):
            setattr(scan, f"{nucleus}_{side}_mm3", round(volume_mm3 * scatter(rng, 0.02), 1))
