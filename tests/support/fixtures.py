"""The fixtures of end-to-end tests. The target is PostgreSQL unless a test is marked `on(...)`."""

from contextlib import closing
from uuid import uuid4

import pytest

from tests.support.direct import Direct
from tests.support.hosted import HOSTED
from tests.support.pipeline import Pipeline
from tests.support.scripted import Scripted
from tests.support.targets import TARGETS
from tests.support.tds.target import TdsTarget


def on(*names):
    """Run a test once for each of these targets."""
    return pytest.mark.parametrize("target", names, indirect=True)


on_every_target = on(*TARGETS)
# For what the engine does not bear on, where each run of a command costs seconds.
on_two_targets = on("postgres", "sqlite")
on_real_engines = on("postgres", "mysql", "mariadb", "sqlite")


@pytest.fixture
def unique_name():
    return f"oni_test_{uuid4().hex[:12]}"


@pytest.fixture
def target(request, unique_name):
    engine = (TARGETS | HOSTED | {"tds": TdsTarget})[getattr(request, "param", "postgres")]
    with closing(engine(request.getfixturevalue(engine.server_fixture), unique_name)) as database:
        yield database


@pytest.fixture
def pipeline(tmp_path, unique_name, kafka_brokers, target):
    with closing(Pipeline(tmp_path, unique_name, kafka_brokers, target)) as running:
        yield running


@pytest.fixture
def direct(tmp_path, target):
    return Direct(tmp_path, target)


@pytest.fixture
def scripted(tmp_path, target):
    return Scripted(tmp_path, target)
