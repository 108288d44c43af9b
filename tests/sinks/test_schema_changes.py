"""A stand-in source is altered in mid-stream, and real targets follow."""

from contextlib import nullcontext
from datetime import date
from types import SimpleNamespace

import pytest

from oni_shared.errors import OniError
from oni_sinks.intake import alterations as alter
from oni_sinks.schema_changes.history import State
from tests.support.altering import Altering
from tests.support.fixtures import on

REAL = ("postgres", "mysql", "mariadb", "sqlite")


@pytest.fixture
def rig(tmp_path, target, private_informix):
    rig = Altering(tmp_path, target, private_informix)
    rig.run("CREATE TABLE tick (n INT)")
    yield rig
    rig.stop()


def begin(rig, key="PRIMARY KEY"):
    rig.run(f"CREATE TABLE t (id INT {key}, v VARCHAR(3), n SMALLINT, old INT NOT NULL)")
    rig.start()
    rig.run("INSERT INTO t VALUES (1, 'a', 1, 1)", "INSERT INTO t VALUES (2, 'b', 2, 2)")


def assert_equal(rig, **columns):
    rows = rig.database.query(f"SELECT {', '.join(columns)} FROM t")
    rows = [[str(v) if isinstance(v, date) else v for v in row] for row in rows]
    rig.assert_rows(SimpleNamespace(name="t", columns=columns), *rows)
    assert len(rig.copy()[0]) == len(columns)


@on(*REAL)
@pytest.mark.parametrize(("key", "mode"), [("PRIMARY KEY", "batched"), ("", "statements")])
def test_add_drop_modify_and_rename_pass_and_may_be_reprocessed(rig, key, mode):
    rig.sink["apply"] = mode
    begin(rig, key)
    rig.alter(
        "ALTER TABLE t ADD (d DECIMAL(6,2) DEFAULT 1.50 NOT NULL, s VARCHAR(9) DEFAULT 'o''k%')",
        "ALTER TABLE t ADD (day DATE DEFAULT TODAY), MODIFY (v VARCHAR(30), n BIGINT)",
    )
    rig.run(f"INSERT INTO t VALUES (3, '{'c' * 30}', {2**40}, 3, 2.25, NULL, NULL)")
    rig.explain("RENAME COLUMN t.v TO w; ALTER TABLE t DROP (old);")
    rig.alter("RENAME COLUMN t.v TO w", "ALTER TABLE t DROP (old)")
    rig.run("UPDATE t SET w = 'renamed' WHERE id = 1", "INSERT INTO t (id) VALUES (4)")
    columns = {"id": "integer", "w": "varchar(30)", "n": "bigint", "d": "decimal(6,2)"}
    columns |= {"s": "varchar(9)", "day": "date"}
    rig.replicate()
    assert [change["reload"] for change in rig.changes] == [False, False]
    assert_equal(rig, **columns)
    rig.target.query("DELETE FROM t")
    rig.apply(batch=1, again_from=0)
    assert_equal(rig, **columns)
    rig.apply(batch=1, again_from=1)
    assert_equal(rig, **columns)


@on(*REAL)
def test_a_crash_after_the_ddl_repeats_it_harmlessly(rig, monkeypatch):
    begin(rig)
    statements = ["RENAME COLUMN t.v TO w", "ALTER TABLE t DROP (old), ADD (d INT DEFAULT 7)"]
    rig.explain(";\n".join(statements))
    rig.alter(*statements, "ALTER TABLE t MODIFY (n INT)")
    with monkeypatch.context() as patch:
        patch.setattr(alter, "failpoint", lambda name: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            rig.replicate()
    rig.replicate()
    assert rig.copy() == [(1, "a", 1, 7), (2, "b", 2, 7)]


@on("postgres", "mariadb")
def test_a_modify_that_cuts_stops_and_the_reload_brings_the_new_values(rig):
    rig.run("CREATE TABLE t (id INT PRIMARY KEY, d DECIMAL(6,2), n INT NOT NULL)")
    rig.start()
    rig.run("INSERT INTO t VALUES (1, 1.26, 1)")
    rig.alter("ALTER TABLE t MODIFY (n INT)", "INSERT INTO t VALUES (2, 2, NULL)")
    rig.replicate()
    rig.alter("ALTER TABLE t MODIFY (d DECIMAL(6,1))")
    for _ in range(2):
        with pytest.raises(OniError, match=r"cut or round.*accept-change --by-hand"):
            rig.replicate()
    assert str(rig.copy()[0][1]) == "1.26"
    rig.accept(State.BY_HAND)
    for again_from in (None, 0):
        rig.replicate(again_from)
        assert [(float(d), n) for _, d, n in rig.copy()] == [(1.3, 1), (2, None)]


@on("mysql", "mariadb")
def test_widening_keeps_what_the_dba_gave_a_column_on_mysql(rig):
    rig.target.query(
        "CREATE TABLE t (id INT NOT NULL AUTO_INCREMENT PRIMARY KEY, "
        "v VARCHAR(9) COLLATE latin1_german1_ci NOT NULL DEFAULT 'a,''{b}\\n' COMMENT 'NOT NULL', "
        "n SMALLINT NOT NULL DEFAULT 5 CHECK (n > 0), "
        "at DATETIME DEFAULT CURRENT_TIMESTAMP COMMENT 'DEFAULT current_timestamp', "
        "note VARCHAR(9) COLLATE utf8mb4_general_ci DEFAULT 'ж')"
    )
    rig.run(
        "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9) NOT NULL, n SMALLINT NOT NULL, "
        "at DATETIME YEAR TO SECOND, note VARCHAR(9))"
    )
    rig.start()
    rig.explain("RENAME COLUMN t.v TO w; ALTER TABLE t MODIFY (w VARCHAR(30) NOT NULL);")
    rig.alter("RENAME COLUMN t.v TO w", "ALTER TABLE t MODIFY (w VARCHAR(30) NOT NULL)")
    rig.alter(
        "ALTER TABLE t MODIFY (id BIGINT, n INT, at DATETIME YEAR TO FRACTION(3), "
        "note LVARCHAR(30000))"
    )
    rig.replicate()
    listed = rig.target.query(
        "SELECT data_type, collation_name, is_nullable, column_comment FROM "
        "information_schema.columns WHERE table_schema = DATABASE() AND table_name = 't' "
        "ORDER BY ordinal_position"
    )
    assert listed == [
        ("bigint", None, "NO", ""),
        ("varchar", "latin1_german1_ci", "NO", "NOT NULL"),
        ("int", None, "YES", ""),
        ("datetime", None, "YES", "DEFAULT current_timestamp"),
        ("longtext", "utf8mb4_general_ci", "YES", ""),
    ]
    rig.target.query("INSERT INTO t () VALUES ()")
    assert rig.target.query("SELECT id, w, n, at > '2020-01-01', note FROM t") == [
        (1, "a,'{b}\n", 5, 1, "ж")
    ]
    rig.target.query(f"UPDATE t SET w = '{'w' * 30}', at = '2020-01-01 00:00:00.123'")
    with pytest.raises(Exception, match=r"(?i)constraint"):
        rig.target.query("UPDATE t SET n = 0")


@on("mariadb")
@pytest.mark.parametrize("own", ["DEFAULT '\N{GRINNING FACE}'", ", b VARBINARY(1) DEFAULT 0xff"])
def test_or_stops_where_the_server_garbles_it(rig, own):
    rig.target.query(f"CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(3) CHARSET utf8mb4 {own})")
    rig.run("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(3))")
    rig.start()
    rig.alter("ALTER TABLE t MODIFY (v VARCHAR(30))")
    with pytest.raises(OniError, match="does not show exactly"):
        rig.replicate()


@on("postgres")
def test_and_on_postgres(rig):
    rig.target.query(
        """CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(3) COLLATE "C" DEFAULT 'd')"""
    )
    rig.run("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(3))")
    rig.start()
    rig.alter("ALTER TABLE t MODIFY (v VARCHAR(30))")
    rig.replicate()
    rig.target.query("INSERT INTO t VALUES (1), (2)")
    rig.target.query(f"UPDATE t SET v = '{'v' * 30}' WHERE id = 2")
    assert rig.target.query("SELECT v, pg_collation_for(v) FROM t WHERE id = 1") == [("d", '"C"')]


@on("informix")
@pytest.mark.parametrize(
    ("own", "at_stake"),
    [("NOT NULL", None), ("DEFAULT 1", "default"), ("CHECK (n > 0)", "check"), ("UNIQUE", "key")],
)
def test_a_stand_in_informix_target_stops_where_it_would_lose_something(rig, own, at_stake):
    rig.target.query(f"CREATE TABLE t (id INT PRIMARY KEY, n SMALLINT {own})")
    rig.run("CREATE TABLE t (id INT PRIMARY KEY, n SMALLINT)")
    rig.start()
    rig.alter("ALTER TABLE t MODIFY (n INT)")
    rig.run("INSERT INTO t VALUES (1, 100000)")
    with pytest.raises(OniError, match=f"would drop its {at_stake}") if at_stake else nullcontext():
        rig.replicate()
    if not at_stake:
        assert rig.copy() == [(1, 100000)]
        with pytest.raises(Exception, match="391"):
            rig.target.query("UPDATE t SET n = NULL")


@on("sqlite")
class TestOnAnyTarget:
    @pytest.mark.parametrize("policy", ["stop", "additive"])
    def test_a_policy_stops_until_the_change_is_accepted(self, rig, policy):
        rig.sink["schema_changes"] = policy
        begin(rig)
        rig.alter("ALTER TABLE t ADD (d INT DEFAULT 7)")
        rig.alter("ALTER TABLE t DROP (old)")
        for step in ["ADD", "DROP"][policy == "additive" :]:
            with pytest.raises(OniError, match=f"t {step}.*schema_changes is {policy}"):
                rig.replicate()
            assert len(rig.copy()[0]) == (4 if step == "ADD" else 5)
            rig.accept(State.ACCEPTED)
        rig.replicate()
        assert rig.copy() == [(1, "a", 1, 7), (2, "b", 2, 7)]

    @pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
    def test_rows_written_while_released_are_loaded(self, rig, key):
        begin(rig, key)
        rig.ask("release_t")
        rig.run("UPDATE t SET v = 'new' WHERE id = 1", "DELETE FROM t WHERE id = 2")
        rig.drain()
        rig.start()
        rig.run("ALTER TABLE t ADD (d INT DEFAULT 7)", "INSERT INTO t VALUES (3, 'c', 3, 3, 3)")
        rig.ask("acquire_t")
        rig.run("UPDATE t SET n = 9")
        rig.replicate()
        assert rig.copy() == [(1, "new", 9, 1, 7), (3, "c", 9, 3, 3)]

    def test_or_reported(self, rig, caplog):
        rig.source["reload_after_alter"] = False
        begin(rig)
        rig.alter("DELETE FROM t")
        assert "informix.t may now DIFFER" in caplog.text
        assert rig.changes == []

    def test_a_release_waits_for_an_open_transaction(self, rig):
        begin(rig)
        held = rig.database.connect(autocommit=False)
        held.execute("INSERT INTO t VALUES (3, 'c', 3, 3)")
        (rig.control / "release_t").touch()
        looks = iter(range(60))
        rig.until(lambda: next(looks, None) is None)
        assert rig.position.notes.released == {}
        held.commit()
        rig.alter("ALTER TABLE t DROP (old)")
        rig.replicate()
        assert not rig.changes[0]["reload"]
        assert rig.copy() == [(1, "a", 1), (2, "b", 2), (3, "c", 3)]

    def test_a_change_while_the_producer_was_down_is_noticed(self, rig):
        begin(rig)
        rig.replicate()
        rig.stop()
        rig.run("INSERT INTO t VALUES (3, 'c', 3, 3)")
        rig.alter_while_down("ALTER TABLE t ADD (d INT DEFAULT 7)", "UPDATE t SET n = 0")
        rig.replicate()
        assert rig.copy() == [(1, "a", 0, 1, 7), (2, "b", 0, 2, 7), (3, "c", 0, 3, 7)]

    @pytest.mark.parametrize("is_rename", [True, False])
    def test_a_possible_rename_suspends_and_either_answer_in_the_message_works(
        self, rig, is_rename
    ):
        begin(rig)
        statement = "RENAME COLUMN t.old TO x" if is_rename else "ALTER TABLE t DROP old, ADD x INT"
        rig.explain("RENAME COLUMN t.old TO x;", ".29990101T000000Z")
        rig.alter(statement)
        answers = rig.absence().cause.partition("For a rename: ")[2].split(" otherwise: ")
        rig.explain(answers[not is_rename], ".20200101T000000Z")
        rig.captures()
        rig.replicate()
        assert rig.target.query("SELECT x FROM t WHERE id = 2") == [(2 if is_rename else None,)]

    def test_swapped_names_are_loaded_again(self, rig):
        begin(rig)
        rig.run("UPDATE t SET n = 5")
        swap = [f"RENAME COLUMN t.{a}" for a in ("id TO x", "old TO id", "x TO old")]
        rig.alter(*swap)
        assert [change["reload"] for change in rig.changes] == [True]

    def test_no_hidden_default_is_published(self, rig):
        rule = {"column": "card", "op": "redact", "value": "'x'", "rename": "shown"}
        rig.source["tables"] = [{"name": "t*", "columns": ["!secret"]}]
        begin(rig)
        rig.ask("release_t")
        rig.run("ALTER TABLE t ADD (secret CHAR(9) DEFAULT 'hush', card CHAR(9) DEFAULT 'hush')")
        rig.source["tables"][0]["transform"] = [rule]
        rig.start()
        rig.ask("acquire_t")
        rig.replicate()
        assert rig.target.query("SELECT DISTINCT shown FROM t") == [("x",)]
        with rig.serving() as (topic, _):
            assert "hush" not in repr([topic.logs, rig.position])
            assert "secret" not in repr(topic.logs)

    @pytest.mark.parametrize(
        "hiding", [{"columns": ["!v"]}, {"transform": [{"column": "v", "op": "hash"}]}]
    )
    def test_a_rename_does_not_bare_a_hidden_column(self, rig, hiding):
        rig.source["tables"] = [{"name": "t*", **hiding}]
        begin(rig)
        rig.explain("RENAME COLUMN t.v TO w")
        rig.alter("RENAME COLUMN t.v TO w")
        assert "treats the two differently" in rig.absence().cause

    def test_the_archive_is_compared_at_the_start(self, rig, caplog):
        rig.explain("CREATE TABLE t (id INT, v VARCHAR(3), n SMALLINT, old DATE);")
        begin(rig)
        assert "[ARCHIVE-CMP] informix.t differs" in caplog.text
        assert "the type of old: integer" in caplog.text

    def test_a_table_that_was_missing_is_acquired_and_loaded(self, rig):
        rig.start()
        rig.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
        rig.ask("acquire_T")
        rig.run("INSERT INTO t VALUES (2)")
        rig.replicate()
        assert rig.copy() == [(1,), (2,)]
