"""Small trials in SPMS, written out by hand or with a planted cause."""

import datetime as dt

import numpy as np

from ranvier.clinical.timelines import Timelines
from ranvier.schemas.decoding import event_from_fields

BASELINE = dt.date(2015, 1, 1)
TESTS = {"t25fw_s": 9.0, "nhpt_dominant_s": 25.0, "nhpt_nondominant_s": 27.0, "pasat": 45}


def on(day, type_, patient, **fields):
    return {"type": type_, "patient": patient, "date": str(BASELINE + dt.timedelta(day)), **fields}


def participant(name, scores, *, course="spms", bpf=0.75, born=1965, tests=TESTS):
    """`scores` is the EDSS every 91 days, or by day."""
    by_day = scores if isinstance(scores, dict) else {91 * i: s for i, s in enumerate(scores)}
    person = {"sex": "female", "birth_date": f"{born}-01-01", "diagnosis_date": "2005-01-01"}
    return [
        on(0, "patient", name, **person),
        on(0, "mri", name, lesion_volume_mm3=9000, bpf=bpf),
        on(0, "visit", name, edss=by_day[0], course=course, **tests),
        *(on(day, "visit", name, edss=edss) for day, edss in by_day.items() if day),
    ]


def planted_trial(patients):
    """Every third patient progresses, and those have smaller brains. Nothing else tells."""
    rng, events = np.random.default_rng(0), []
    for number in range(patients):
        progresses, edss = number % 3 == 0, float(rng.choice([4.0, 5.0, 6.0]))
        events += participant(
            f"p{number:03}",
            [edss] * 2 + [edss + progresses] * 7,
            bpf=round(rng.normal(0.70 if progresses else 0.78, 0.02), 3),
            born=int(rng.integers(1950, 1980)),
            tests={test: round(value * rng.uniform(0.7, 1.3)) for test, value in TESTS.items()},
        )
    return events


def timelines_of(events):
    return Timelines.from_events(map(event_from_fields, events))


def rows_in(report, name):
    return next(table.rows for table in report.tables if table.name == name)
