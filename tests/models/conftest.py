import numpy as np
import pytest

from ranvier.clinical.timelines import Timelines
from ranvier.models.cohort import gather
from ranvier.models.model import Provenance
from ranvier.models.recipes import load_recipe
from ranvier.models.training import train
from ranvier.simulation.cohort import simulate


@pytest.fixture(scope="session")
def provenance():
    return Provenance(150, 4321, True, "2001-02-03", "2025-12-31", "c0ffee")


@pytest.fixture(scope="session")
def records():
    return list(simulate(150, seed=1))


@pytest.fixture(scope="session")
def cohort(records):
    timelines = Timelines.from_events(event for record in records for event in record)
    return gather(load_recipe("default"), [timelines])


@pytest.fixture(scope="session")
def model(cohort, provenance):
    return train(load_recipe("default"), cohort, provenance)


@pytest.fixture(scope="session")
def rows(cohort, model):
    return cohort.table(np.ones(len(cohort.X), bool), model.features)
