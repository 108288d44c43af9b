"""What is particular to ODBC: DSNs, each driver's habits, and its errors."""

import socket
from contextlib import ExitStack, closing

import pytest

from oni_shared.config import Config
from oni_shared.core.cells import Cells
from oni_shared.errors import LoginError
from oni_sinks.dialects.base import PARAM, TableName
from oni_sinks.drivers import make_target
from oni_sinks.drivers.base import Fault, TargetError
from tests.support.certificates import certificate
from tests.support.fixtures import on
from tests.support.odbc_targets import PrivateDsn
from tests.support.tds.greeter import TdsGreeter

on_both_drivers = on("odbc-postgres", "odbc-mariadb")
TABLE = TableName("", "t")


def odbc(settings, **sink):
    targets = {"kafka": {"brokers": "unused", "topic": "t"}, "odbc": settings}
    return make_target("odbc", Config(source={"replay": "unused"}, sink=sink, target=targets))


def refusal(settings):
    with closing(odbc(settings)) as sink, pytest.raises(TargetError) as caught:
        sink.connect()
    return caught.value


@pytest.fixture
def sink(target):
    target.query("CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(20), n INTEGER NOT NULL)")
    with closing(odbc(target.settings, idle_transaction_seconds=77)) as connected:
        connected.connect()
        yield connected


@pytest.fixture
def dsn(unique_name):
    with ExitStack() as stack:

        def define(**attributes):
            stack.enter_context(closing(PrivateDsn(unique_name, **attributes)))
            return {"dsn": unique_name, "user": "oni", "password": "hunter2"}

        yield define


@on_both_drivers
def test_a_latin_1_dsn_does_not_damage_text_and_the_probe_sees_a_session_that_would(sink, target):
    assert sink.charset_fault() is None
    sink.insert_rows(TABLE, ("id", "v", "n"), Cells.of([(1, "éØÛ€日本😀\n?{d}", 0)]))
    sink.commit()
    assert target.query("SELECT v FROM t") == [("éØÛ€日本😀\n?{d}",)]
    setting = "client_encoding" if sink.dialect.name == "postgres" else "character_set_client"
    sink.execute(f"SET {setting} = 'latin1'")
    assert "characters" in sink.charset_fault()


@on_both_drivers
def test_counts_are_of_rows_found_across_many_statements(sink):
    rows = [(n, None if n % 3 else "v", 0) for n in range(2500)]
    sink.insert_rows(TABLE, ("id", "v", "n"), Cells.of(rows))
    assert sink.update_rows(TABLE, ("n",), ("id",), Cells.of([(0, 1), (0, 2), (0, -1)])) == 2
    assert sink.delete_rows(TABLE, ("id",), Cells.of([(-1,), (2499,)])) == 1
    assert [tuple(row) for row in sink.query("SELECT * FROM t ORDER BY id")] == rows[:-1]


@on_both_drivers
def test_bytes_and_nulls_share_a_statement(sink, target):
    target.query(f"CREATE TABLE b (id INTEGER, v {sink.dialect.types['binary']})")
    rows = list(enumerate([None, b"", bytes(range(256)) * 5000, b"\0\n\\"]))
    sink.insert_rows(TableName("", "b"), ("id", "v"), Cells.of(rows))
    sink.commit()
    assert target.query("SELECT * FROM b ORDER BY id") == rows


@on_both_drivers
@pytest.mark.parametrize("row", [(4711, "b", 0), (2, "4711", None), (2, "b", "x\n'4711")])
def test_bad_data_undoes_only_its_savepoint_and_is_not_quoted(sink, target, row):
    sink.insert_rows(TABLE, ("id", "v", "n"), Cells.of([(4711, "a", 0)]))
    with pytest.raises(TargetError, match="SQLSTATE") as caught, sink.savepoint():
        sink.insert_rows(TABLE, ("id", "v", "n"), Cells.of([(3, "c", 0), row]))
    assert caught.value.fault is Fault.DATA
    assert "4711" not in str(caught.value).replace(target.server["database"], "")
    sink.commit()
    assert target.query("SELECT id FROM t") == [(4711,)]


@on_both_drivers
@pytest.mark.parametrize("only_commits", [False, True])
def test_a_lost_session_is_offline_and_is_not_resumed_in_silence(sink, target, only_commits):
    sink.insert_rows(TABLE, ("id", "n"), Cells.of([(1, 0)]))
    if sink.dialect.name == "postgres":
        assert sink.query("SHOW idle_in_transaction_session_timeout")[0][0] == "77s"
        session = sink.query("SELECT pg_backend_pid()")[0][0]
        target.query(f"SELECT pg_terminate_backend({session}, 5000)")
    else:
        assert int(sink.query("SELECT @@idle_transaction_timeout")[0][0]) == 77
        target.query(f"KILL {sink.query('SELECT CONNECTION_ID()')[0][0]}")
    insert = f"INSERT INTO t (id, n) VALUES ({PARAM}, 0)"
    for step in [sink.commit] if only_commits else [lambda: sink.execute(insert, [2])] * 2:
        with pytest.raises(TargetError) as caught:
            step()
        assert caught.value.fault is Fault.OFFLINE, caught.value
    sink.connect()
    assert sink.query("SELECT id FROM t") == []


@on_both_drivers
def test_a_password_is_only_a_password(target, unique_name):
    password = "a;b}c{%41+=};Port=1"
    who = unique_name if "postgres" in target.list_tables or "pg_" in target.list_tables else None
    user = who or f"{unique_name}@'%'"
    target.query(f"CREATE USER {user} {'PASSWORD' if who else 'IDENTIFIED BY'} '{password}'")
    try:
        if not who:
            target.query(f"GRANT SELECT ON {unique_name}.* TO {user}")
        login = {**target.settings, "user": unique_name, "password": password}
        with closing(odbc(login)) as sink:
            sink.connect()
        with pytest.raises(LoginError) as caught:
            refusal({**login, "password": "hunter2"})
    finally:
        target.query(f"DROP USER {user}")
    assert "target.odbc.password" in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_an_unknown_dsn_and_a_missing_driver_come_with_a_hint(dsn, tmp_path):
    settings = dsn(Driver=tmp_path / "absent.so")
    missing, unknown = refusal(settings), refusal({"dsn": settings["dsn"] + "_other"})
    assert missing.fault is unknown.fault is Fault.CONFIGURATION
    assert "SQLSTATE 01000). Install the driver" in str(missing)
    assert "SQLSTATE IM002" in str(unknown)
    assert "cannot enforce tls.mode" in str(refusal({**settings, "tls": {"mode": "require"}}))


@pytest.mark.parametrize(
    ("driver", "host"),
    [("FreeTDS", "Server"), ("MariaDB Unicode", "Server"), ("PostgreSQL Unicode", "Servername")],
)
def test_a_refused_connection_is_offline(dsn, driver, host):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        place = {host: "127.0.0.1", "Port": deaf.getsockname()[1], "Database": "d"}
        assert refusal(dsn(Driver=driver, **place)).fault is Fault.OFFLINE


@pytest.mark.parametrize(
    ("mode", "shown", "logs_in"),
    [
        ("verify-full", "good", True),
        ("verify-full", "misnamed", False),
        ("verify-ca", "misnamed", True),
        ("verify-ca", "stranger", False),
        ("require", "stranger", True),
        ("require", None, False),
    ],
)
def test_freetds_sends_its_login_only_as_the_tls_mode_allows(dsn, tmp_path, mode, shown, logs_in):
    trusted = certificate(
        tmp_path, "a", "DNS:db.invalid" if shown == "misnamed" else "IP:127.0.0.1"
    )
    served = certificate(tmp_path, "b") if shown == "stranger" else trusted
    with TdsGreeter(served if shown else None) as server:
        settings = dsn(
            Driver="FreeTDS",
            Server="127.0.0.1",
            Port=server.port,
            Database="books",
            TDS_Version="7.4",
            Encryption="off",
            ClientCharset="ISO-8859-1",
        )
        refusal({**settings, "user": "o;né", "tls": {"mode": mode, "ca": str(trusted.cert)}})
    assert bool(server.login) == logs_in
    assert all(word.encode("utf-16le") in server.login for word in ("o;né", "books")) == logs_in
