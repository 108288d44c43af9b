"""The statements for a table whose catalog answers are made up. No Oracle server runs them."""

from types import SimpleNamespace

import pytest

from oni_shared.config import Config
from oni_shared.schema import Column, Table
from oni_shared.schema_change import Modify
from oni_shared.types import parse_type
from oni_sinks.dialects import dialect_named
from oni_sinks.dialects.base import PARAM
from oni_sinks.naming import Naming
from oni_sinks.schema_changes.plan import Plan

ORACLE = dialect_named("oracle")


def planned(listed, is_required, was, now):
    answers = {
        ORACLE.catalog.columns: [("C", listed, 0, 0)],
        ORACLE.catalog.attributes: [(None, int(is_required), None, None)],
    }
    target = SimpleNamespace(
        dialect=ORACLE, query=lambda text, _: answers.get(text.replace(PARAM, "?"), [])
    )
    old, new = (Column("c", parse_type(type_), nullable) for type_, nullable in (was, now))
    plan, table = Plan(target, Naming(Config().sink, ORACLE), "o", "t"), Table("o", "t", (new,))
    plan.add(table, Modify(new, old))
    plan.tighten(table, [Modify(new, old)], is_emptied=False)
    return [statement.partition("MODIFY ")[2] for statement in plan._statements]


@pytest.mark.parametrize(
    ("is_required", "becomes_nullable", "expected"),
    [
        (True, True, ['("C" NULL)']),
        (False, True, []),
        (False, False, ['("C" NOT NULL)']),
        (True, False, []),
    ],
)
def test_nullability_is_not_restated(is_required, becomes_nullable, expected):
    was, now = ("integer", not becomes_nullable), ("integer", becomes_nullable)
    assert planned("NUMBER(10,0)", is_required, was, now) == expected


def test_a_varchar2_grows_to_its_limit_and_never_into_a_clob():
    was, now = ("lvarchar(1000)", True), ("lvarchar(9000)", True)
    assert planned("VARCHAR2(1000 CHAR)", False, was, now) == ['("C" VARCHAR2(4000 CHAR))']
