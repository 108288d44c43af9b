"""Reads a database's tables, columns and keys from its system catalog."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

from more_itertools import chunked

from oni_producer.model.catalog import CatalogColumn, CatalogTable
from oni_shared.informix.coltypes import is_nullable, spell_type
from oni_shared.informix.connection import Connection
from oni_shared.schema import Key, best_first

RAW_FLAG = 0x10
_HIDDEN_FLAG = 0x1

TABLES = (
    "SELECT tabid, owner, tabname, flags, partnum FROM informix.systables "
    "WHERE {tables} AND tabtype = 'T' ORDER BY tabid"
)
_COLUMNS = (
    "SELECT tabid, colno, colname, coltype, collength, extended_id, colattr "
    "FROM informix.syscolumns WHERE {tables} ORDER BY tabid, colno"
)
_TYPE_NAMES = "SELECT extended_id, name FROM informix.sysxtdtypes"
_INDEXES = (
    f"SELECT tabid, idxname, idxtype, {', '.join(f'part{n}' for n in range(1, 17))} "
    "FROM informix.sysindexes WHERE {tables} ORDER BY tabid, idxname"
)
_INDEX_KEYS = "SELECT tabid, idxname, indexkeys::LVARCHAR FROM informix.sysindices WHERE {tables}"
_PRIMARY_INDEXES = (
    "SELECT tabid, idxname FROM informix.sysconstraints WHERE {tables} AND constrtype = 'P'"
)
DISABLED = "SELECT objtype, tabid, name FROM informix.sysobjstate WHERE {tables} AND state = 'D'"
_IDS_IN_A_QUERY = 500

Tabids = Collection[int] | None
"""None is all of the user's tables."""
_Columns = dict[int, CatalogColumn]
"""A table's columns by number."""


class Index(NamedTuple):
    tabid: int
    name: str
    is_unique: bool
    parts: tuple[int, ...]
    """Column numbers, negative if descending. A functional index has none."""


def about_tables(
    connection: Connection, query: str, tabids: Tabids = None
) -> list[tuple[Any, ...]]:
    """Naming the tables steers clear of the rows that DDL on the others keeps locked."""
    if tabids is None:
        # The system catalog itself has the ids below 100.
        return connection.query(query.format(tables="tabid >= 100"))
    lists = (", ".join(map(str, some)) for some in chunked(sorted(tabids), _IDS_IN_A_QUERY))
    return [
        row for ids in lists for row in connection.query(query.format(tables=f"tabid IN ({ids})"))
    ]


def read_indexes(connection: Connection, tabids: Tabids = None) -> list[Index]:
    # sysindexes cannot show a function. In sysindices, its arguments stand in brackets.
    keys = about_tables(connection, _INDEX_KEYS, tabids)
    functional = {(tabid, name) for tabid, name, text in keys if "(" in (text or "")}
    return [
        Index(
            tabid, name, kind == "U", () if (tabid, name) in functional else (*filter(None, parts),)
        )
        for tabid, name, kind, *parts in about_tables(connection, _INDEXES, tabids)
    ]


def read_catalog(connection: Connection, tabids: Tabids = None) -> list[CatalogTable]:
    """Each table, with its tabid as its id. Views and synonyms are left out."""
    tables = about_tables(connection, TABLES, tabids)
    columns = _read_columns(connection, tabids)
    primary, unique = _read_keys(connection, tabids, columns)
    return [
        CatalogTable(
            id=tabid,
            owner=owner.rstrip(),
            name=name.rstrip(),
            columns=tuple(columns[tabid].values()),
            key=primary.get(tabid),
            unique=best_first(
                unique[tabid] - {primary.get(tabid, ())},
                {column.name for column in columns[tabid].values() if not column.nullable},
            ),
            logged=not (flags or 0) & RAW_FLAG,
        )
        for tabid, owner, name, flags, _ in tables
        # A table that was dropped between the queries has no columns.
        if columns[tabid]
    ]


def _read_columns(connection: Connection, tabids: Tabids) -> dict[int, _Columns]:
    ansi, rows = connection.modes.is_ansi, about_tables(connection, _COLUMNS, tabids)
    type_names = {id_: name.rstrip() for id_, name in connection.query(_TYPE_NAMES)}
    columns: dict[int, _Columns] = defaultdict(dict)
    for tabid, number, name, coltype, length, type_id, attributes in rows:
        if not (attributes or 0) & _HIDDEN_FLAG:
            columns[tabid][number] = CatalogColumn(
                name=name.rstrip(),
                type=spell_type(coltype, length, type_id, type_names.get(type_id, ""), ansi=ansi),
                nullable=is_nullable(coltype),
            )
    return columns


def _read_keys(
    connection: Connection, tabids: Tabids, columns: dict[int, _Columns]
) -> tuple[dict[int, Key], dict[int, set[Key]]]:
    primary_indexes = set(about_tables(connection, _PRIMARY_INDEXES, tabids))
    disabled = set(about_tables(connection, DISABLED, tabids))
    primary: dict[int, Key] = {}
    unique: dict[int, set[Key]] = defaultdict(set)
    for tabid, index, is_unique, parts in read_indexes(connection, tabids):
        numbers = [abs(part) for part in parts if is_unique]
        if numbers and ("I", tabid, index) not in disabled and columns[tabid].keys() >= {*numbers}:
            key = tuple(dict.fromkeys(columns[tabid][number].name for number in numbers))
            unique[tabid].add(key)
            if (tabid, index) in primary_indexes:
                primary[tabid] = key
    return primary, unique
