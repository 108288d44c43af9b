"""Reads a database's tables, columns and keys from its system catalog."""

from collections import defaultdict

from oni_producer.model.catalog import CatalogColumn, CatalogTable
from oni_shared.informix.coltypes import is_nullable, spell_type
from oni_shared.informix.connection import Connection
from oni_shared.schema import Key, best_first

RAW_FLAG = 0x10
_HIDDEN_FLAG = 0x1

# The system catalog itself has the ids below 100.
TABLES = (
    "SELECT tabid, owner, tabname, flags, partnum FROM informix.systables "
    "WHERE tabid >= 100 AND tabtype = 'T' ORDER BY tabid"
)
_COLUMNS = (
    "SELECT tabid, colno, colname, coltype, collength, extended_id, colattr "
    "FROM informix.syscolumns WHERE tabid >= 100 ORDER BY tabid, colno"
)
_TYPE_NAMES = "SELECT extended_id, name FROM informix.sysxtdtypes"
_IS_ANSI = "SELECT is_ansi FROM sysmaster:sysdatabases WHERE name = DBINFO('dbname')"
INDEXES = (
    f"SELECT tabid, idxname, idxtype, {', '.join(f'part{n}' for n in range(1, 17))} "
    "FROM informix.sysindexes WHERE tabid >= 100"
)
_PRIMARY_INDEXES = "SELECT tabid, idxname FROM informix.sysconstraints WHERE constrtype = 'P'"
DISABLED = "SELECT objtype, tabid, name FROM informix.sysobjstate WHERE state = 'D'"

_Columns = dict[int, CatalogColumn]
"""A table's columns by number."""


def read_catalog(connection: Connection) -> list[CatalogTable]:
    """Every user table, with its tabid as its id. Views and synonyms are left out."""
    tables = connection.query(TABLES)
    columns = _read_columns(connection)
    primary, unique = _read_keys(connection, columns)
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


def _read_columns(connection: Connection) -> dict[int, _Columns]:
    ansi = any(flag for (flag,) in connection.query(_IS_ANSI))
    type_names = {id_: name.rstrip() for id_, name in connection.query(_TYPE_NAMES)}
    columns: dict[int, _Columns] = defaultdict(dict)
    for tabid, number, name, coltype, length, type_id, attributes in connection.query(_COLUMNS):
        if not (attributes or 0) & _HIDDEN_FLAG:
            columns[tabid][number] = CatalogColumn(
                name=name.rstrip(),
                type=spell_type(coltype, length, type_id, type_names.get(type_id, ""), ansi=ansi),
                nullable=is_nullable(coltype),
            )
    return columns


def _read_keys(
    connection: Connection, columns: dict[int, _Columns]
) -> tuple[dict[int, Key], dict[int, set[Key]]]:
    primary_indexes = set(connection.query(_PRIMARY_INDEXES))
    disabled = set(connection.query(DISABLED))
    primary: dict[int, Key] = {}
    unique: dict[int, set[Key]] = defaultdict(set)
    for tabid, index, _, *parts in connection.query(f"{INDEXES} AND idxtype = 'U'"):
        # A negative part is a descending column.
        numbers = [abs(part) for part in parts if part]
        if numbers and ("I", tabid, index) not in disabled and columns[tabid].keys() >= {*numbers}:
            key = tuple(dict.fromkeys(columns[tabid][number].name for number in numbers))
            unique[tabid].add(key)
            if (tabid, index) in primary_indexes:
                primary[tabid] = key
    return primary, unique
