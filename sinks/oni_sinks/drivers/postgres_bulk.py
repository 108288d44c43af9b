"""PostgreSQL's statements that change many rows, given as one array for each column."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from oni_shared.schema import Key
from oni_sinks.dialects.base import TableName
from oni_sinks.dialects.postgres import Postgres
from oni_sinks.drivers.json_text import joined_values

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


def array_text(values: Sequence[Any]) -> str:
    if (text := joined_values(values)) is not None:
        return "{" + text.decode() + "}"
    return "{" + ",".join(map(_element, values)) + "}"


def csv_text(rows: Sequence[Sequence[Any]]) -> bytes:
    return "\n".join(",".join(map(_field, row)) for row in rows).encode()


def _field(value: Any) -> str:
    return "null" if value is None else '"' + _text(value).replace('"', '""') + '"'


def _element(value: Any) -> str:
    if value is None:
        return "NULL"
    return '"' + _text(value).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _text(value: Any) -> str:
    return f"\\x{value.hex()}" if isinstance(value, bytes) else str(value)
