"""Reads a live catalog's tables as DDL would define them: keys, indexes, defaults and checks."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from oni_producer.informix.catalog import DISABLED, about_tables, read_indexes
from oni_producer.model.catalog import CatalogTable
from oni_shared.informix.connection import Connection
from oni_shared.sql.ddl import Schema
from oni_shared.sql.ddl_model import (
    Check,
    ColumnDefinition,
    Default,
    ForeignKey,
    Index,
    Other,
    TableDefinition,
)
from oni_shared.types import NUMBERS, Family

_COLUMNS = "SELECT tabid, colno, colname FROM informix.syscolumns WHERE tabid >= 100"
_FOREIGN_KEYS = (
    "SELECT c.tabid, c.constrname, c.idxname, p.tabid, p.idxname, r.delrule "
    "FROM informix.sysreferences r, informix.sysconstraints c, informix.sysconstraints p "
    "WHERE c.constrid = r.constrid AND p.constrid = r.primary ORDER BY c.constrid"
)
_DEFAULTS = (
    "SELECT d.tabid, d.colno, d.type, d.default FROM informix.sysdefaults d "
    "WHERE d.tabid >= 100 AND d.class = 'T' AND d.type <> 'N'"
)
_CHECKS = "SELECT constrid, tabid, constrname FROM informix.sysconstraints WHERE constrtype = 'C'"
_CHECK_TEXTS = (
    "SELECT constrid, checktext FROM informix.syschecks WHERE type = 'T' ORDER BY constrid, seqno"
)
_FUNCTIONS = {"C": "current", "S": "dbservername", "T": "today", "U": "user"}

_Tables = dict[int, TableDefinition]
_Names = dict[tuple[int, int], str]
_Disabled = set[tuple[str, int, str]]


def columns_of(table: CatalogTable) -> list[ColumnDefinition]:
    return [ColumnDefinition(c.name, c.type, c.nullable) for c in table.columns]


def read_texts(connection: Connection, query: str) -> dict[int, str]:
    """Joins the CHAR pieces of each number, which may end in a blank or within a character."""
    pieces = defaultdict(list)
    for number, piece in connection.query_stored(query):
        pieces[_integer(number)].append(piece or b"")
    encoding = connection.encoding
    return {n: b"".join(own).decode(encoding).rstrip("\0 ") for n, own in pieces.items()}


def _integer(stored: bytes | None) -> int:
    return int.from_bytes(stored or b"")


def read_definitions(
    connection: Connection, catalog: Sequence[CatalogTable], schema: Schema
) -> None:
    tables = {t.id: TableDefinition(t.owner, t.name, columns_of(t)) for t in catalog}
    names = {(tabid, number): name.rstrip() for tabid, number, name in connection.query(_COLUMNS)}
    disabled = set(about_tables(connection, DISABLED))
    schema.definitions = list(tables.values())
    _read_keys(connection, tables, names, disabled, schema)
    for stored in list(connection.query_stored(_DEFAULTS)):
        tabid, number = map(_integer, stored[:2])
        kind, text = ((each or b"").decode(connection.encoding) for each in stored[2:])
        columns = tables[tabid].columns if tabid in tables else []
        for place, column in enumerate(columns):
            if column.name == names.get((tabid, number)):
                columns[place] = replace(column, default=_default(column, kind, text))
    texts = read_texts(connection, _CHECK_TEXTS)
    for number, tabid, name in sorted(connection.query(_CHECKS)):
        if tabid in tables and ("C", tabid, name) not in disabled:
            tables[tabid].checks.append(Check(name.rstrip(), texts.get(number, "").strip()))


def _default(column: ColumnDefinition, kind: str, text: str) -> Default:
    if kind != "L":
        return Default("function", _FUNCTIONS.get(kind, f"of the kind {kind}"))
    family = column.type.family if column.type else None
    text = text.partition("\0")[0] if "\0" in text else text.rstrip(" ")
    if family in (Family.TEXT, Family.BOOLEAN, None):
        return Default("text", text)
    # The value stands first in a code of the server's own.
    text = text.partition(" ")[2].strip()
    if family in NUMBERS:
        return Default("number", re.sub(r"[$\s]", "", text).replace(",", "."))
    return Default("text" if family is Family.DATE else "temporal", text)


def _read_keys(
    connection: Connection, tables: _Tables, names: _Names, disabled: _Disabled, schema: Schema
) -> None:
    columns = {}
    for tabid, name, is_unique, parts in read_indexes(connection):
        key = tuple(names.get((tabid, abs(part)), "") for part in parts)
        if not (key and all(key)) or ("I", tabid, name) in disabled:
            why = "is disabled or not on plain columns"
            _leave(schema, Other("special index", name.strip()), why)
        elif tabid in tables:
            columns[tabid, name] = key
            descending = tuple(names[tabid, -part] for part in parts if part < 0)
            # The server's own names begin with a blank.
            own_name = "" if name.startswith(" ") else name.rstrip()
            tables[tabid].indexes.append(
                Index(own_name, key, "unique index" if is_unique else "index", descending)
            )
    for tabid, name, index, parent, parent_index, rule in connection.query(_FOREIGN_KEYS):
        key, parent_key = columns.get((tabid, index), ()), columns.get((parent, parent_index), ())
        if key and parent_key and ("C", tabid, name) not in disabled:
            tables[tabid].foreign_keys.append(
                ForeignKey(name.rstrip(), key, tables[parent].reference, parent_key, rule == "C")
            )
        else:
            _leave(schema, Other("foreign key", name.rstrip()), "or its index is disabled")


def _leave(schema: Schema, other: Other, why: str) -> None:
    schema.others.append(other)
    schema.notes.append(f"The {other.kind} {other.name!r} {why}, and is left out.")
