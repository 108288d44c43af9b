"""The real drivers, as far as they go without a server: loopback ports that refuse or only greet.

Errors from a server are made up here, in the form that each driver's source gives them.
"""

import socket
import ssl
from contextlib import contextmanager, suppress
from datetime import datetime
from threading import Thread
from types import SimpleNamespace

import ibm_db
import oracledb
import pytest
from oracledb.errors import _Error

from oni_shared.config import Config
from oni_shared.errors import ConfigError, LoginError
from oni_sinks.dialects.base import TableName
from oni_sinks.dialects.enterprise import LargeText
from oni_sinks.drivers import db2, make_target, oracle
from oni_sinks.drivers.base import Fault, TargetError
from oni_sinks.state import checkpoint
from tests.support.certificates import certificate

PASSWORD = "s3cret-4711"
both = pytest.mark.parametrize("name", ["db2", "oracle"])


def target_of(name, port=1, password=PASSWORD, **tls):
    server = {"host": "127.0.0.1", "port": port, "database": "dw", "tls": tls}
    return make_target(name, Config(target={name: server | {"user": "u", "password": password}}))


def failure(target):
    with pytest.raises(TargetError) as caught:
        target.connect()
    assert PASSWORD not in str(caught.value)
    return caught.value


@contextmanager
def greeter(shown):
    """Shakes hands, then hangs up. Yields its port, and what its clients said under TLS."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*shown)
    heard = []

    def serve():
        with suppress(OSError):
            while client := listener.accept()[0]:
                with suppress(OSError), context.wrap_socket(client, server_side=True) as secure:
                    heard.extend(filter(None, [secure.recv(4096)]))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1], heard
        listener.shutdown(socket.SHUT_RDWR)


@both
def test_a_refused_connection_is_offline(name):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert failure(target_of(name, unused.getsockname()[1])).fault is Fault.OFFLINE


def test_oracle_gives_up_on_a_silent_server(monkeypatch):
    monkeypatch.setattr(oracle, "LOGIN_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        error = failure(target_of("oracle", silent.getsockname()[1]))
    assert (error.fault, "no answer" in str(error)) == (Fault.OFFLINE, True)


@both
@pytest.mark.parametrize(
    ("mode", "shown", "is_accepted"),
    [
        ("verify-full", "good", True),
        ("verify-full", "misnamed", False),
        ("verify-ca", "misnamed", True),
        ("verify-ca", "stranger", False),
    ],
)
def test_a_driver_speaks_only_to_a_server_that_it_trusts(name, tmp_path, mode, shown, is_accepted):
    valid_for = "DNS:other.example" if shown == "misnamed" else "IP:127.0.0.1,DNS:127.0.0.1"
    own = certificate(tmp_path, "server", valid_for)
    ca = certificate(tmp_path, "other").cert if shown == "stranger" else own.cert
    with greeter(own) as (port, heard):
        error = failure(target_of(name, port, mode=mode, ca=ca))
    assert bool(heard) is is_accepted, error
    assert error.fault is (Fault.OFFLINE if is_accepted else Fault.CONFIGURATION), error


def test_oracle_trusts_its_wallet_and_names_a_missing_one(tmp_path):
    own = certificate(tmp_path, "server")
    with greeter(own) as (port, heard):
        target = target_of("oracle", port, mode="verify-ca", wallet=tmp_path)
        error = failure(target)
        assert (error.fault, heard) == (Fault.CONFIGURATION, [])
        assert "ewallet.pem" in str(error)
        (tmp_path / "ewallet.pem").write_text(own.cert.read_text())
        assert failure(target).fault is Fault.OFFLINE
    assert heard


def test_db2_opens_a_keystore_with_its_stash_or_its_password(tmp_path):
    (wallet := tmp_path / "client.kdb").touch()
    stashed = target_of("db2", wallet=wallet)._security()
    assert stashed["SSLClientKeystash"] == tmp_path / "client.sth"
    target = target_of("db2", wallet=wallet, wallet_password="open-sesame")
    address = target._address(target._security())
    assert f"SSLClientKeystoredb={wallet};SSLClientKeystoreDBPassword=open-sesame;" in address
    assert "Security=SSL;SSLClientHostnameValidation=Basic;" in address
    assert "Keystash" not in address


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"mode": "require"}, "Give tls.ca or tls.wallet"),
        ({"ca": "absent.pem"}, "no file absent.pem"),
        ({"mode": "verify-ca", "cert": "client.pem"}, "keystore"),
        ({"password": "a;Security=NONE"}, "PWD has a semicolon"),
    ],
)
def test_db2_refuses_settings_that_its_client_cannot_take(settings, advice):
    with pytest.raises(ConfigError, match=advice):
        target_of("db2", **settings).connect()


def db2_line(number, text, state):
    prefix = "Error 1: [IBM][CLI Driver][DB2/LINUXX8664]"
    return f"{prefix} SQL{abs(number):04}N  {text}  SQLSTATE={state} SQLCODE={number}\n"


NO_ROW = db2_line(100, "No row was found.", "02000")
DUPLICATE = db2_line(-803, "One or more values are not valid.", "23505")


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        (DUPLICATE, Fault.DATA),
        (NO_ROW + DUPLICATE, Fault.DATA),
        (DUPLICATE + db2_line(-911, "Rolled back.", "40001"), Fault.TRANSIENT),
        (db2_line(-433, 'Value "4711" is too long.', "22001"), Fault.DATA),
        (db2_line(-913, "Deadlock or timeout.", "57033"), Fault.TRANSIENT),
        (db2_line(-1224, "No new requests.", "55032"), Fault.OFFLINE),
        (db2_line(-30108, "The connection was made again.", "08506"), Fault.OFFLINE),
        (db2_line(-30061, "No such database.", "08004"), Fault.CONFIGURATION),
        (db2_line(-964, "The transaction log is full.", "57011"), Fault.CONFIGURATION),
        (db2_line(-530, "No parent key.", "23503"), Fault.DATA),
        (db2_line(-551, "No privilege.", "42501"), Fault.CONFIGURATION),
    ],
)
def test_db2_errors_are_classed_and_show_no_value(message, fault):
    error = target_of("db2")._classify(Exception(message))
    assert error.fault is fault
    assert "4711" not in str(error)


@pytest.mark.parametrize(
    ("code", "text", "fault"),
    [
        (1, "unique constraint (A.B) violated\nORA-03301: row with (ID:4711) exists", Fault.DATA),
        (1722, "unable to convert string value containing '4711' to a number", Fault.DATA),
        (12899, 'value too large for column "A"."B"."C"', Fault.DATA),
        (60, "deadlock detected", Fault.TRANSIENT),
        (3113, "end-of-file on communication channel", Fault.OFFLINE),
        (1033, "initialization or shutdown in progress", Fault.OFFLINE),
        (2091, "transaction rolled back", Fault.DATA),
        (20001, "the books are closed", Fault.DATA),
        (16000, "database open for read-only access", Fault.OFFLINE),
        (1950, "no privileges on tablespace", Fault.CONFIGURATION),
        (32795, "cannot insert into a generated always identity column", Fault.CONFIGURATION),
    ],
)
def test_oracle_errors_are_classed_and_show_no_value(code, text, fault):
    raised = oracledb.DatabaseError(_Error(f"ORA-{code:05}: {text}", code=code))
    error = target_of("oracle")._classify(raised)
    assert error.fault is fault
    assert "4711" not in str(error)


def test_db2_never_sends_a_clob_with_a_nul_as_bytes(monkeypatch):
    """The driver would measure them with strlen."""
    batches = []
    monkeypatch.setattr(ibm_db, "connect", lambda *_: None)
    monkeypatch.setattr(ibm_db, "prepare", lambda *_: None)
    monkeypatch.setattr(ibm_db, "execute_many", lambda _, rows: batches.append(rows) or len(rows))
    connection = db2._Connection("")
    connection.executemany("", [[LargeText(text)] for text in ("é", "", "a\0b", "c")])
    assert batches == [(("é".encode(),), (b"",)), (("a\0b",),), ((b"c",),)]
    assert connection.rowcount == 4


def test_a_db2_batch_that_fails_with_no_message_is_an_error(monkeypatch):
    def fail(*_):
        raise Exception("")

    monkeypatch.setattr(ibm_db, "connect", lambda *_: None)
    monkeypatch.setattr(ibm_db, "prepare", lambda *_: None)
    monkeypatch.setattr(ibm_db, "num_rows", lambda _: 0)
    monkeypatch.setattr(ibm_db, "execute_many", fail)
    target = make_target("db2", Config(target={"db2": {"database": "d"}}))
    target._cursor = db2._Connection("")
    with pytest.raises(TargetError):
        target.execute_many("INSERT", [[1], [2]])


@pytest.mark.parametrize(
    ("column", "is_insert", "declared"),
    [
        ([None, 0.1], True, oracledb.DB_TYPE_BINARY_DOUBLE),
        ([datetime.min, datetime.max], True, oracledb.DB_TYPE_TIMESTAMP),
        ([datetime.min], True, None),
        ([LargeText("a"), LargeText("")], True, oracledb.DB_TYPE_CLOB),
        ([LargeText("a" * 5000)], True, None),
        ([b"a" * 5000], False, oracledb.DB_TYPE_BLOB),
    ],
)
def test_oracle_declares_the_types_that_the_driver_would_get_wrong(column, is_insert, declared):
    assert oracle.bound_type(column, is_insert) is declared


@pytest.mark.parametrize("code", [1017, 28000, 28001, 30082])
def test_a_refused_login_is_tried_once(monkeypatch, code):
    tries = []

    def refuse(*_, **__):
        tries.append(code)
        if code == 30082:
            raise Exception(db2_line(-code, "Security processing failed.", "08001"))
        raise oracledb.DatabaseError(_Error(f"ORA-{code:05}: logon denied", code=code))

    monkeypatch.setattr(ibm_db, "connect", refuse)
    monkeypatch.setattr(oracledb, "connect", refuse)
    with pytest.raises(LoginError, match=str(code)):
        target_of("db2" if code == 30082 else "oracle").connect()
    assert tries == [code]


@pytest.mark.parametrize("code_page", [1208, 819])
def test_db2_asks_only_what_any_user_may_in_any_code_page(monkeypatch, tmp_path, code_page):
    sent = []
    monkeypatch.setattr(ibm_db, "connect", lambda address, *_: sent.append(address))
    monkeypatch.setattr(ibm_db, "prepare", lambda _, text: sent.append(text) or iter([(0,)]))
    monkeypatch.setattr(ibm_db, "fetch_tuple", lambda rows: next(rows, None))
    for name in ("execute", "commit", "num_rows"):
        monkeypatch.setattr(ibm_db, name, lambda *_: True)
    monkeypatch.setattr(ibm_db, "client_info", lambda _: SimpleNamespace(APPL_CODEPAGE=1208))
    monkeypatch.setattr(ibm_db, "server_info", lambda _: SimpleNamespace(DB_CODEPAGE=code_page))
    target = target_of("db2", ca=certificate(tmp_path, "server").cert)
    target.connect()
    assert "enableACR=false;" in sent[0]
    assert [text for text in sent if "MON_GET" in text] == []
    created = target.dialect.create_table(TableName("", "T"), checkpoint.TABLE)
    assert ("CODEUNITS32" in created) is (code_page == 1208)


def test_oracle_reads_a_large_object_through_its_locator():
    """The server sends an empty one as NULL if it is asked for a string."""
    cursor = SimpleNamespace(arraysize=9, var=lambda kind, **more: (kind, more["outconverter"]))
    for kind, empty in ((oracledb.DB_TYPE_CLOB, ""), (oracledb.DB_TYPE_BLOB, b"")):
        fetched_as, convert = oracle.lob_content(cursor, SimpleNamespace(type_code=kind))
        assert (fetched_as, convert(SimpleNamespace(read=lambda e=empty: e))) == (kind, empty)
    assert oracle.lob_content(cursor, SimpleNamespace(type_code=oracledb.DB_TYPE_VARCHAR)) is None
    assert oracledb.defaults.fetch_lobs
