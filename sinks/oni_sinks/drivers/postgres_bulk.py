"""PostgreSQL's statements that change many rows, and how their values are spelled."""

from binascii import hexlify
from collections.abc import Sequence
from functools import lru_cache

from oni_shared.core.notation import Notation
from oni_shared.schema import Key
from oni_sinks.dialects.base import TableName
from oni_sinks.dialects.postgres import Postgres

_ESCAPES = {b"\\": b"\\\\", b"\n": b"\\n", b"\r": b"\\r", b"\t": b"\\t"}
COPY_TEXT = Notation(b"\\N", b"", _ESCAPES, lambda value: b"\\\\x" + hexlify(value))
ARRAY_TEXT = Notation(
    b"NULL", b'"', {b"\\": b"\\\\", b'"': b'\\"'}, lambda value: b'"\\\\x%b"' % hexlify(value)
)

_DIALECT = Postgres()
_quote, _qualify = _DIALECT.quote, _DIALECT.qualify


def _unnested(table: TableName, columns: Key) -> str:
    """A parameter for each column, as v1, v2 and so on.

    COALESCE lends an array its column's type. The subquery hides its length, at which the planner
    would scan the whole table.
    """
    return ", ".join(
        f"unnest((SELECT COALESCE(${n}, ARRAY[(NULL::{_qualify(table)}).{_quote(name)}]))) AS v{n}"
        for n, name in enumerate(columns, 1)
    )


def _pairs(columns: Key, first: int, form: str) -> list[str]:
    return [form.format(_quote(name), f"given.v{n}") for n, name in enumerate(columns, first)]


@lru_cache(maxsize=4096)
def update(table: TableName, columns: Key, key: Key) -> str:
    return (
        f"UPDATE {_qualify(table)} AS t SET {', '.join(_pairs(columns, 1, '{} = {}'))} "
        f"FROM (SELECT {_unnested(table, (*columns, *key))}) AS given "
        f"WHERE {' AND '.join(_pairs(key, len(columns) + 1, 't.{} = {}'))}"
    )


@lru_cache(maxsize=4096)
def delete(table: TableName, key: Key) -> str:
    return (
        f"DELETE FROM {_qualify(table)} AS t USING (SELECT {_unnested(table, key)}) AS given "
        f"WHERE {' AND '.join(_pairs(key, 1, 't.{} = {}'))}"
    )


def find(table: TableName, key: Key, shown: Key) -> str:
    places = "generate_series(0, cardinality($1) - 1) AS place"
    return (
        f"SELECT {', '.join(['given.place', *(f't.{_quote(name)}' for name in shown)])} "
        f"FROM (SELECT {_unnested(table, key)}, {places}) AS given "
        f"JOIN {_qualify(table)} AS t ON {' AND '.join(_pairs(key, 1, 't.{} = {}'))}"
    )


def delete_equals(table: TableName, columns: Key, nullable: Sequence[bool]) -> str:
    """Each distinct row is followed by its number, and how many of its equals must go."""
    on = " AND ".join(
        f"t.{_quote(name)} {'IS NOT DISTINCT FROM' if has_null else '='} given.v{n}"
        for n, (name, has_null) in enumerate(zip(columns, nullable, strict=True), 1)
    )
    name, width = _qualify(table), len(columns)
    return f"""
        DELETE FROM {name} AS t USING (
          SELECT t.tableoid AS part, t.ctid AS place, given.wanted,
            row_number() OVER (PARTITION BY given.number) AS nth
          FROM {name} AS t JOIN (
            SELECT {_unnested(table, columns)}, unnest(${width + 1}::int[]) AS number,
              unnest(${width + 2}::int[]) AS wanted) AS given ON {on}) AS found
        WHERE t.ctid = found.place AND t.tableoid = found.part AND found.nth <= found.wanted"""
