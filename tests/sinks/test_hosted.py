"""Managed databases, poolers and plain roles."""

from contextlib import closing
from pathlib import Path

import pytest

from oni_shared.errors import LoginError, OniError
from oni_sinks.drivers.base import Fault, TargetError
from oni_sinks.writing.lifting import validate_lifted
from tests.chaos.servers import private_servers
from tests.support.fixtures import on, on_real_engines
from tests.support.hosted import HOSTED
from tests.support.scripted import Scripted, source_table
from tests.support.targets import TARGETS
from tests.support.verifying import verified
from tests.tools.test_doctor_targets import examine

T = source_table("t", "id integer, n integer", ["id"])
KEYLESS = source_table("loose", "id integer, n integer")
CHILD = source_table("child", "id integer, up integer", ["id"])
CREATE = "CREATE TABLE t (id INT PRIMARY KEY, n INT)"
on_plain_postgres = on("postgres-plain")


def churn(scripted, table=T):
    """Leaves (1, 5) and (3, 0)."""
    scripted.insert(table, (1, 0), (2, 0), (3, 0))
    scripted.apply()
    scripted.commit((table, (1, 0), (1, 5)), (table, (2, 0), None))
    scripted.apply()


@on("postgres-pooled")
def test_each_transaction_through_a_pooler_has_its_settings(scripted):
    scripted.query("ALTER ROLE CURRENT_USER SET default_transaction_isolation = 'serializable'")
    names = "idle_in_transaction_session_timeout", "transaction_isolation"
    query = "SELECT " + ", ".join(f"current_setting('{name}')" for name in names)
    with scripted.connected() as target:
        for _ in range(8):
            assert target.query(query) == [("1min", "read committed")]
            target.commit()


@on_plain_postgres
def test_a_roles_statement_timeout_does_not_stop_the_sink(scripted):
    scripted.query("ALTER ROLE CURRENT_USER SET statement_timeout = 100")
    scripted.query("CREATE TABLE t (id INT PRIMARY KEY, n INT, own TEXT DEFAULT pg_sleep(0.1))")
    churn(scripted)
    assert scripted.rows("t", "id, n") == [(1, 5), (3, 0)]
    with scripted.connected() as target, pytest.raises(TargetError) as cancelled:
        target.execute("SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(5)")
    assert cancelled.value.fault is Fault.TRANSIENT


@on_plain_postgres
def test_a_policy_must_show_the_sink_every_row(scripted):
    scripted.query(f"{CREATE}; CREATE POLICY low ON t USING (id < 2) WITH CHECK (true)")
    scripted.query("ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    with pytest.raises(OniError, match="may hide rows") as refusal:
        churn(scripted)
    scripted.query(str(refusal.value).partition("Run: ")[2].partition(",")[0])
    scripted.script.clear()
    churn(scripted)
    assert scripted.rows("t") == [(1, 5), (3, 0)]


@on_plain_postgres
def test_a_policy_may_come_while_the_sink_runs(scripted):
    scripted.insert(T, (1, 0), (2, 0))
    scripted.insert(T, (3, 0), (4, 0))
    with scripted.serving() as (topic, marks), closing(scripted.start_sink()) as sink:
        topic.visible_marks = marks[1]
        sink.drain()
        scripted.query("CREATE POLICY everything ON t USING (true)")
        scripted.query("ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
        topic.visible_marks = marks[2]
        sink.drain()
    assert len(scripted.rows("t")) == 4


@on_plain_postgres
def test_a_view_is_written_through(scripted):
    scripted.query("CREATE TABLE base (id INT PRIMARY KEY, n INT); CREATE VIEW t AS TABLE base")
    scripted.load(T, (7, 0), (8, 0))
    churn(scripted)
    assert scripted.rows("base") == [(1, 5), (3, 0), (7, 0), (8, 0)]


@on_real_engines
@pytest.mark.parametrize("apply", ["batched", "statements"])
@pytest.mark.parametrize("key", [["id"], []])
def test_the_target_may_compute_a_column_of_the_source(scripted, apply, key):
    scripted.sink["apply"] = apply
    table = source_table("t", "id integer, n integer, twice integer", key)
    twice = "twice INT GENERATED ALWAYS AS (2 * n) STORED"
    scripted.query(f"CREATE TABLE t (id INT {'PRIMARY KEY' * len(key)}, n INT, {twice})")
    scripted.load(table, (1, 1, 2), (2, 2, 4), (3, 3, 6))
    scripted.apply()
    scripted.commit((table, (1, 1, 2), (1, 5, 10)), (table, (3, 3, 6), (3, 4, 8)))
    scripted.commit((table, (2, 2, 4), (9, 2, 4)))
    scripted.apply()
    assert scripted.rows("t") == [(1, 5, 10), (3, 4, 8), (9, 2, 4)]


@on_plain_postgres
def test_a_table_without_a_key_can_be_published(scripted):
    scripted.target.as_administrator("CREATE PUBLICATION onward FOR ALL TABLES")
    churn(scripted, KEYLESS)
    assert scripted.rows("loose") == [(1, 5), (3, 0)]


def foreign_key(scripted):
    [found] = scripted.query(
        "SELECT pg_get_constraintdef(oid), obj_description(oid) FROM pg_constraint "
        "WHERE contype = 'f'"
    )
    return found


@on("postgres-plain", "postgres-pooled")
@pytest.mark.parametrize("comment", [None, "it's ours"])
def test_an_owner_loads_under_foreign_keys_and_leaves_them_as_they_were(scripted, comment):
    scripted.query(CREATE)
    scripted.query("CREATE TABLE child (id INT PRIMARY KEY, up INT REFERENCES t ON DELETE CASCADE)")
    if comment:
        scripted.query("COMMENT ON CONSTRAINT child_up_fkey ON child IS 'it''s ours'")
    before = foreign_key(scripted)
    scripted.load(CHILD, (1, 1), (2, 2))
    scripted.apply()
    assert foreign_key(scripted)[0] == f"{before[0]} NOT VALID"
    with scripted.connected() as target:
        assert validate_lifted(target) == ["child_up_fkey"]
    for _ in range(2):
        scripted.load(T, (1, 0), (2, 0))
        scripted.apply()
        assert (scripted.rows("child"), foreign_key(scripted)) == ([(1, 1), (2, 2)], before)


@on(*HOSTED)
def test_a_repair_under_foreign_keys_needs_no_superuser(direct, kafka_brokers):
    query, columns = direct.target.query, {"id": "integer", "up": "integer"}
    query("CREATE TABLE t (id INT PRIMARY KEY, up INT)")
    query("CREATE TABLE child (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES t (id))")
    child, parent = (direct.capture.table(name, columns, ["id"]) for name in ("child", "t"))
    direct.capture.insert(parent, (1, 0))
    direct.capture.insert(child, (1, 1))
    query("INSERT INTO t VALUES (2, 0)")
    query("INSERT INTO child VALUES (1, 2)")
    assert all(report.agrees for report in verified(direct, kafka_brokers, repair=True).values())
    direct.assert_rows(parent, (1, 0))
    direct.assert_rows(child, (1, 1))
    if direct.target.name == "postgres":
        assert foreign_key(direct.target) == ("FOREIGN KEY (up) REFERENCES t(id)", None)


@on(*HOSTED)
def test_a_login_that_stops_working_ends_the_sink(scripted):
    user, target = scripted.target.settings["user"], scripted.target
    scripted.insert(T, (1, 0))
    with scripted.serving(), closing(scripted.start_sink()) as sink:
        sink.drain()
        how = "PASSWORD" if target.name == "postgres" else "IDENTIFIED BY"
        target.as_administrator(f"ALTER USER {user} {how} 'another'")
        with pytest.raises(LoginError, match=rf"target\.{target.name}\.password") as refusal:
            sink._applier._resume()
        assert (refusal.value.exit_code, sink._applier._stopping.pauses) == (2, 0)


@pytest.mark.parametrize(
    ("name", "setting"),
    [("mysql", "sql_require_primary_key"), ("mariadb", "innodb_force_primary_key")],
)
def test_a_server_that_demands_primary_keys_gets_a_hidden_one(tmp_path, name, setting):
    with private_servers(name) as own, closing(TARGETS[name](own[name].address, "dw")) as target:
        target.query(f"SET GLOBAL {setting} = ON")
        scripted = Scripted(tmp_path, target)
        scripted.insert(KEYLESS, (3, 0))
        churn(scripted, KEYLESS)
        assert scripted.rows("loose") == [(1, 5), (3, 0), (3, 0)]


@pytest.mark.parametrize("name", ["postgres", "mariadb"])
def test_a_standby_fails_the_doctor_and_is_waited_for(tmp_path, name):
    with private_servers(name) as own:
        scripted = Scripted(tmp_path, target := HOSTED[f"{name}-plain"](own[name].address, "dw"))
        scripted.insert(T, (1, 0))
        scripted.apply()
        if name == "postgres":
            target.query("RESET ROLE")
            Path(target.query("SHOW data_directory")[0][0], "standby.signal").touch()
            own[name].restart(crash=False)
        else:
            target.query("SET GLOBAL read_only = ON")
        target.connection.close()
        failed, output = examine(scripted)
        assert (bool(failed), "Name the primary" in output) == (True, True)
        with pytest.raises(AssertionError, match="retries without end"):
            churn(scripted)


def test_a_small_lock_table_takes_many_new_tables_or_names_its_setting(tmp_path):
    with private_servers("postgres") as own:
        with closing(TARGETS["postgres"](own["postgres"].address, "tuning")) as tuning:
            for setting in ("max_locks_per_transaction = 10", "max_worker_processes = 0"):
                tuning.query(f"ALTER SYSTEM SET {setting}")
        own["postgres"].restart(crash=False)
        with closing(TARGETS["postgres"](own["postgres"].address, "dw")) as target:
            scripted = Scripted(tmp_path, target)
            tables = [source_table(f"t{n}", "id integer, s lvarchar", ["id"]) for n in range(700)]
            scripted.commit(*((table, None, (1, "")) for table in tables))
            scripted.apply()
            assert len(target.table_names()) > 700
            greedy = (
                "FUNCTION greedy() RETURNS bigint RETURN (SELECT count(pg_advisory_xact_lock(n))"
            )
            target.query(f"CREATE {greedy} FROM generate_series(1, 100000) AS n)")
            target.query("CREATE TABLE t (id INT PRIMARY KEY, n INT, own INT DEFAULT greedy())")
            scripted.insert(T, (1, 0))
            with pytest.raises(OniError, match="Raise max_locks_per_transaction"):
                scripted.apply()
