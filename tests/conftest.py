import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets and other tools' results."""
    folder = os.environ.get("RANVIER_TEST_DATA")
    if not folder:
        pytest.skip("RANVIER_TEST_DATA does not name the folder of public test data")
    return Path(folder)
