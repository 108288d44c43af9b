"""Each mode of `tls`, against private servers with a good, a wrong and no certificate."""

import importlib
import os
import shutil
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from oni_shared.config import Config
from oni_shared.errors import LoginError
from oni_sinks.drivers import make_target
from oni_sinks.drivers.base import Fault, TargetError
from tests.support.certificates import certificate

SCRIPTS = Path(__file__).parents[2] / "scripts"
ENCRYPTING = ("require", "verify-ca", "verify-full")
SUITES = ("TLS_AES_256_GCM_SHA384", "TLS_AES_128_GCM_SHA256", "TLS_CHACHA20_POLY1305_SHA256")
MYSQL_FILES = "--ssl-cert={cert} --ssl-key={key} --ssl-ca={ca}"
WITH_TLS = {
    "postgres": "--ssl=on --ssl_cert_file={cert} --ssl_key_file={key} --ssl_ca_file={ca}",
    "mysql": MYSQL_FILES,
    "mariadb": MYSQL_FILES,
}
WITHOUT_TLS = {"postgres": "--ssl=off", "mysql": "--tls-version=", "mariadb": "--skip-ssl"}


class Server:
    """One of the stack's services, in a folder of its own."""

    def __init__(self, name, folder):
        self.name = name
        self._machine = importlib.import_module("services.machine")
        kind = getattr(importlib.import_module(f"services.{name}"), name.capitalize())
        self._service = kind(folder)
        self._service.port()
        self._keys = self._machine.unprivileged_folder(self._service.folder / "keys")
        self.client = self.certificate("client")

    def certificate(self, name, **options):
        made = certificate(self._keys, name, **options)
        os.chown(made.key, self._keys.stat().st_uid, -1)
        return made

    @contextmanager
    def showing(self, shown):
        service = self._service
        options = (WITH_TLS if shown else WITHOUT_TLS)[self.name].split()
        files = {**shown._asdict(), "ca": self.client.cert} if shown else {}
        command = [*type(service).prepare(service), *(o.format(**files) for o in options)]
        service.prepare = lambda: command
        try:
            service.start()
            service.wait_until_ready()
            yield
        finally:
            service.stop()

    @contextmanager
    def connected(self, login=None, **tls):
        url = urlsplit(self._service.address())
        settings = {"host": url.hostname, "port": url.port, "database": url.path[1:], "tls": tls}
        settings |= login or {"user": url.username, "password": url.password}
        config = Config(source={"replay": "unused"}, target={self.name: settings})
        with closing(make_target(self.name, config)) as target:
            target.connect()
            yield target

    def cipher(self, **settings):
        """As the server sees it."""
        with self.connected(**settings) as target:
            if self.name == "postgres":
                query = "SELECT cipher FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
            else:
                query = "SHOW SESSION STATUS LIKE 'Ssl_cipher'"
            return target.query(query)[0][-1]

    def assert_refuses(self, words, **settings):
        """As a fault of configuration: the sink must stop, not wait for the server."""
        with pytest.raises((TargetError, LoginError), match=words) as refusal:
            self.cipher(**settings)
        assert refusal.type is LoginError or refusal.value.fault is Fault.CONFIGURATION

    def close(self):
        for entry in self._service.folder.iterdir():
            if entry.is_symlink():
                shutil.rmtree(entry.resolve())


@pytest.fixture(params=WITH_TLS)
def server(request, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    with closing(Server(request.param, tmp_path)) as private:
        yield private


def test_a_connection_is_as_safe_as_asked_or_is_refused(server):
    good = server.certificate("good")
    with server.showing(good):
        _check_good(server, good)
        _check_client_certificate(server)
    elsewhere = server.certificate("elsewhere", valid_for="DNS:elsewhere.invalid")
    with server.showing(elsewhere):
        _check_wrong(server, elsewhere, good)
    with server.showing(None):
        for mode in ENCRYPTING:
            server.assert_refuses("SSL|not encrypted", mode=mode, ca=good.cert)
        server.assert_refuses("SSL|not encrypted", mode="require")
        server.assert_refuses("SSL|not encrypted", ciphers=SUITES[0])
        server.assert_refuses("SSL|not encrypted", ca=good.cert)
        assert not server.cipher(mode="disable")
        assert not server.cipher()
    with pytest.raises(TargetError) as stopped:
        server.cipher(mode="verify-full", ca=good.cert)
    assert stopped.value.fault is Fault.OFFLINE


def _check_good(server, good):
    for mode in ENCRYPTING:
        assert server.cipher(mode=mode, ca=good.cert) in SUITES
    assert not server.cipher(mode="disable", ca=good.cert)
    assert server.cipher(mode="require", ciphers=":".join(("HIGH", *SUITES))) in SUITES
    server.assert_refuses("cipher|SSL", mode="require", ciphers="ECDHE-RSA-AES128-GCM-SHA256")
    server.assert_refuses("certificate|SSL", mode="verify-full", ca=good.cert.with_name("absent"))


def _check_client_certificate(server):
    shown = {"mode": "require", **server.client._asdict()}
    if server.name == "postgres":
        with server.connected(**shown) as target:
            query = "SELECT client_dn FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
            assert target.query(query) == [("/CN=client",)]
        return
    with server.connected(mode="require") as target:
        target.execute("CREATE USER holder IDENTIFIED BY 'pass-word' REQUIRE X509")
        target.execute("GRANT SELECT ON oni.* TO holder")
    login = {"user": "holder", "password": "pass-word"}
    assert server.cipher(login=login, **shown)
    server.assert_refuses("Access denied", login=login, mode="require")


def _check_wrong(server, shown, trusted):
    assert server.cipher(mode="require")
    for mode in ("verify-ca", "verify-full", None):
        server.assert_refuses("certificate", mode=mode, ca=trusted.cert)
    server.assert_refuses("certificate", mode="verify-full", ca=shown.cert)
    if server.name == "postgres":
        assert server.cipher(mode="verify-ca", ca=shown.cert)
    else:
        server.assert_refuses("checks the host name", mode="verify-ca", ca=shown.cert)
