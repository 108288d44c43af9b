"""Against stand-in servers of our own."""

import ssl
from contextlib import closing

import pytest

from oni_shared.config.source import SourceConfig
from oni_shared.errors import LoginError
from oni_shared.informix.errors import ConnectionLostError, InformixError
from oni_shared.informix.login import Login
from oni_shared.informix.opening import connect
from tests.standin import Standin
from tests.support.certificates import certificate


def login_to(standin, **settings):
    known = {"host": "127.0.0.1", "port": standin.port, "database": standin.database}
    known |= {"server": standin.name, "user": standin.user, "password": standin.password}
    return Login.of_source(SourceConfig(**known | settings))


def server_reached(login):
    with closing(connect(login)) as connection:
        assert connection.query("SELECT tabid FROM systables WHERE tabid = ?", [1]) == [(1,)]
        return connection.server


def test_a_wrong_password_and_an_unknown_database_name_their_setting():
    with Standin() as standin:
        with pytest.raises(LoginError, match=r"source\.password"):
            connect(login_to(standin, password="not-the-one"))
        with pytest.raises(InformixError, match=r"no database 'absent'.*source\.database"):
            connect(login_to(standin, database="absent"))


def test_a_group_is_followed_to_its_primary(tmp_path, monkeypatch):
    with Standin("ol_a") as first, Standin("ol_b") as second:
        lines = [f"{s.name} onsoctcp 127.0.0.1 {s.port} g=pair" for s in (first, second)]
        (tmp_path / "sqlhosts").write_text("\n".join(["pair group - -", *lines]))
        monkeypatch.setenv("INFORMIXSQLHOSTS", str(tmp_path / "sqlhosts"))
        login = login_to(first, host="", server="pair")
        first.set_role("primary")
        second.set_role("secondary")
        assert server_reached(login) == "ol_a"
        first.stop()
        with pytest.raises(ConnectionLostError, match="ol_b is a secondary"):
            connect(login)
        second.set_role("primary")
        assert server_reached(login) == "ol_b"


def test_each_tls_mode_is_enforced(tmp_path, monkeypatch):
    # A server without TLS never answers the handshake.
    monkeypatch.setattr("oni_shared.informix.opening._CONNECT_SECONDS", 2)
    misnamed = certificate(tmp_path, "misnamed", "DNS:elsewhere.example")
    good, stranger = certificate(tmp_path, "good"), certificate(tmp_path, "stranger")

    def passes(served, mode, trusted):
        context = served and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if served:
            context.load_cert_chain(*served)
        with Standin(tls=context) as standin:
            try:
                return bool(
                    server_reached(login_to(standin, tls={"mode": mode, "ca": trusted.cert}))
                )
            except InformixError:
                return False

    assert passes(good, "verify-full", good)
    assert passes(misnamed, "verify-ca", misnamed)
    assert passes(good, "require", stranger)
    assert not passes(misnamed, "verify-full", misnamed)
    assert not passes(good, "verify-ca", stranger)
    assert not passes(None, "require", good)


def test_a_silent_server_is_noticed():
    with Standin() as standin, closing(connect(login_to(standin), read_timeout=0.3)) as connection:
        standin.hang()
        with pytest.raises(ConnectionLostError):
            connection.query("SELECT tabid FROM systables")
        standin.resume()
