"""The traps of MySQL and MariaDB, on the real servers."""

import socket
from contextlib import closing

import pytest

from oni_shared.config import Config
from oni_shared.core.cells import Cells
from oni_shared.errors import LoginError, OniError
from oni_sinks.dialects.base import PARAM, TableName
from oni_sinks.drivers import catalog, make_target
from oni_sinks.drivers.base import Fault, TargetError
from oni_sinks.writing.refusals import RefusedChangeError
from tests.support.fixtures import on

pytestmark = on("mysql", "mariadb")


@pytest.fixture
def driver(direct):
    direct.sink["idle_transaction_seconds"] = 1
    with closing(make_target(direct.target.name, direct.config)) as connected:
        connected.connect()
        yield connected


def _fault(action, *arguments, words=None):
    with pytest.raises(TargetError, match=words) as caught:
        action(*arguments)
    return caught.value.fault


def _name(target, table):
    return TableName(target.settings["database"], table)


def _connect(name, settings):
    config = Config(source={"replay": "unused"}, target={name: settings})
    with closing(make_target(name, config)) as driver:
        driver.connect()


def test_only_a_server_that_is_away_is_waited_for(target):
    name, settings = target.name, target.settings
    other = "mysql" if name == "mariadb" else "mariadb"
    assert _fault(_connect, other, settings, words=f"run oni-sink {name}") is Fault.CONFIGURATION
    assert _fault(_connect, name, settings | {"database": "absent"}) is Fault.CONFIGURATION
    with pytest.raises(LoginError):
        _connect(name, settings | {"password": "not this"})
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        away = {"host": "localhost", "port": unused.getsockname()[1]}
        assert _fault(_connect, name, settings | away, words="(?i)on 'localhost") is Fault.OFFLINE


def test_a_frozen_transaction_loses_its_locks_and_an_idle_session_stays(driver, target):
    target.query("CREATE TABLE t (id INT PRIMARY KEY)")
    driver.begin()
    driver.commit()
    target.query("SELECT SLEEP(1.5)")
    driver.begin()
    driver.execute("INSERT INTO t VALUES (1)")
    target.query("INSERT INTO t VALUES (1)")
    assert _fault(driver.commit) is Fault.OFFLINE


def test_the_session_is_strict_and_runs_one_statement_at_a_time(driver, target):
    assert driver.charset_fault() is None
    assert _fault(driver.execute, "SELECT 1; SELECT 2") is Fault.CONFIGURATION
    driver.execute(driver.dialect.suspend_foreign_keys[0])
    driver.rollback()
    driver.begin()
    assert driver.query("SELECT @@foreign_key_checks, @@time_zone") == [(1, "+00:00")]
    driver.execute("SET NAMES latin1")
    assert "latin1" in driver.charset_fault()


@pytest.mark.parametrize("table", ["t", "oni_tables"])
def test_a_table_that_cannot_roll_back_is_refused(direct, table):
    direct.target.query(f"CREATE TABLE {table} (id INT) ENGINE=MyISAM")
    direct.capture.insert(direct.capture.table("t", {"id": "integer"}), [1])
    with pytest.raises(OniError, match=f"{table} is stored in MyISAM"):
        direct.apply()
    assert direct.target.query(f"SELECT * FROM {table}") == []


def test_creating_a_table_commits_no_open_transaction(driver, target):
    target.query("CREATE TABLE t (id INT)")
    driver.execute("INSERT INTO t VALUES (1)")
    assert not catalog.exists(driver, _name(target, "u"))
    catalog.create(driver, _name(target, "u"), "CREATE TABLE u (id INT)")
    driver.execute("INSERT INTO u VALUES (1)")
    driver.rollback()
    assert target.query("SELECT * FROM t UNION SELECT * FROM u") == []


def test_no_error_quotes_a_value(driver, target):
    target.query("CREATE TABLE t (k VARCHAR(40) UNIQUE, n INT, d DATE, s CHAR(9) CHARSET utf8mb3)")
    secret = "secret' for column 'secret"
    target.query("INSERT INTO t (k) VALUES (%s)", secret)
    for column, value in (("k", secret), ("n", secret), ("d", secret), ("s", "😀secret")):
        with pytest.raises(TargetError, match=f"for (key|column) .*{column}['`]") as caught:
            driver.execute(f"INSERT INTO t ({column}) VALUES ({PARAM})", [value])
        assert caught.value.fault is Fault.DATA
        assert "secret" not in str(caught.value)
        assert "F0" not in str(caught.value)


def test_bulk_changes_take_few_statements_use_the_index_and_count_matches(driver, target):
    target.query(
        'CREATE TABLE "%s`" ("k%" VARCHAR(9) CHARSET latin1, j INT, v TEXT CHARSET utf8mb4, '
        'n TINYINT NOT NULL, PRIMARY KEY ("k%", j))'
    )
    table, key = _name(target, "%s`"), ("k%", "j")

    def spent(counter):
        return int(driver.query(f"SHOW SESSION STATUS LIKE '{counter}'")[0][1])

    keys = [(f"é{n}", n) for n in range(3000)]
    before = spent("Questions")
    driver.insert_rows(table, (*key, "v", "n"), Cells.of([(*k, "%s", 0) for k in keys]))
    rows = [(v, 0, *k) for k, v in zip(keys[:1200], [None, "%s", "日本\\'"] * 400, strict=True)]
    assert (
        driver.update_rows(table, ("v", "n"), key, Cells.of([*rows, ("", 0, "absent", 1)])) == 1200
    )
    assert driver.delete_rows(table, key, Cells.of([*keys[3:], ("absent", 1)])) == 2997
    assert spent("Questions") - before < 25
    assert driver.query("SELECT v FROM `%s``` ORDER BY j") == [(None,), ("%s",), ("日本\\'",)]
    for misfit in (None, 128):
        assert (
            _fault(driver.update_rows, table, ("n",), key, Cells.of([(misfit, *keys[0])]))
            is Fault.DATA
        )

    driver.insert_rows(table, (*key, "n"), Cells.of([(*k, 0) for k in keys[3:]]))
    before = spent("Handler_read_rnd_next") + spent("Handler_read_next")
    assert driver.update_rows(table, ("n",), key, Cells.of([(1, *k) for k in keys[:9]])) == 9
    assert driver.delete_rows(table, key, Cells.of(keys[:9])) == 9
    assert spent("Handler_read_rnd_next") + spent("Handler_read_next") - before < 1000


@pytest.mark.parametrize("apply", ["batched", "statements"])
def test_a_key_of_any_type_finds_its_own_row_alone(direct, apply):
    direct.sink["apply"] = apply
    cases = {
        "DECIMAL(32,0)": ("decimal(32,0)", "9" * 32, "9" * 31 + "8"),
        "BIGINT UNSIGNED": ("bigint", 2**63 - 1, 2**63 - 2),
        "FLOAT": ("smallfloat", 0.10000000149011612, 0.5),
        "DATE": ("date", "0001-01-01", "2026-04-01"),
        "DATETIME(6)": ("datetime year to minute", "2026-04-01 09:15", "2026-04-01 09:16"),
        "TIME(3)": ("datetime hour to second", "09:15:30", "09:15:31"),
        "CHAR(9) COLLATE latin1_bin": ("char(9)", "é", "É"),
    }
    expected = {}
    for number, (type_, (spelling, one, other)) in enumerate(cases.items()):
        direct.target.query(f"CREATE TABLE t{number} (k {type_} PRIMARY KEY, n INT)")
        table = direct.capture.table(f"t{number}", {"k": spelling, "n": "integer"}, ["k"])
        direct.capture.insert(table, (one, 0), (other, 0))
        expected[table] = one, other
    direct.apply()
    for table, (one, other) in expected.items():
        with direct.capture.begin() as transaction:
            transaction.update(table, (one, 0), (one, 1))
            transaction.delete(table, (other, 0))
    # Converging takes a row that it fails to find for one that is gone.
    direct.sink["on_conflict"] = "converge"
    direct.apply()
    for table, (one, _) in expected.items():
        direct.assert_rows(table, (one, 1))


def test_a_folding_collation_does_not_confuse_rows_without_a_key(direct):
    direct.target.query("CREATE TABLE t (v VARCHAR(9) COLLATE latin1_swedish_ci)")
    table = direct.capture.table("t", {"v": "varchar(9,0)"})
    direct.capture.insert(table, ["E"], ["é"], ["e "], ["e"])
    with direct.capture.begin() as transaction:
        transaction.delete(table, ["e"])
    direct.apply()
    direct.assert_rows(table, ["E"], ["é"], ["e "])


@pytest.mark.parametrize(
    ("type_", "spelling", "value"),
    [
        ("VARCHAR(9) CHARSET latin1", "varchar(9,0)", "日"),
        ("VARCHAR(9) CHARSET utf8mb3", "varchar(9,0)", "😀"),
        ("TINYTEXT CHARSET utf8mb4", "lvarchar(400)", "é" * 127 + "  "),
        ("INT UNSIGNED", "integer", -1),
        ("DATETIME", "datetime year to fraction(3)", "2026-04-01 09:15:30.500"),
        ("DOUBLE", "float", float("inf")),
    ],
    ids=lambda part: str(part)[:9],
)
def test_a_value_that_its_column_would_change_is_refused(direct, type_, spelling, value):
    direct.target.query(f"CREATE TABLE t (v {type_})")
    direct.capture.insert(direct.capture.table("t", {"v": spelling}), [value])
    with pytest.raises(RefusedChangeError, match=r"column \S*\bv\b"):
        direct.apply()


def test_zero_stays_zero_in_a_counting_column(direct):
    direct.target.query("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY)")
    table = direct.capture.table("t", {"id": "serial"}, ["id"])
    direct.capture.insert(table, [0])
    direct.apply()
    direct.assert_rows(table, [0])


def test_wide_rows_fit_and_an_overlong_key_is_explained(direct):
    expected = {}
    for count, length in ((3, 8000), (90, 255), (150, 60)):
        columns = {f"c{n}": f"char({length})" for n in range(count)}
        table = direct.capture.table(f"t{count}", {"id": "char(700)", **columns}, ["id"])
        expected[table] = ["k" * 700, *["x" * length] * count]
        direct.capture.insert(table, expected[table])
    direct.apply()
    for table, row in expected.items():
        direct.assert_rows(table, row)
    direct.capture.insert(direct.capture.table("long", {"k": "char(769)"}, ["k"]), ["k"])
    with pytest.raises(OniError, match=r"informix\.long: its key \(k\) is too long"):
        direct.apply()


def test_rows_are_sent_within_the_packet_limit_and_a_larger_one_is_refused(driver, target):
    target.query("CREATE TABLE t (v LONGBLOB)")
    [(packet,)] = target.query("SELECT @@max_allowed_packet")
    table = _name(target, "t")
    too_long = Cells.of([[bytes(packet // 2)]])
    fault = _fault(driver.insert_rows, table, ("v",), too_long, words="max_allowed_packet")
    assert fault is Fault.DATA
    driver.insert_rows(table, ("v",), Cells.of([[bytes(200_000)]] * (packet // 400_000 + 1)))
    assert driver.query("SELECT SUM(LENGTH(v)) FROM t")[0][0] > packet // 2
