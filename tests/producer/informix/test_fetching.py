import json
import random
from base64 import b64decode
from contextlib import closing

import pytest

from oni_producer.informix.database import SourceDatabase
from oni_producer.model.events import Transaction
from oni_producer.model.position import Position
from oni_producer.model.roles import OutputInterruptedError
from oni_producer.stages.large_objects import LargeObjects
from oni_shared.changes import Change
from oni_shared.errors import DataError
from oni_shared.informix.errors import ConnectionLostError, LockedError
from oni_shared.record import Op
from tests.support.large_objects import store


def completed(informix, *images, entry=(), connect=None, **source):
    """The changes of table t that have these (before, after) images, with their values read."""
    tables = [{"name": "t", "recover_unsupported_via_log": True, **dict(entry)}]
    database = SourceDatabase(informix.config(tables=tables, **source))
    database.connect = connect or database.connect
    [table] = database.tables
    changes = [Change(Op.UPDATE, table, 0x10, before, after) for before, after in images]
    here = Position(0, 0)
    with closing(LargeObjects(database)) as large_objects:
        transaction = Transaction(1, 0, 0, 0, 1, 2, changes, here, here)
        step = large_objects.stage([transaction])
        return [step(transaction, change) for change in changes] if step else changes


def new_rows(informix, *rows, **options):
    return [c.after for c in completed(informix, *((None, row) for row in rows), **options)]


@pytest.mark.parametrize("informix", ["en_US.819", "en_US.utf8"], indirect=True)
def test_smart_objects_come_whole_and_empty_null_and_gone_differ(informix):
    photo, story = random.Random(1).randbytes(200_001), "Grüße " * 20_000
    informix.execute("CREATE TABLE t (id INT PRIMARY KEY, photo BLOB, story CLOB)")
    for id_ in (1, 2, 3):
        informix.execute("INSERT INTO t (id) VALUES (?)", id_)
    for id_, blob, clob in ((1, photo, story), (2, b"", "")):
        store(informix, "t", "photo", blob, f"id = {id_}")
        stored = clob.encode(informix.connection.encoding)
        store(informix, "t", "story", stored, f"id = {id_}", "FILETOCLOB")
    full, empty, null, gone = new_rows(informix, *({"id": id_} for id_ in (1, 2, 3, 4)))
    assert (b64decode(full["photo"]), full["story"]) == (photo, story)
    assert empty == {"id": 2, "photo": "", "story": ""}
    assert null == {"id": 3, "photo": None, "story": None}
    assert gone == {"id": 4}


def test_recovered_columns_come_as_text_or_bytes(informix):
    informix.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, note TEXT, scan BYTE, doc JSON, packed BSON, "
        "place ROW(x INT), tags LIST(INT NOT NULL))"
    )
    informix.execute(
        """INSERT INTO t VALUES (1, ?, ?, '{"a":1}'::json, '{"b":2}'::json::bson, ROW(7), """
        "'LIST{1,2}')",
        "café".encode("latin-1"),
        b"\0\xff",
    )
    informix.execute("INSERT INTO t (id) VALUES (2)")
    row, nulls = new_rows(informix, {"id": 1}, {"id": 2})
    assert (row["note"], b64decode(row["scan"])) == ("café", b"\0\xff")
    assert (json.loads(row["doc"]), json.loads(row["packed"])) == ({"a": 1}, {"b": 2})
    assert [row[name].replace(" ", "") for name in ("place", "tags")] == ["ROW(7)", "LIST{1,2}"]
    assert nulls == dict.fromkeys(row) | {"id": 2}


def test_a_moved_row_gets_its_value_with_the_change_that_moved_it(informix):
    informix.execute("CREATE TABLE t (id INT PRIMARY KEY, note TEXT)")
    informix.execute("INSERT INTO t VALUES (2, ?)", b"kept")
    images = [(None, {"id": 1}), ({"id": 1}, {"id": 2}), ({"id": 2}, None)]
    assert [(c.before, c.after) for c in completed(informix, *images)] == [
        (None, {"id": 1}),
        ({"id": 1}, {"id": 2, "note": "kept"}),
        ({"id": 2}, None),
    ]


@pytest.mark.parametrize("informix", ["de_de.819"], indirect=True)
def test_a_key_of_any_type_finds_its_row(informix):
    keys = [
        ("INT8", "-9223372036854775807", "-9223372036854775807"),
        ("DECIMAL(12,3)", "-12.5", "-12.500"),
        ("FLOAT", "0.1", 0.1),
        ("SMALLFLOAT", "0.1", 0.1),
        ("CHAR(9)", "'it''s ü?'", "it's ü?"),
        ("DATE", "MDY(2, 29, 2024)", "2024-02-29"),
        (
            "DATETIME HOUR TO FRACTION(2)",
            "DATETIME (07:05:01.25) HOUR TO FRACTION(2)",
            "07:05:01.25",
        ),
        ("INTERVAL DAY(3) TO HOUR", "INTERVAL (-100 02) DAY(3) TO HOUR", "-100 02"),
        ("BOOLEAN", "'t'", True),
        ("INT", "NULL", None),
    ]
    columns = ", ".join(f'"K {n}" {type_}' for n, (type_, _, _) in enumerate(keys))
    informix.execute(f"CREATE TABLE t ({columns}, note TEXT)")
    informix.execute(f"INSERT INTO t VALUES ({', '.join(key[1] for key in keys)}, ?)", b"found")
    row = {f"K {n}": value for n, (_, _, value) in enumerate(keys)}
    assert new_rows(informix, row, entry={"key": list(row)}) == [row | {"note": "found"}]


def test_a_key_that_is_not_unique_stops_rather_than_guess(informix):
    informix.execute("CREATE TABLE t (id INT, note TEXT)")
    for note in (b"one", b"two"):
        informix.execute("INSERT INTO t VALUES (1, ?)", note)
    with pytest.raises(DataError, match=r"column note, LSN 0x10: several rows.*\(id\)"):
        new_rows(informix, {"id": 1}, entry={"key": "id"})


@pytest.mark.parametrize(("limit", "column"), [(999, "scan"), (100_999, "photo")])
def test_the_limit_counts_all_of_a_rows_objects(informix, limit, column):
    informix.execute("CREATE TABLE t (id INT PRIMARY KEY, scan BYTE, photo BLOB)")
    informix.execute("INSERT INTO t (id, scan) VALUES (1, ?)", bytes(1000))
    store(informix, "t", "photo", bytes(100_000), "id = 1")
    assert len(new_rows(informix, {"id": 1}, max_row_bytes=101_000)[0]) == 3
    with pytest.raises(DataError, match=rf"column {column},.*{limit} bytes.*max_row_bytes"):
        new_rows(informix, {"id": 1}, max_row_bytes=limit)


@pytest.mark.parametrize("informix", ["en_US.utf8"], indirect=True)
def test_text_in_another_code_set_stops_with_the_setting_to_change(informix):
    informix.execute("CREATE TABLE t (id INT PRIMARY KEY, story CLOB, note TEXT)")
    informix.execute("INSERT INTO t (id, note) VALUES (1, ?)", b"caf\xe9!")
    informix.execute("INSERT INTO t (id) VALUES (2)")
    store(informix, "t", "story", b"caf\xe9!", "id = 2", "FILETOCLOB")
    for id_, column in ((1, "note"), (2, "story")):
        with pytest.raises(DataError, match=rf"column {column},.*source\.encoding"):
            new_rows(informix, {"id": id_})


@pytest.mark.parametrize("error", [ConnectionLostError("no route"), LockedError("", -244, -154)])
def test_only_a_large_object_needs_the_server_and_a_loss_or_a_lock_is_retried(informix, error):
    def unreachable(_lock_seconds):
        raise error

    informix.execute("CREATE TABLE t (id INT PRIMARY KEY, photo BLOB)")
    without = {"columns": "!photo"}
    assert new_rows(informix, {"id": 1}, entry=without, connect=unreachable) == [{"id": 1}]
    with pytest.raises(OutputInterruptedError, match="column photo"):
        new_rows(informix, {"id": 1}, connect=unreachable)


@pytest.mark.parametrize(
    ("type_", "when", "shown", "hidden"),
    [
        ("VARCHAR(9)", "state = 'secret'", "public", "secret"),
        ("VARCHAR(9)", "state <> 'public'", "public", None),
        ("VARCHAR(9)", "state NOT LIKE 'public'", "public", "public "),
        ("INT", "state > id", 0, 2),
    ],
)
def test_a_late_value_is_taken_only_from_a_row_that_when_judges_alike(
    informix, type_, when, shown, hidden
):
    informix.execute(f"CREATE TABLE t (id INT PRIMARY KEY, state {type_}, n INT, note TEXT)")
    informix.execute("INSERT INTO t VALUES (1, ?, 2, ?)", hidden, b"X")
    entry = {"transform": [{"column": "note", "op": "redact", "when": when}]}
    earlier, last = ({"id": 1, "state": state, "n": 1} for state in (shown, hidden))
    assert new_rows(informix, earlier, last, entry=entry) == [earlier, last | {"note": "X"}]
