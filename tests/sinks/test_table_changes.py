"""Tables of a stand-in source come, go and change their names and keys. Real targets follow."""

import json

import pytest

from oni_producer.model.position import CatalogNotes
from oni_shared.errors import OniError
from oni_shared.invalid_text import replacer
from oni_sinks.schema_changes.history import State
from tests.support.altering import Altering
from tests.support.fixtures import on

SERVERS = ("postgres", "mysql", "mariadb")
RENAME = "RENAME TABLE t TO u"
REKEY = ("ALTER TABLE t DROP CONSTRAINT k", "ALTER TABLE t ADD CONSTRAINT PRIMARY KEY (id, c)")
RECREATE = ("DROP TABLE t", "CREATE TABLE t (id INT PRIMARY KEY, c BIGINT, other INT)")
KEYED = "(id INT PRIMARY KEY CONSTRAINT k, c INT NOT NULL, s CHAR(4))"


@pytest.fixture
def rig(tmp_path, target, private_informix):
    rig = Altering(tmp_path, target, private_informix)
    rig.source["check_interval"] = 0.05
    rig.run("CREATE TABLE tick (n INT)")
    yield rig
    rig.stop()


def begin(rig, definition=KEYED):
    rig.run(f"CREATE TABLE t {definition}")
    rig.start()
    rig.run("INSERT INTO t VALUES (1, 1, NULL)", "INSERT INTO t VALUES (12, 2, 'four')")
    rig.replicate()


def assert_follows(rig, *tables):
    """Also when all is applied again."""
    rig.settle()
    for again_from in (None, 0):
        rig.replicate(again_from)
        for table in tables or "t":
            query = f"SELECT * FROM {table} ORDER BY 1, 2"
            assert rig.target.query(query) == list(map(tuple, rig.database.query(query)))


def loads(rig):
    changes = (change for transaction in rig.published for change in transaction.changes)
    return [change.table.name for change in changes if change.op == "load_begin"]


def test_a_new_table_is_loaded_if_it_is_selected(rig):
    rig.source["tables"] = ["t*"]
    begin(rig)
    rig.run("CREATE TABLE two (a INT, b INT)", "INSERT INTO two VALUES (1, 1)")
    rig.run("CREATE TABLE unwanted (a INT)")
    rig.captures("two")
    rig.run("INSERT INTO two VALUES (1, 1)")
    assert_follows(rig, "t", "two")
    assert loads(rig) == ["two"]


@on(*SERVERS, "sqlite")
@pytest.mark.parametrize("definition", [KEYED, "(id INT, c INT, s CHAR(4))"])
def test_a_renamed_table_keeps_its_rows_with_no_load(rig, definition):
    begin(rig, definition)
    rig.ask("release_t")
    rig.run(RENAME)
    rig.ask("acquire_u")
    rig.run("INSERT INTO u VALUES (3, 3, 'more')")
    assert_follows(rig, "u")
    assert (loads(rig), "t" in rig.target.table_names()) == ([], False)


def test_a_new_table_may_take_the_name_of_a_renamed_one(rig):
    begin(rig)
    rig.alter(RENAME, "CREATE TABLE t (a INT, b INT)", "INSERT INTO t VALUES (5, 5)")
    assert_follows(rig, "t", "u")
    assert loads(rig) == ["t"]


def test_a_rename_does_not_bare_hidden_columns(rig):
    rig.source["tables"] = ["*", {"name": "t", "columns": ["!s"]}]
    begin(rig)
    rig.alter(RENAME)
    assert "would lose its `columns`" in rig.absence("u").cause


def test_a_round_trip_s_tables_are_not_taken(rig):
    begin(rig)
    rig.run("CREATE TABLE oni_doctor_1f_t (a INT)", "CREATE TABLE two (a INT)")
    rig.captures("two")
    assert not [name for name in rig.position.notes.tables if "doctor" in name]


@pytest.mark.parametrize("is_running", [True, False])
def test_the_transforms_of_a_dropped_table_do_not_prevent_a_restart(rig, is_running):
    masked = {"name": "t", "transform": [{"column": "s", "op": "redact"}]}
    rig.source["tables"] = ["*", masked]
    begin(rig)
    if not is_running:
        rig.stop()
    rig.run("DROP TABLE t")
    if is_running:
        rig.absence()
    rig.start()
    rig.drain()
    assert rig.absence().state == "dropped"
    masked["name"] = "misspelt"
    rig.start()
    with pytest.raises(OniError, match="no captured table matches 'misspelt'"):
        rig.drain()


def test_notes_of_version_1_are_followed(rig):
    """They have a table's columns alone for its shape, and only `released` for what is absent."""
    begin(rig)
    rig.ask("release_t")
    rig.stop()
    notes = rig.position.notes
    shapes = {
        name: json.dumps([list(column.values()) for column in json.loads(shape)["columns"]])
        for name, shape in notes.shapes.items()
    }
    rig.position.notes = CatalogNotes(notes.tables, notes.session, notes.released, shapes)
    rig.start()
    rig.run("ALTER TABLE t ADD (more INT)")
    rig.ask("acquire_t")
    rig.run("INSERT INTO t VALUES (3, 3, 'x', 4)")
    assert_follows(rig)
    assert loads(rig) == []


@on(*SERVERS)
def test_the_key_follows(rig):
    begin(rig)
    rig.alter(*REKEY)
    rig.run("INSERT INTO t VALUES (1, 2, 'same')", "DELETE FROM t WHERE c = 1")
    assert_follows(rig)
    with pytest.raises(Exception, match=r"(?i)duplicate"):
        rig.target.query("INSERT INTO t (id, c) VALUES (1, 2)")


@on(*SERVERS)
@pytest.mark.parametrize("is_mended_first", [True, False])
def test_a_new_not_null_follows(rig, is_mended_first):
    begin(rig)
    statements = ["UPDATE t SET s = 'some'", "ALTER TABLE t MODIFY (s CHAR(4) NOT NULL)"]
    if is_mended_first:
        rig.run(statements.pop(0))
    rig.alter(*statements)
    assert_follows(rig)
    with pytest.raises(Exception, match=r"(?i)null"):
        rig.target.query("INSERT INTO t VALUES (9, 9, NULL)")


def test_a_dropped_table_stays_on_the_target_with_its_last_changes(rig):
    begin(rig)
    rig.run("DELETE FROM t WHERE id = 1", "DROP TABLE t")
    assert rig.absence().state == "dropped"
    rig.replicate()
    assert rig.copy() == [(12, 2, "four")]


@on(*SERVERS, "sqlite")
@pytest.mark.parametrize("is_down", [False, True])
@pytest.mark.parametrize("statements", [RECREATE, ("DROP TABLE t", f"CREATE TABLE t {KEYED}")])
def test_a_table_that_is_created_again_is_loaded(rig, statements, is_down):
    begin(rig)
    if is_down:
        rig.stop()
    rig.run(*statements, "INSERT INTO t (id, c) VALUES (7, 7)")
    if is_down:
        rig.start()
    assert_follows(rig)


@pytest.mark.parametrize(
    "statements",
    [
        ["ALTER FRAGMENT ON TABLE t DETACH PARTITION low old"],
        ["ALTER TABLE t TYPE (RAW)", "DELETE FROM t WHERE id = 1", "ALTER TABLE t TYPE (STANDARD)"],
    ],
)
def test_a_change_with_no_record_suspends_the_table_until_it_can_be_loaded(rig, statements):
    parts = "PARTITION low (id < 10) IN rootdbs, PARTITION high (id < 20) IN rootdbs"
    begin(rig, f"(id INT, c INT, s CHAR(4)) FRAGMENT BY EXPRESSION {parts}")
    rig.run(statements[0])
    assert rig.absence().state == "suspended"
    rig.run(*statements[1:])
    rig.captures()
    assert_follows(rig)
    assert "t" in loads(rig)


@pytest.mark.parametrize("definition", [KEYED, "(id INT, c INT, s CHAR(4))"])
def test_half_a_character_suspends_its_table_until_the_row_is_mended(rig, definition):
    rig.source["encoding"] = "gbk"
    begin(rig, definition)
    rig.run("UPDATE t SET s = 'abc\xd6' WHERE id = 1")
    cause = rig.absence().cause
    assert ("column s" in cause, "(id = 1)" in cause) == (True, definition == KEYED)
    rig.settle()
    rig.start()
    rig.settle()
    assert (rig.absence().state, loads(rig)) == ("suspended", [])
    rig.run("UPDATE t SET s = 'good' WHERE id = 1")
    rig.captures()
    assert_follows(rig)


def test_or_it_is_replaced_and_counted(rig):
    rig.source |= {"encoding": "gbk", "invalid_text": "replace"}
    begin(rig)
    before = replacer.count
    rig.run("UPDATE t SET s = 'abc\xd6' WHERE id = 1")
    rig.replicate()
    assert (rig.copy()[0], replacer.count - before) == ((1, 1, "abc\ufffd"), 1)


@pytest.mark.parametrize("statements", [(RENAME,), REKEY, RECREATE])
def test_the_additive_policy_stops_at_what_takes_away(rig, statements):
    rig.sink["schema_changes"] = "additive"
    begin(rig)
    rig.alter(*statements)
    with pytest.raises(OniError, match="accept-change"):
        rig.replicate()
    assert len(rig.copy()) == 2
    rig.accept(State.ACCEPTED)
    assert_follows(rig, "u" if statements == (RENAME,) else "t")
