import itertools
from contextlib import ExitStack

import pytest

from tests.deployments import Cluster

PREFIXES = (f"test{number}" for number in itertools.count())


@pytest.fixture
def new_cluster(kafka, kcat, tmp_path):
    with ExitStack() as stack:
        yield lambda **settings: Cluster(
            stack,
            tmp_path,
            kcat,
            kafka_brokers=kafka,
            **{"topic_prefix": next(PREFIXES), **settings},
        )
