import pytest

from oni_shared.core import sqltext
from oni_shared.core.sqltext import StatementWriter, identifier
from oni_shared.record import Op
from oni_shared.schema import Column, Table
from oni_shared.types import parse_type

TYPES = {"id": "serial", "order": "varchar(9,0)", "body": "text"}
TABLE = Table("informix", "t", tuple(Column(n, parse_type(t)) for n, t in TYPES.items()), ("id",))
OLD, NEW = {"id": 1, "order": None, "body": "x"}, {"id": 2, "order": "a", "body": None}


@pytest.mark.parametrize(
    ("spelling", "value", "literal"),
    [
        ("int8", "-9223372036854775807", "-9223372036854775807"),
        ("decimal(5,3)", "-0.500", "-0.500"),
        ("float", 0.1 + 0.2, "0.30000000000000004"),
        ("boolean", False, "'f'"),
        ("date", "2024-03-15", "'2024-03-15'"),
        ("datetime hour to minute", "07:05", "'07:05'"),
        ("interval day(3) to hour", "-12 03", "INTERVAL ( -12 03 ) DAY(3) TO HOUR"),
        ("lvarchar", "it's 100% \\ {}?\n", "'it''s 100% \\ {}?\n'"),
        ("char(3)", "a\0b", "'a' || CHR(0) || 'b'"),
        ("byte", "AP8=", "X'00FF'"),
    ],
)
def test_a_literal_keeps_its_value(spelling, value, literal):
    assert sqltext.literal(value, parse_type(spelling)) == literal


@pytest.mark.parametrize(
    ("name", "written"), [("order", "order"), ("Mixed", '"Mixed"'), ('a"; --', '"a""; --"')]
)
def test_only_an_odd_name_is_quoted(name, written):
    assert identifier(name) == written


@pytest.mark.parametrize(
    ("op", "before", "after", "sql"),
    [
        (Op.INSERT, None, NEW, "INSERT INTO t (id, order, body) VALUES (2, 'a', NULL)"),
        (Op.UPDATE, OLD, {"id": 2}, "UPDATE t SET id = 2 WHERE id = 1 AND order IS NULL"),
        (Op.DELETE, NEW, None, "DELETE FROM t WHERE id = 2 AND order = 'a'"),
        (Op.TRUNCATE, None, None, "TRUNCATE TABLE t"),
    ],
)
def test_a_statement_sets_what_was_captured_and_compares_no_large_object(op, before, after, sql):
    assert StatementWriter(TABLE).statement(op, before, after) == sql
