"""Row statements are read back exactly, or refused."""

import random
from contextlib import closing

import pytest

from oni_producer.model.events import Transaction
from oni_producer.pipeline import open_source
from oni_shared.config import Config
from oni_shared.core.sqltext import StatementWriter
from oni_shared.record import Op, json_text
from oni_shared.schema import Column, Table
from oni_shared.sql.statements import parse_change, read_row_statement
from oni_shared.sql.tokens import SqlError, split_statements, tokenize
from oni_shared.types import parse_type
from tests.support.capture import Capture
from tests.support.random_values import (
    DATETIME_TYPES,
    interval_types,
    random_type,
    random_value,
)
from tests.support.records import events_in


def table_of(**types):
    return Table("informix", "t", tuple(Column(n, parse_type(t)) for n, t in types.items()))


def value_of(spelling, literal):
    return parse_change(f"INSERT INTO t (c) VALUES ({literal})", table_of(c=spelling))[2]["c"]


def test_what_is_written_is_read_back_for_every_type(tmp_path):
    rng, capture = random.Random(4), Capture(tmp_path)
    types = [*DATETIME_TYPES, *interval_types(), *(random_type(rng) for _ in range(200))]
    table = capture.table("t", {f"c{n}": spelling for n, spelling in enumerate(types)})
    with capture.begin() as transaction:
        for _ in range(10):
            old, new = ([random_value(rng, spelling) for spelling in types] for _ in range(2))
            transaction.insert(table, old)
            transaction.update(table, old, new)
            transaction.delete(table, new)
    kafka = {"brokers": "unused", "topic": "t"}
    config = Config(source={"replay": str(capture.save())}, target={"kafka": kafka})
    with closing(open_source(config)) as source:
        events = events_in(source.read(source.first_position(0)))
        changes = [c for e in events if isinstance(e, Transaction) for c in e.changes]
    assert len(changes) == 30
    for op, schema, _, before, after, _ in changes:
        sql = StatementWriter(schema).statement(op, before, after)
        assert json_text(parse_change(sql, schema)) == json_text(
            (op, before and before.row(), after and after.row())
        )


@pytest.mark.parametrize(
    ("op", "before", "after"),
    [
        (Op.INSERT, None, {"Odd name": "\0'\0\0", "null": "NaN", "b": "", "c": "é "}),
        (Op.UPDATE, {"Odd name": None, "null": -0.0}, {"null": "-Infinity", "b": "AP8="}),
        (Op.DELETE, {}, None),
        (Op.TRUNCATE, None, None),
    ],
)
def test_odd_names_nuls_and_large_objects_are_read_back(op, before, after):
    table = table_of(**{"Odd name": "lvarchar", "null": "float", "b": "blob", "c": "clob"})
    sql = StatementWriter(table).statement(op, before, after)
    assert json_text(parse_change(sql, table)) == json_text((op, before, after))


@pytest.mark.parametrize(
    ("spelling", "literal", "value"),
    [
        ("interval day(5) to second", "INTERVAL (   -300 2:19:23 ) DAY TO SECOND", "-300 02:19:23"),
        ("interval year to month", "interval( 0001-06 ) year to month", "1-06"),
        ("interval hour(3) to minute", "INTERVAL (2) DAY TO DAY", "48:00"),
        ("interval day to hour", "'-0 00'", "0 00"),
        ("date", "MDY(2, 29, 2024)", "2024-02-29"),
        ("datetime year to minute", "MDY(2, 29, 2024)", "2024-02-29 00:00"),
        ("datetime hour to fraction(3)", "DATETIME (9:15:30) HOUR TO SECOND", "09:15:30.000"),
        ("char(5)", "\"a\" || CHR(0) || 'b  '", "a\0b"),
        ("clob", "x'C3A9'", "é"),
        ("boolean", "'T'", True),
        ("money(6,2)", "+.5", "0.50"),
        ("decimal(32)", "-1.50e-3", "-0.0015"),
        ("int8", "'12'", "12"),
        ("smallfloat", "0.1", 0.10000000149011612),
    ],
)
def test_other_spellings_give_the_topics_form(spelling, literal, value):
    assert value_of(spelling, literal) == value


@pytest.mark.parametrize(
    ("spelling", "literal", "reason"),
    [
        ("blob", "X'00' /* truncated */", "marked /\\* truncated"),
        ("blob", "X'0'", "pairs of hex digits"),
        ("clob", "X'E9'", "not utf-8"),
        ("integer", "1.5", "rounded"),
        ("smallint", "32768", "too large"),
        ("smallfloat", "1e39", "too large"),
        ("decimal(32)", "1e999999999", "not a number"),
        ("date", "'03/04/2024'", "nnnn-nn-nn"),
        ("date", "'24-03-04'", "four digits"),
        ("date", "'2023-02-29'", "out of range"),
        ("date", "MDY(2, 30, 2024)", "does not exist"),
        ("date", "TODAY", "expected a literal"),
        ("date", "DATETIME (2024-03-04 10) YEAR TO HOUR", "cut"),
        ("datetime hour to second", "'10:00:00.5'", "rounded"),
        ("interval day to day", "INTERVAL (1) MONTH TO MONTH", "do not convert"),
        ("interval day to day", "INTERVAL (25) HOUR TO HOUR", "cut"),
        ("interval day to day", "'100'", "too large"),
        ("boolean", "1", "is a number"),
        ("char(1)", "CHR(233)", "locale"),
        ("char(1)", "'a", "never closed"),
        ("integer", "1, 2", "2 value"),
    ],
)
def test_a_value_that_would_change_is_refused(spelling, literal, reason):
    with pytest.raises(SqlError, match=reason):
        value_of(spelling, literal)


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM t",
        "DELETE FROM t WHERE c = 1 OR c = 2",
        "DELETE FROM t WHERE c = 1 AND c = 2",
        "DELETE FROM t WHERE c = NULL",
        "DELETE FROM t WHERE d = 1",
        "DELETE FROM u WHERE c = 1",
        "UPDATE t SET c = c + 1 WHERE c = 1",
        "TRUNCATE t; TRUNCATE t",
    ],
)
def test_a_statement_that_does_not_show_one_row_is_refused(sql):
    with pytest.raises(SqlError):
        parse_change(sql, table_of(c="integer"))


def test_tokens_keep_all_text_and_their_lines_and_owners_are_read():
    text = "{a;\nb} TRUNCATE 'dba'.t; -- c;\n/* ; */ DELETE FROM db@s:dba.T WHERE c = ';\n' ;\n"
    first, second, rest = split_statements(tokenize(text))
    assert "".join(token.text for token in first + second + rest) == text
    assert [tokens[-1].line for tokens in (first, second)] == [2, 4]
    assert read_row_statement(first)[:3] == (Op.TRUNCATE, "dba", "t")
    assert read_row_statement(second)[:3] == (Op.DELETE, "dba", "t")
