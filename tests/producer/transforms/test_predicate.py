import sqlite3
from contextlib import closing
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oni_producer.stages.transforms.predicate import parse_predicate
from oni_shared.schema import Column, Table
from oni_shared.sql.tokens import SqlError
from oni_shared.types import parse_type

TYPES = {
    "a": "integer",
    "b": "bigint",
    "s": "varchar(9)",
    "day": "date",
    "span": "interval day to hour",
    "ok": "boolean",
    "f": "smallfloat",
    "doc": "text",
}
TABLE = Table("o", "t", tuple(Column(name, parse_type(type_)) for name, type_ in TYPES.items()))
TERMS = [
    *(f"a {sign} {other}" for sign in ("=", "<>", "<", ">=") for other in ("2", "b", "NULL")),
    *("b > 9.5", "a IS NULL", "s is not null", "a IN (2, NULL)", "b NOT IN (2, 3)"),
    *("a BETWEEN 2 AND b", "s = 'it''s'", "s LIKE 'i_''%'", "s NOT LIKE '[*]%'"),
]
PREDICATES = st.recursive(
    st.sampled_from(TERMS),
    lambda inner: st.builds(
        str.format, st.sampled_from(["NOT {}", "({})", "{} AND {}", "{} or {}"]), inner, inner
    ),
    max_leaves=8,
)


@given(PREDICATES)
def test_truth_agrees_with_a_database(text):
    holds, _ = parse_predicate(text, TABLE)
    with closing(sqlite3.connect(":memory:")) as database:
        for a, b, s in product((None, 2, 10), (None, 2, 10), (None, "it's", "[*]x", "*")):
            query = f"SELECT {text} FROM (SELECT ? a, ? b, ? s)"
            [expected] = database.execute(query, (a, b, s)).fetchone()
            assert holds({"a": a, "b": b and str(b), "s": s}) == expected


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("day < '2020-10-01' AND day = MDY(9,30,2020)", {"day": "2020-09-30"}),
        ("span > INTERVAL (9 00) DAY TO HOUR", {"span": "10 00"}),
        ("ok AND ok = 't' AND ok <> FALSE", {"ok": True}),
        ("f = 0.1", {"f": 0.10000000149011612}),
        ('S = "x"', {"s": "x  "}),
        (r"s LIKE '5\%' AND s NOT LIKE '\_%'", {"s": "5%"}),
    ],
)
def test_values_compare_as_their_type(text, row):
    assert parse_predicate(text, TABLE)[0](row) is True


@pytest.mark.parametrize(
    "text",
    [
        *(" ", "a", "a = ", "a = 1 b = 2", "(a = 1", "s = 'x", "s = 1", "a = s", "a LIKE '1'"),
        *("day = '31/12/2020'", "doc IS NULL", "len(s) = 1", "(" * 60 + "a = 1" + ")" * 60),
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(SqlError):
        parse_predicate(text, TABLE)
