"""Worked examples: a patient's events, on days counted from their first visit."""

import datetime as dt

from ranvier.clinical.timelines import Timelines
from ranvier.schemas.events import EVENT_TYPES
from ranvier.simulation.cohort import DEFAULT_SCENARIO, simulate
from ranvier.studies.protocol import StudyCohort

FIRST_VISIT = dt.date(2005, 1, 10)


def event(kind, day, patient="p", **fields):
    return EVENT_TYPES[kind](patient=patient, date=str(FIRST_VISIT + dt.timedelta(day)), **fields)


def scored(edss_by_day, patient="p", **fields):
    return [event("visit", day, patient, edss=edss, **fields) for day, edss in edss_by_day.items()]


def history(*events):
    return Timelines.from_events(events)


def simulated(patients, scenario=DEFAULT_SCENARIO):
    """In two chunks, as a large cohort comes."""
    records = list(simulate(patients, seed=3, scenario=scenario))
    chunks = [history(*(each for record in records[i::2] for each in record)) for i in (0, 1)]
    return StudyCohort(chunks, simulated=True)


def table(findings, name):
    (found,) = (each for each in findings.report.tables if each.name == name)
    return found.rows
