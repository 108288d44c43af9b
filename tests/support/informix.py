"""A scratch Informix database, made by SQL alone, so that a real server will do as well."""

from contextlib import ExitStack, closing
from urllib.parse import parse_qs, unquote, urlsplit

import informix_db
import pytest

from oni_shared.config import Config
from oni_shared.informix.login import Login
from oni_shared.informix.opening import connect
from tests.standin import Standin

UNLOGGED, LOGGED, BUFFERED, ANSI = "", "WITH LOG", "WITH BUFFERED LOG", "WITH LOG MODE ANSI"


class ScratchDatabase:
    """`url` is informix://user:password@host:port/database, with an optional ?server=NAME."""

    def __init__(self, url, name, locale="en_US.819", mode=LOGGED):
        parts = urlsplit(url)
        self.name = name
        self.locale = locale
        self._address = {
            "host": parts.hostname,
            "port": parts.port,
            "server": parse_qs(parts.query).get("server", ["informix"])[0],
            "user": unquote(parts.username),
            "password": unquote(parts.password),
        }
        self.settings = self._address | {"database": name}
        """The `source` section that names this database."""
        self._connections = ExitStack()
        self.create(mode)

    def create(self, mode=LOGGED):
        self._administer(f"CREATE DATABASE {self.name} {mode}")
        self.reconnect()

    def drop(self):
        self.disconnect()
        self._administer(f"DROP DATABASE {self.name}")

    def config(self, threading=None, **source):
        return Config(source=self.settings | source, threading=threading or {})

    def connect(self, database=None, **options):
        """Another connection, which is closed with the rest."""
        connection = connect(Login.of_source(self.config().source), database, **options)
        return self._connections.enter_context(closing(connection))

    def reconnect(self):
        self.disconnect()
        self.connection = self.connect()

    def disconnect(self):
        self._connections.close()

    def execute(self, sql, *values):
        return self.connection.execute(sql, values)

    def query(self, sql, *values):
        return self.connection.query(sql, values)

    def _administer(self, sql):
        options = {"autocommit": True, "env": {"DB_LOCALE": self.locale}, "read_timeout": 60}
        with closing(informix_db.connect(**self._address, database=None, **options)) as server:
            server.cursor().execute(sql)


@pytest.fixture
def informix(request, informix_url, unique_name):
    """An empty, logged database. Parametrize it indirectly to choose its locale."""
    database = ScratchDatabase(informix_url, unique_name, getattr(request, "param", "en_US.819"))
    yield database
    database.drop()


@pytest.fixture
def standin():
    """A private stand-in, for what SQL cannot bring about."""
    with Standin() as server:
        yield server


@pytest.fixture
def private_database(standin, unique_name):
    """Makes one on the private stand-in, with a locale and a logging mode."""
    with ExitStack() as made:

        def create(**options):
            database = ScratchDatabase(standin.url, unique_name, **options)
            made.callback(database.disconnect)
            return database

        yield create


@pytest.fixture
def private_informix(request, private_database):
    return private_database(locale=getattr(request, "param", "en_US.819"))
