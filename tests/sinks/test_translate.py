"""The rewriter: what it prints, what it refuses, and what its output does on real engines."""

import re
from datetime import date, timedelta

import pytest

from oni_shared.sql.ddl import read_ddl
from oni_shared.sql.tokens import SqlError
from oni_shared.targets import DIALECT_NAMES
from oni_sinks.dialects import dialect_named
from oni_sinks.dialects.base import TableName
from oni_sinks.rewrite.script import Translator
from tests.support.fixtures import on

on_real_engines = on("postgres", "mysql", "mariadb", "sqlite")
TABLES = read_ddl(
    """
    create table t_event (id int, evt_dur_dts interval day to second,
      evt_dur_ym interval year to month);
    create table t_flags (flag_id int, name varchar(9), is_active boolean, is_locked boolean,
      notes lvarchar);
    create table t (id serial, n int, s lvarchar, c char(4), ok boolean, d date, todays_date date,
      at datetime year to second, fine datetime year to fraction(3), span interval day(5) to second,
      price decimal(8,2), wide decimal(32,2), f smallfloat, b byte, body text,
      period datetime year to month);
    """,
    "schema",
).tables
EVENT = (
    "INSERT INTO t_event (id, evt_dur_dts, evt_dur_ym)\n VALUES (42, {},\n {});",
    "DELETE FROM t_event\n WHERE id = 42\n AND evt_dur_dts = {}\n AND evt_dur_ym  = {};",
)
SPANS = ("INTERVAL ( 3 02:19:23 ) DAY TO SECOND", "INTERVAL ( 1-06 ) YEAR TO MONTH")
FLAGS = (
    "INSERT INTO t_flags (flag_id, name, is_active, is_locked, notes)\n"
    " VALUES (1, {N}'t', {t}, {f}, {N}'note 0');",
    "UPDATE t_flags\n SET name = {N}'t', is_active = {t}, is_locked = {f}\n"
    " WHERE flag_id = 1\n AND name = {N}'t' AND is_active = {f} AND is_locked = {f};",
    "DELETE FROM t_flags\n WHERE flag_id = 1 AND name = {N}'Foo'\n"
    " AND is_active = {f} AND is_locked = {f};",
)
INFORMIX_FLAGS = [statement.format(N="", t="'t'", f="'f'") for statement in FLAGS]
LOOKALIKES = (
    "t",
    "TODAY",
    "MDY(1,2,2026)",
    "2026-04-01 09:15:30",
    SPANS[0],
    "a' || CHR(0) || 'b",
    "X'AB'",
    "ok = 't'; -- {x} /* truncated */",
    'é 日本 "q" `r` %s ? :1\n',
)


def translated(dialect, script, tables=TABLES):
    return "".join(Translator(dialect_named(dialect), tables).translate(script))


def unquoted(dialect, script, tables=TABLES):
    """With its names as the input has them."""
    return re.sub(r'["`\[](\w+)["`\]]', lambda m: m[1].lower(), translated(dialect, script, tables))


def value(dialect, column, text, tables=TABLES):
    return unquoted(dialect, f"UPDATE t SET {column} = {text}", tables).partition(" = ")[2]


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


@pytest.mark.parametrize("tables", [TABLES, None])
@pytest.mark.parametrize(
    ("dialects", "days", "months"),
    [
        ("postgres", "INTERVAL '3 days 02:19:23'", "INTERVAL '1 years 06 mons'"),
        ("ingres", "INTERVAL '3 02:19:23' DAY TO SECOND", "INTERVAL '1-06' YEAR TO MONTH"),
        ("oracle", "INTERVAL '3 02:19:23' DAY(9) TO SECOND(0)", "INTERVAL '1-06' YEAR(9) TO MONTH"),
        (
            "mysql mariadb db2",
            "/*INTERVAL DAY TO SECOND*/'3 02:19:23'",
            "/*INTERVAL YEAR TO MONTH*/'1-06'",
        ),
        ("mssql", "/*INTERVAL DAY TO SECOND*/N'3 02:19:23'", "/*INTERVAL YEAR TO MONTH*/N'1-06'"),
        ("informix", "INTERVAL (3 02:19:23) DAY TO SECOND", "INTERVAL (1-06) YEAR TO MONTH"),
    ],
)
def test_intervals(dialects, days, months, tables):
    for dialect in dialects.split():
        for statement in EVENT:
            expected = statement.format(days, months)
            assert unquoted(dialect, statement.format(*SPANS), tables) == expected


@pytest.mark.parametrize(
    ("dialects", "true", "false"),
    [
        ("postgres mysql mariadb db2 ingres", "TRUE", "FALSE"),
        ("oracle mssql sqlite", "1", "0"),
        ("informix", "'t'", "'f'"),
    ],
)
def test_only_a_boolean_column_makes_a_boolean(dialects, true, false):
    for dialect in dialects.split():
        for given, wanted in zip(INFORMIX_FLAGS, FLAGS, strict=True):
            expected = wanted.format(N="N" * (dialect == "mssql"), t=true, f=false)
            assert unquoted(dialect, given) == expected


SPLICE, MOMENT, LONG = "'a' || CHR(0) || 'b'", "'2026-04-01 09:15:30'", "9" * 30 + ".25"


@pytest.mark.parametrize(
    ("dialect", "column", "given", "expected"),
    [
        ("mysql", "s", SPLICE, r"'a\0b'"),
        ("sqlite", "s", SPLICE, "'a' || char(0) || 'b'"),
        ("db2", "s", SPLICE, "('a' || X'00' || 'b')"),
        ("oracle", "c", SPLICE, "('a' || CHR(0) || 'b')"),
        ("mssql", "s", SPLICE, "(CAST(N'a' AS NVARCHAR(MAX)) + NCHAR(0) + N'b')"),
        ("postgres", "b", "X'00ab'", r"'\x00AB'::bytea"),
        ("postgres", "body", "X'C3A9'", "'é'"),
        ("mysql", "b", "X''", "X''"),
        ("db2", "b", "X'AB'", "BLOB(X'AB')"),
        ("oracle", "b", "X'AB'", "HEXTORAW('AB')"),
        ("oracle", "b", "X''", "EMPTY_BLOB()"),
        ("mssql", "b", "X'AB'", "0xAB"),
        ("postgres", "at", MOMENT, f"TIMESTAMP {MOMENT}"),
        ("oracle", "at", MOMENT, f"TIMESTAMP {MOMENT}"),
        ("mysql", "at", "DATETIME (2026-04-01 09:15:30) YEAR TO SECOND", MOMENT),
        ("db2", "at", MOMENT, "'2026-04-01-09.15.30'"),
        ("db2", "fine", "'2026-04-01 09:15:30.125'", "'2026-04-01-09.15.30.125'"),
        ("mssql", "at", MOMENT, "CAST('2026-04-01T09:15:30' AS DATETIME2)"),
        ("postgres", "d", "MDY(4, 1, 2026)", "DATE '2026-04-01'"),
        ("postgres", "d", "mdy(n, n + 1, 2026)", "make_date(2026, n, (n + 1))"),
        ("mssql", "d", "MDY(n, 1, 2026)", "DATEFROMPARTS(2026, n, 1)"),
        ("postgres", "d", "today", "CURRENT_DATE"),
        ("postgres", "d", "TODAYS_DATE", "todays_date"),
        ("db2", "d", "TODAY", "CURRENT DATE"),
        ("oracle", "d", "TODAY", "TRUNC(CURRENT_DATE)"),
        ("mssql", "d", "TODAY", "CAST(GETDATE() AS DATE)"),
        ("db2", "wide", LONG, f"DECFLOAT('{LONG}')"),
        ("db2", "wide", LONG[1:], LONG[1:]),
        ("postgres", "wide", LONG, LONG),
        ("postgres", "span", "'-3 02:19:23'", "INTERVAL '-3 days -02:19:23'"),
        ("postgres", "n", "n-(-1)", "n- -1"),
    ],
)
def test_values(dialect, column, given, expected):
    assert value(dialect, column, given) == expected


@pytest.mark.parametrize("dialect", DIALECT_NAMES)
def test_text_that_looks_like_sql_stays_text(dialect):
    for text in LOOKALIKES:
        script = translated(dialect, f"UPDATE t SET s = {quoted(text)}")
        assert script.partition(" = ")[2] == "N" * (dialect == "mssql") + quoted(text)


def test_layout_stays_and_comments_stay_comments():
    script = "--a\r\nbegin work;;{! b */}\r\nTRUNCATE 'me'.t;\r\ncommit work; -- end"
    expected = "-- a\nSTART TRANSACTION;/* ! b * / */\nDELETE FROM `t`;\nCOMMIT; -- end"
    assert translated("mysql", script) == expected
    assert translated("oracle", "BEGIN WORK;\nROLLBACK WORK;") == "\nROLLBACK;"


@pytest.mark.parametrize(
    ("dialect", "statement", "reason"),
    [
        ("postgres", f"UPDATE t SET s = {SPLICE}", "column s: postgres has no literal for a NUL"),
        ("informix", "UPDATE t SET b = X'AB'", "no binary literal"),
        ("oracle", f"UPDATE t SET b = X'{'AB' * 2001}'", "no literal longer"),
        ("oracle", "UPDATE t_flags SET name = ''", "as NULL"),
        ("mysql", "UPDATE t SET b = X'AB' /* truncated */", "part of it is missing"),
        ("mysql", "UPDATE t SET price = 1.005", "rounded"),
        ("mysql", "UPDATE t SET c = 'abcde'", "cut"),
        ("mysql", "UPDATE t SET d = '04/01/2026'", "nnnn-nn-nn"),
        ("mysql", "UPDATE t SET d = MDY(2, 30, 2026)", "does not exist"),
        ("mysql", "UPDATE t SET d = MDY(price, 1, 2026)", "whole numbers"),
        ("mysql", "UPDATE t SET d = TODAY - 1", "numbers only"),
        ("mysql", "UPDATE t SET s = s || 'x'", "no translation"),
        ("mysql", "UPDATE t SET n = n / 2", "no translation"),
        ("mysql", "UPDATE t SET s = NVL(s, 'x')", "no translation"),
        ("mysql", "UPDATE t SET n = 1, id = n", "read after it is set"),
        ("mysql", "UPDATE t SET n = 1, n = 2", "set twice"),
        ("postgres", "UPDATE t SET n = n * 1.5", "may convert"),
        ("postgres", "UPDATE t SET price = price * 1.1", "may convert"),
        ("postgres", "UPDATE t SET s = TODAY", "may convert"),
        ("postgres", "UPDATE t SET at = fine", "may convert"),
        ("postgres", "UPDATE t SET period = TODAY", "may convert"),
        ("sqlite", "UPDATE t SET d = CURRENT", "may convert"),
        ("sqlite", "UPDATE t SET price = price + 1", "as text"),
        ("sqlite", "DELETE FROM t WHERE price > 9", "as text"),
        ("sqlite", "DELETE FROM t WHERE at > TODAY", "compares"),
        ("mysql", "DELETE FROM t WHERE span BETWEEN '9 00:00:00' AND '10 00:00:00'", "as text"),
        ("mysql", "DELETE FROM t WHERE s = n", "compares"),
        ("mysql", "DELETE FROM t WHERE 'a' = 'A'", "meets a column"),
        ("mysql", "DELETE FROM t WHERE s MATCHES 'a*'", "expected a comparison"),
        ("mysql", "DELETE FROM t WHERE " + "(" * 60 + "n = 1" + ")" * 60, "nested"),
        ("mysql", "DELETE FROM t WHERE nope = 1", "no column nope"),
        ("mysql", "DELETE FROM nope", "no table nope"),
        ("mysql", "DELETE FROM db:t", "its database"),
        ("mysql", "DELETE FROM a.t; DELETE FROM b.t", "one table"),
        ("mysql", "DELETE FROM t DELETE FROM t", "expected ';'"),
        ("mysql", "INSERT INTO t (id) VALUES (0)", "next serial"),
        ("mysql", "INSERT INTO t VALUES (1)", "given 1 value"),
        ("mysql", "ALTER TABLE t ADD x INT", "oni ddl"),
        ("mysql", "SELECT 1 FROM t", "expected INSERT"),
        ("mysql", "UPDATE t SET s = 'open", "never closed"),
        ("mysql", "UPDATE t SET s = 'a\r\nb';\r\n", "CRLF"),
    ],
    ids=lambda text: text[:50],
)
def test_refusals(dialect, statement, reason):
    with pytest.raises(SqlError, match=f"^line 2: .*{reason}"):
        translated(dialect, f"COMMIT;\n{statement}")


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("mysql", "'t'"),
        ("db2", MOMENT),
        ("postgres", "'04/01/2026'"),
        ("postgres", "'-3 02:19:23'"),
        ("postgres", "'ab  '"),
        ("postgres", "X'4869'"),
        ("postgres", '"b"'),
        ("postgres", "b + 1"),
        ("sqlite", "1.50"),
    ],
)
def test_a_value_that_depends_on_its_column_needs_the_schema(dialect, text):
    with pytest.raises(SqlError, match="--schema"):
        value(dialect, "a", text, None)


def test_other_values_need_no_schema():
    assert value("postgres", "a", "X'00AB'", None) == r"'\x00AB'::bytea"
    assert value("mysql", "a", MOMENT, None) == MOMENT
    assert value("db2", "a", LONG, None) == f"DECFLOAT('{LONG}')"
    assert value("mssql", "a", "MDY(m, d - 1, y)", None) == "DATEFROMPARTS(y, m, (d - 1))"


@pytest.fixture
def run(target):
    dialect = dialect_named(target.name)
    for table in TABLES:
        target.query(dialect.create_table(TableName("", table.name), table))

    def running(script):
        for statement in Translator(dialect, TABLES).translate(script):
            target.query(statement)

    return running


@on_real_engines
def test_the_examples_run(target, run):
    insert, delete = EVENT
    run(insert.format(*SPANS))
    run(insert.format(*(span.replace("( ", "( -") for span in SPANS)))
    run(delete.format(*SPANS))
    columns = {"evt_dur_dts": "interval day to second", "evt_dur_ym": "interval year to month"}
    selected = ", ".join(target.select(*column) for column in columns.items())
    [row] = target.query(f"SELECT {selected} FROM t_event")
    assert list(map(target.read, columns.values(), row)) == [(0, -267_563_000_000), (-18, 0)]

    run("INSERT INTO t_flags VALUES (1, 't', 'f', 'f', 'a');")
    run("INSERT INTO t_flags VALUES (1, 'Foo', 'f', 'f', 'b');" + "".join(INFORMIX_FLAGS))
    rows = target.query("SELECT * FROM t_flags ORDER BY notes")
    assert rows == [(1, "t", True, False, "a"), (1, "t", True, False, "note 0")]


@on_real_engines
def test_text_arrives_as_written_and_finds_its_row(target, run):
    texts = {quoted(text): text for text in (*LOOKALIKES, "T", "t ", "", "a\\b\\", "\r\x1a")}
    if target.name != "postgres":
        texts[SPLICE + " || CHR(0)"] = "a\0b\0"
    for literal, text in texts.items():
        run(f"INSERT INTO t (id, s) VALUES (1, {literal}); UPDATE t SET n = 7 WHERE s = {literal}")
        assert target.query("SELECT s FROM t WHERE n = 7") == [(text,)]
        run("UPDATE t SET n = NULL")


@on_real_engines
def test_a_script_runs(target, run):
    run(f"""
        BEGIN WORK; {{ two rows }}
        INSERT INTO t (id, n, c, d, at, price, wide, f, b, body) VALUES (1, 3, "ab  ",
          MDY(2, 28, 2026), DATETIME (2026-04-01 09:15) YEAR TO MINUTE, 1.5, {LONG}, 0.1,
          X'00FF', X'C3A9');
        INSERT INTO t (id, d, at) VALUES (2, TODAY, CURRENT YEAR TO SECOND);
        UPDATE t SET todays_date = MDY(n + 1, n, 2026), n = n * 2 --the first row
         WHERE (c = 'ab ' OR ok = 't') AND price IN (1.500, 2) AND f = 0.1 AND wide = {LONG}
           AND NOT d > MDY(3, 1, 2026) AND at BETWEEN '2026-04-01 09:15:00' AND {MOMENT};
        COMMIT WORK;
        BEGIN; TRUNCATE t; ROLLBACK;""")
    first, second = target.query("SELECT n, todays_date, at, wide, body, b, d FROM t ORDER BY id")
    assert list(map(str, first[:5])) == ["6", "2026-04-03", "2026-04-01 09:15:00", LONG, "é"]
    assert bytes(first[5]) == b"\0\xff"
    for now in (second[2], second[6]):
        assert abs(date.fromisoformat(str(now)[:10]) - date.today()) <= timedelta(1)
