"""What counts as equal, and what a repair writes, on targets that a sink has filled."""

import random
from contextlib import closing
from types import SimpleNamespace

import pytest

from oni_shared.config import Config
from oni_shared.errors import ConfigError, OniError
from oni_shared.schema import Column, Table
from oni_shared.types import parse_type
from oni_sinks.dead_letters.retry import Retrier
from oni_sinks.drivers import make_target
from oni_sinks.naming import Naming
from oni_tools.verify.spill import Spill
from tests.support import random_values
from tests.support.fixtures import on, on_every_target, on_two_targets
from tests.support.verifying import counts, reports, verified

PEOPLE = {"id": "integer", "name": "varchar(20,0)"}
TYPES = [
    *random_values.PLAIN_TYPES,
    *random_values.DATETIME_TYPES[::2],
    *random_values.interval_types("(9)")[::2],
    *("decimal(16)", "decimal(32,5)", "decimal(4,4)", "decimal(9,0)", "money(12,2)"),
    *("char(12)", "varchar(40,0)", "lvarchar(100)"),
]


def filled(direct, name, columns, rows, **more):
    table = direct.capture.table(name, columns, **more)
    direct.capture.insert(table, *rows)
    return table


@on_every_target
def test_every_type_agrees_and_a_change_in_any_column_is_found_and_mended(direct, kafka_brokers):
    rng, target = random.Random(7), direct.target

    def value(spelling, nulls):
        drawn = (random_values.random_value(rng, spelling, nulls) for _ in range(100))
        return next(v for v in drawn if target.holds(spelling, v))

    columns = {"id": "integer"} | {f"c{n}": type_ for n, type_ in enumerate(TYPES)}
    rows = [[n, *(value(type_, 0.1 * bool(n)) for type_ in TYPES)] for n in range(25)]
    table = filled(direct, "wide", columns, rows, key=["id"])
    direct.apply()
    assert verified(direct)["wide"].rows == []

    target.query("UPDATE wide SET " + ", ".join(f"{n} = NULL" for n in list(columns)[1:]))
    report = verified(direct, kafka_brokers, repair=True, limit=25)["wide"]
    assert counts(report) == {"changed": 25, "repaired": 25}
    [first] = [row for row in report.rows if row["key"] == {"id": 0}]
    assert list(first["columns"]) == list(columns)[1:]
    direct.assert_rows(table, *rows)


@on_every_target
def test_changed_missing_and_extra_rows_are_named_and_mended(direct, kafka_brokers):
    people, notes = [(1, "Ada"), (2, "Bo"), (3, "Cy")], [(1, "a")] * 3 + [(2, "b"), (None, "c")]
    keyed = filled(direct, "people", PEOPLE, people, key=["id"])
    keyless = filled(direct, "notes", PEOPLE, notes)
    direct.apply()
    for statement in (
        "UPDATE people SET name = 'ada' WHERE id = 1",
        "UPDATE people SET id = 4 WHERE id = 2",
        "DELETE FROM notes WHERE id = 1",
        "INSERT INTO notes VALUES (1, 'a')",
        "INSERT INTO notes VALUES (2, 'b')",
        "INSERT INTO notes VALUES (NULL, 'c ')",
    ):
        direct.target.query(statement)

    found = verified(direct)
    assert sorted(found["people"].lines()) == [
        "    name: source 'Ada', target 'ada'",
        "  changed   id = 1",
        "  extra     id = 4",
        "  missing   id = 2",
        f"informix.people -> {found['people'].target_table}: 3 row(s), 1 extra, 1 changed, "
        "1 missing",
    ]
    assert counts(found["notes"]) == {"missing": 2, "extra": 2}
    assert not any(report.agrees for report in found.values())

    assert all(r.agrees for r in verified(direct, kafka_brokers, repair=True).values())
    direct.assert_rows(keyed, *people)
    direct.assert_rows(keyless, *notes)


@pytest.mark.parametrize(
    ("source", "value", "stored", "equal", "different"),
    [
        ("decimal(9,2)", "1.50", "NUMERIC", "1.5", "1.501"),
        ("decimal(9,2)", "1.55", "NUMERIC(9,1)", None, "1.55"),
        ("decimal(9,2)", "0.10", "REAL", "0.1", "0.100001"),
        ("integer", 7, "TEXT", "'7'", "'seven'"),
        ("integer", 7, "NUMERIC(9,2)", "7.00", "7.01"),
        ("float", 0.1, "REAL", None, "0.1"),
        ("boolean", True, "SMALLINT", "1", "2"),
        ("date", "2024-02-29", "TIMESTAMP", "'2024-02-29'", "'2024-02-29 00:00:01'"),
        ("date", "2024-02-29", "DATE", "'2024-02-29'", "'infinity'"),
        ("datetime hour to second", "10:00:01", "TIME", "'10:00:01'", "'10:00:01.000001'"),
        ("datetime year to day", "2024-02-29", "DATE", "'2024-02-29'", "'2021-02-29 BC'"),
        ("datetime year to hour", "2024-02-29 10", "TIMESTAMPTZ", "'2024-02-29 10:00'", "now()"),
        ("interval day to hour", "30 00", "INTERVAL", "'720 hours'", "'1 month'"),
        ("interval day to hour", "1 00", "INTERVAL", "'1 day'", "'1 day 1 second'"),
        ("char(5)", "a", "CHAR(9)", "'a'", "'A'"),
        ("varchar(5,0)", "a ", "CHAR(9)", None, "'a '"),
    ],
)
def test_values_are_compared_exactly_whatever_the_column(
    direct, source, value, stored, equal, different
):
    filled(direct, "t", {"id": "integer", "v": source}, [(1, value)], key=["id"])
    direct.target.query(f"CREATE TABLE t (id INT, v {stored})")
    direct.target.query(f"INSERT INTO t VALUES (1, {different})")
    assert counts(verified(direct)["t"]) == {"changed": 1}
    if equal:
        direct.target.query(f"UPDATE t SET v = {equal}")
        assert verified(direct)["t"].agrees


def test_filters_transforms_and_sink_settings_are_honoured(direct, monkeypatch):
    columns = PEOPLE | {"ssn": "char(11)", "pay": "integer"}
    filled(direct, "people", columns, [(1, "A\0da", "078-05-1120", 5)], key=["ssn"])
    filled(direct, "private", PEOPLE, [(1, "Ada")])
    rules = [{"column": "ssn", "op": "hash", "rename": "code"}]
    direct.source["tables"] = [{"name": "people", "columns": ["!pay"], "transform": rules}, "priv*"]
    direct.sink = {"nul": "strip", "schemas": {"informix": "hr"}, "types": {"people.id": "TEXT"}}
    direct.sink["tables"] = {"exclude": ["private"], "rename": {"people": "staff"}}
    direct.target.query("CREATE SCHEMA hr")
    direct.apply()
    assert {name: r.agrees for name, r in verified(direct).items()} == {"people": True}

    spilled, close = [], Spill.close
    monkeypatch.setattr(Spill, "close", lambda s: (spilled.append(s._db.serialize()), close(s)))
    direct.target.query("DELETE FROM hr.staff")
    report = verified(direct)["people"]
    assert list(report.rows[0]["key"]) == ["code"]
    assert b'"Ada"' in spilled[0]
    assert b"078-05" not in spilled[0] + str(report.to_json()).encode()

    direct.target.query("INSERT INTO hr.staff VALUES ('1', 'Ada', '078-05-1120')")
    report = verified(direct)["people"]
    assert {"code": "(hidden)"} in [row["key"] for row in report.rows]
    assert "078-05" not in str([report.to_json(), *report.lines()])


@on_two_targets
def test_a_missing_table_or_column_is_a_difference(direct):
    for name in ("absent", "narrow"):
        filled(direct, name, PEOPLE, [])
    direct.target.query("CREATE TABLE narrow (id INT)")
    found = verified(direct)
    assert found["absent"].faults == ["the table is missing"]
    assert found["narrow"].faults == ["column name is missing: varchar(20,0)"]
    assert not any(report.agrees for report in found.values())
    assert list(verified(direct, tables=["n*"])) == ["narrow"]
    with pytest.raises(ConfigError, match="matches 'nrrow'"):
        verified(direct, tables=["nrrow"])


@on("sqlite")
def test_a_long_list_is_cut_but_counted_and_mended_whole(direct, kafka_brokers):
    rows = [(n, "x") for n in range(2500)]
    table = filled(direct, "t", PEOPLE, rows, key=["id"])
    direct.target.query("CREATE TABLE t (id INT PRIMARY KEY, name TEXT)")
    lines = list(verified(direct, kafka_brokers, limit=2, repair=True)["t"].lines())
    assert lines[0].endswith("2,500 missing, 2,500 repaired")
    assert lines[3:] == ["  and 2,498 more; --limit shows them"]
    direct.assert_rows(table, *rows)


@on("postgres", "mysql")
def test_a_repair_swaps_unique_values_and_lets_no_delete_cascade(direct, kafka_brokers):
    parents, children = [(1, "a"), (2, "b"), (3, "c")], [(1, 1), (2, 3)]
    child = filled(direct, "child", {"id": "integer", "up": "integer"}, children, key=["id"])
    parent = filled(direct, "parent", PEOPLE, parents, key=["id"])
    for statement in (
        "CREATE TABLE parent (id INT PRIMARY KEY, name VARCHAR(20) UNIQUE)",
        "CREATE TABLE child (id INT PRIMARY KEY, up INT, "
        "FOREIGN KEY (up) REFERENCES parent (id) ON DELETE CASCADE)",
        "INSERT INTO parent VALUES (1, 'b'), (2, 'a'), (9, 'c')",
        "INSERT INTO child VALUES (1, 1)",
        "CREATE TABLE own (up INT, FOREIGN KEY (up) REFERENCES parent (id) ON DELETE CASCADE)",
        "INSERT INTO own VALUES (9)",
    ):
        direct.target.query(statement)
    assert all(r.agrees for r in verified(direct, kafka_brokers, repair=True).values())
    direct.assert_rows(parent, *parents)
    direct.assert_rows(child, *children)
    assert direct.target.query("SELECT up FROM own") == [(9,)]


@on_every_target
def test_large_objects_are_compared_to_their_last_byte(direct, kafka_brokers):
    types = {"id": "integer", "t": "text", "c": "clob", "y": "byte", "b": "blob"}
    columns = tuple(Column(name, parse_type(type_)) for name, type_ in types.items())
    table = Table("informix", "docs", columns, primary_key=("id",))
    row = {"id": 1, "t": "é" * 5000, "c": "é" * 5000, "y": "AAEC" * 2000, "b": "AAEC" * 2000}
    source = SimpleNamespace(is_export=True, tables=[table], scan=lambda _: iter([row]))
    name, kafka = direct.target.name, {"brokers": kafka_brokers, "topic": "t"}
    config = Config(target={name: direct.target.settings, "kafka": kafka})
    with closing(make_target(name, config)) as target:
        target.connect()
        target.execute(Naming(config.sink, target.dialect).create_table(table))
        target.commit()
    assert counts(reports(config, name, source, repair=True)["docs"])["repaired"] == 1
    assert reports(config, name, source)["docs"].agrees

    row |= {column: row[column][:-1] + "D" for column in "tcyb"}
    [found] = reports(config, name, source)["docs"].rows
    assert list(found["columns"]) == list("tcyb")
    assert found["columns"]["t"]["source"] == "…" + "é" * 100 + "D"


@on("mariadb")
def test_a_key_that_differs_only_in_case_is_found_under_a_collation_that_folds(
    direct, kafka_brokers
):
    table = filled(direct, "t", PEOPLE, [(1, "ada")], key=["name"])
    direct.target.query("CREATE TABLE t (id INT, name VARCHAR(20) PRIMARY KEY)")
    direct.target.query("INSERT INTO t VALUES (1, 'ADA')")
    report = verified(direct, kafka_brokers, repair=True)["t"]
    assert counts(report) == {"extra": 1, "missing": 1, "repaired": 2}
    direct.assert_rows(table, (1, "ada"))


def test_a_row_that_the_target_refuses_is_reported_and_the_rest_are_mended(direct, kafka_brokers):
    table = filled(direct, "t", PEOPLE, [(1, "Ada"), (2, "Bo")], key=["id"])
    direct.target.query("CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(2))")
    report = verified(direct, kafka_brokers, repair=True)["t"]
    assert not report.agrees
    assert any("not repaired" in line and "would cut" in line for line in report.lines())
    direct.assert_rows(table, (2, "Bo"))


@pytest.mark.parametrize("key", [["id"], []])
def test_a_repaired_row_supersedes_its_dead_letter(direct, kafka_brokers, key):
    table = filled(direct, "t", PEOPLE, [(1, "Ada")], key=key)
    direct.target.query("CREATE TABLE t (id INT, name VARCHAR(2))")
    direct.sink["on_error"] = "dead_letter"
    direct.apply()
    direct.target.query("ALTER TABLE t ALTER name TYPE TEXT")
    assert verified(direct, kafka_brokers, repair=True)["t"].agrees

    with closing(make_target("postgres", direct.config)) as target:
        target.connect()
        assert Retrier(target, "group").retry("stream", 1)[1] == (0, 1)
    direct.assert_rows(table, (1, "Ada"))


def test_a_full_disk_half_way_through_the_target_is_an_error_and_no_hang(direct, monkeypatch):
    filled(direct, "people", PEOPLE, [(1, "Ada")])
    direct.apply()
    direct.target.query("INSERT INTO people SELECT n, 'x' FROM generate_series(2, 9000) n")
    monkeypatch.setattr("oni_tools.verify.piles._HELD_BYTES", 1000)
    monkeypatch.setenv("SQLITE_TMPDIR", "/nowhere")
    with pytest.raises(OniError, match="SQLITE_TMPDIR"):
        verified(direct)
