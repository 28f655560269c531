import itertools
import os
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from msgspec.structs import replace

from ranvier.clinical.timelines import Timelines
from ranvier.models.cohort import gather
from ranvier.models.model import Provenance
from ranvier.models.recipes import load_recipe
from ranvier.models.training import train
from ranvier.schemas.settings import Settings
from ranvier.services.workspace import Workspace
from ranvier.simulation.cohort import simulate
from tests import servers

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A developer's own settings must not point a test at their real store or broker.
for name in ("home", "debug", *Settings.__struct_fields__):
    os.environ.pop(f"RANVIER_{name.upper()}", None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI can install every program that a test needs, so there only a GPU may be missing."""
    report = yield
    needs_gpu = item.get_closest_marker("gpu") is not None
    if report.skipped and os.environ.get("RANVIER_TEST_NO_SKIPS") and not needs_gpu:
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets and other tools' results."""
    folder = os.environ.get("RANVIER_TEST_DATA")
    if not folder:
        pytest.skip("RANVIER_TEST_DATA does not name the folder of public test data")
    return Path(folder)


@contextmanager
def skipping_if_missing():
    try:
        yield
    except servers.MissingProgramError as missing:
        pytest.skip(str(missing))


@pytest.fixture(scope="session")
def postgres():
    with skipping_if_missing(), servers.postgres_server("fsync=off") as server:
        yield server


@pytest.fixture(scope="session")
def kafka():
    with skipping_if_missing(), servers.kafka_broker() as address:
        yield address


@pytest.fixture(scope="session")
def kcat():
    with skipping_if_missing():
        return servers.program("kcat")


@pytest.fixture(params=["sqlite", "postgresql"])
def open_workspace(request, tmp_path):
    """Opens new, empty workspaces. A test that uses this runs on both databases."""
    postgres = request.getfixturevalue("postgres") if request.param == "postgresql" else None
    homes = (tmp_path / f"home{number}" for number in itertools.count())
    with ExitStack() as opened:

        def open_new(**settings):
            url = postgres.new_database() if postgres else ""
            return opened.enter_context(Workspace(next(homes), Settings(url, **settings)))

        yield open_new


def trained_on_simulated_patients(recipe, patients):
    events = [event for record in simulate(patients, seed=0) for event in record]
    provenance = Provenance(patients, len(events), True, events[0].date, events[-1].date, "test")
    return train(recipe, gather(recipe, [Timelines.from_events(events)]), provenance)


@pytest.fixture(scope="session")
def simulated_model():
    """A model of all three outcomes that uses most of the default features."""
    model = trained_on_simulated_patients(load_recipe("default"), 500)
    assert len(model.features) > 80
    assert len(model.outcomes) == 3
    return model


@pytest.fixture(scope="session")
def other_model():
    """A second model, of worsening at two years alone."""
    recipe = load_recipe("default")
    outcomes = {"worsening": replace(recipe.outcomes["worsening"], horizons_years=[2])}
    return trained_on_simulated_patients(replace(recipe, outcomes=outcomes), 100)
