"""When a patient is seen, and what the neurologist finds."""

from bisect import bisect_right
from collections.abc import Iterator
from random import Random

from ranvier.schemas.events import Course, Symptom, Visit
from ranvier.simulation.chart import Chart
from ranvier.simulation.disease import EDSS_BANDS, Disease, edss_of
from ranvier.simulation.draws import scatter, sometimes
from ranvier.simulation.performance import Aptitude, add_nfl, add_performance_tests

RELAPSE_VISIT_SHARE = 0.5
GAP_STRETCH = 1.2
"""Relapses cut some gaps short. Booking this much later restores the scenario's median."""

# Examiners tend to repeat their last judgement, so an error in EDSS lasts until a fresh look.
FRESH_LOOK_SHARE = 0.55
EXAMINER_SD = 0.39
EXAMINER_SD_WITH_AID = 0.2

_FUNCTIONAL_SYSTEMS = {
    "fs_pyramidal": 3.0, "fs_sensory": 2.2, "fs_cerebellar": 1.6, "fs_bowel_bladder": 1.4,
    "fs_brainstem": 1.0, "fs_visual": 1.0, "fs_cerebral": 0.8,
}  # fmt: skip
# From each EDSS up, the grades of the systems from worst to best, after Kurtzke (1983).
_GRADES = {
    0.0: (0, 0, 0, 0, 0, 0, 0), 1.0: (1, 0, 0, 0, 0, 0, 0), 1.5: (1, 1, 1, 0, 0, 0, 0),
    2.0: (2, 1, 1, 0, 0, 0, 0), 2.5: (2, 2, 1, 1, 0, 0, 0), 3.0: (3, 1, 1, 1, 1, 0, 0),
    3.5: (3, 2, 2, 1, 1, 0, 0), 4.0: (3, 3, 2, 2, 1, 0, 0), 5.0: (4, 3, 2, 2, 1, 1, 0),
    6.0: (4, 3, 3, 2, 1, 1, 0), 7.0: (4, 4, 3, 3, 2, 1, 1), 8.0: (5, 4, 4, 3, 3, 2, 2),
}  # fmt: skip
_GRADES_FROM = list(_GRADES)
# The EDSS at which each next grade of Hauser's index, and each next disease step, begins.
# A repeated score skips a grade that EDSS cannot tell from the next.
_AMBULATION_FROM = (2.0, 4.0, 5.0, 6.0, 6.5, 6.5, 7.0, 7.5, 8.0)
_DISEASE_STEP_FROM = (1.5, 3.5, 6.0, 6.5, 6.5, 7.0)
# The chance of each complaint at EDSS 0, and what each point adds.
_SYMPTOMS: dict[Symptom, tuple[float, float]] = {
    "fatigue": (0.25, 0.06), "visual": (0.06, 0.015), "sensory": (0.2, 0.04),
    "weakness": (0, 0.1), "spasticity": (0, 0.07), "ataxia": (0, 0.05), "gait": (0, 0.12),
    "bladder_bowel": (0.04, 0.08), "cognitive": (0.08, 0.04), "pain": (0.1, 0.03),
}  # fmt: skip


def visits(rng: Random, chart: Chart, interval_days: float) -> Iterator[Visit]:
    disease = chart.disease
    aptitude = Aptitude.draw(rng)
    recognition_days = rng.randint(180, 730)
    weak_spots = {
        system: usual * scatter(rng, 0.6) for system, usual in _FUNCTIONAL_SYSTEMS.items()
    }
    error = rng.gauss()
    for day, routine in _appointments(rng, chart, interval_days):
        visit = Visit(**chart.stamp("visit", day), routine=sometimes(rng, 0.8, routine))
        disability = disease.disability_on(day)
        if rng.random() < FRESH_LOOK_SHARE:
            error = rng.gauss()
        edss = _examined_edss(disability, error)
        if rng.random() < chart.site.edss_completeness:
            _add_scores(rng, visit, edss, weak_spots)
        if rng.random() < 0.6:
            visit.symptoms = _symptoms(rng, edss)
        course = _recognised_course(disease, day, recognition_days)
        visit.course = course if day == disease.traits.entry else sometimes(rng, 0.9, course)
        visit.disease_activity = sometimes(rng, 0.5, disease.attacked_between(day - 180, day))
        add_performance_tests(rng, visit, chart, aptitude, disability, edss)
        add_nfl(rng, visit, disease, day)
        yield visit
    if disease.died_of_ms and disease.death == chart.last_day:
        yield Visit(**chart.stamp("visit", chart.last_day), edss=10.0)


def _appointments(rng: Random, chart: Chart, interval_days: float) -> Iterator[tuple[int, bool]]:
    """Each visit's day, and whether it was booked rather than brought about by a relapse."""
    disease = chart.disease
    own_interval_days = interval_days * GAP_STRETCH * scatter(rng, 0.3)
    urgent_days = [
        attack.day + rng.randint(1, 21)
        for attack in disease.attacks
        if rng.random() < RELAPSE_VISIT_SHARE
    ]
    day, routine = disease.traits.entry, True
    while day <= chart.last_day and day != disease.death:
        yield day, routine
        booked = day + max(1, round(own_interval_days * scatter(rng, 0.8)))
        day = next((urgent for urgent in urgent_days if day < urgent < booked), booked)
        routine = day == booked


def _recognised_course(disease: Disease, day: int, recognition_days: int) -> Course:
    """Secondary progression is recognised only in hindsight."""
    course = disease.course_on(day)
    looking_back_to = max(day - recognition_days, disease.traits.entry)
    too_recent = course == "spms" and disease.course_on(looking_back_to) != "spms"
    return "rrms" if too_recent else course


def _examined_edss(disability: float, error: float) -> float:
    """EDSS 6 means a walking aid, which no examiner imagines and which leaves less to judgement."""
    if disability < EDSS_BANDS[6.0]:
        return min(edss_of(disability + error * EXAMINER_SD), 5.5)
    return max(edss_of(disability + error * EXAMINER_SD_WITH_AID), 5.5)


def _add_scores(rng: Random, visit: Visit, edss: float, weak_spots: dict[str, float]) -> None:
    visit.edss = edss
    if rng.random() < 0.7:
        worst_first = sorted(weak_spots, key=lambda system: -weak_spots[system] - rng.random())
        grades = _GRADES[_GRADES_FROM[bisect_right(_GRADES_FROM, edss) - 1]]
        for system, grade in zip(worst_first, grades, strict=True):
            setattr(visit, system, grade)
        visit.fs_other = sometimes(rng, 0.5, int(rng.random() < 0.03 * edss))
    visit.ambulation_index = sometimes(rng, 0.45, bisect_right(_AMBULATION_FROM, edss))
    visit.disease_step = sometimes(rng, 0.3, bisect_right(_DISEASE_STEP_FROM, edss))


def _symptoms(rng: Random, edss: float) -> list[Symptom]:
    return [
        symptom
        for symptom, (at_zero, per_point) in _SYMPTOMS.items()
        if rng.random() < at_zero + per_point * edss
    ]
