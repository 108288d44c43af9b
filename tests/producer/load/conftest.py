import pytest

from oni_producer.load import source as load_source
from oni_producer.load import waiting
from tests.support.loading import SHOP, Loader, contents, open_shop


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(load_source, "_RETRY_SECONDS", 0.05)
    monkeypatch.setattr(load_source, "_LOOK_SECONDS", 0.02)
    monkeypatch.setattr(waiting, "_FIRST_PAUSE_SECONDS", 0.05)
    monkeypatch.setattr(waiting, "_PAUSE_PER_SECOND_READ", 0)


@pytest.fixture
def shop(private_informix):
    return open_shop(private_informix)


@pytest.fixture
def load(shop, tmp_path):
    loaders = []

    def start(**settings):
        loaders.append(Loader(shop, control_dir=tmp_path, **settings))
        return loaders[-1]

    yield start
    for loader in loaders:
        loader.close()


@pytest.fixture
def apply(direct):
    """Applies transactions, and gives the target's rows."""

    def run(transactions, names=SHOP, **options):
        direct.transactions = lambda: transactions
        direct.apply(**options)
        return contents(direct.target, names)

    return run
