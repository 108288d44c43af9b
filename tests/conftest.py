"""Fixtures that any test may use: the real servers, and the recorded data."""

import json
from pathlib import Path

import pytest
from hypothesis import settings

CHECKOUT = Path(__file__).resolve().parents[1]

pytest.register_assert_rewrite("tests.support")
pytest_plugins = [
    "tests.support.fixtures",
    "tests.support.informix",
    "tests.support.following",
    "tests.support.schemas",
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def service_address(service):
    # Late, so that pytest rewrites that package's assertions.
    from tests.support import stack

    return stack.service_address(service)


@pytest.fixture(autouse=True)
def _own_secrets(monkeypatch):
    """One test's password must not be masked in another's messages."""
    monkeypatch.setattr("oni_shared.log._secrets", set())


@pytest.fixture(scope="session")
def kafka_brokers():
    return service_address("kafka")


@pytest.fixture(scope="session")
def postgres_url():
    return service_address("postgres")


@pytest.fixture(scope="session")
def mysql_url():
    return service_address("mysql")


@pytest.fixture(scope="session")
def mariadb_url():
    return service_address("mariadb")


@pytest.fixture(scope="session")
def informix_url():
    return service_address("informix")


@pytest.fixture(scope="session")
def shared_data():
    """Bytes recorded from real Informix servers, which are not ours to distribute."""
    folder = CHECKOUT.parent / "shared/data"
    if not folder.is_dir():
        pytest.skip("the recorded Informix data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def vectors(shared_data):
    return json.loads((shared_data / "vectors.json").read_bytes())
