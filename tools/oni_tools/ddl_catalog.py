"""Reads what a cut-over needs from a live catalog: indexes, foreign keys and SERIAL counters."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from oni_producer.informix.catalog import DISABLED, about_tables, read_indexes
from oni_producer.model.catalog import CatalogTable
from oni_shared.informix.connection import Connection
from oni_shared.informix.errors import InformixError, TransientError
from oni_shared.sql.ddl_model import ForeignKey, Index, Reference
from oni_shared.types import Kind

log = logging.getLogger(__name__)

_COLUMNS = "SELECT tabid, colno, colname FROM informix.syscolumns WHERE tabid >= 100"
_FOREIGN_KEYS = (
    "SELECT c.tabid, c.constrname, c.idxname, p.tabid, p.idxname, r.delrule "
    "FROM informix.sysreferences r, informix.sysconstraints c, informix.sysconstraints p "
    "WHERE c.constrid = r.constrid AND p.constrid = r.primary ORDER BY c.constrid"
)
# A fragmented table has no partition of its own, and one of its fragments holds the counters.
_COUNTERS = [
    "SELECT t.tabid, p.serialv, p.cur_serial8, p.cur_bigserial "
    f"FROM informix.{table} t, sysmaster:informix.sysptnhdr p WHERE t.tabid >= 100 AND {condition}"
    for table, condition in (
        ("systables", "p.partnum = t.partnum"),
        ("sysfragments", "p.partnum = t.partn AND t.fragtype = 'T'"),
    )
]


def read_keys(
    connection: Connection, catalog: Sequence[CatalogTable]
) -> tuple[dict[int, list[Index]], dict[int, list[ForeignKey]]]:
    """Each table's enabled indexes and foreign keys, by tabid."""
    tables = {table.id: Reference(table.owner, table.name) for table in catalog}
    names = {(tabid, number): name.rstrip() for tabid, number, name in connection.query(_COLUMNS)}
    disabled = set(about_tables(connection, DISABLED))
    indexes: dict[int, list[Index]] = defaultdict(list)
    columns = {}
    for tabid, name, is_unique, parts in read_indexes(connection):
        key = tuple(names.get((tabid, abs(part)), "") for part in parts)
        if not (key and all(key)) or ("I", tabid, name) in disabled:
            log.warning("The index %r is disabled or not on plain columns, and is left out.", name)
            continue
        columns[tabid, name] = key
        descending = tuple(names[tabid, -part] for part in parts if part < 0)
        # The server's own names begin with a blank.
        own_name = "" if name.startswith(" ") else name.rstrip()
        indexes[tabid].append(
            Index(own_name, key, "unique index" if is_unique else "index", descending)
        )
    foreign_keys: dict[int, list[ForeignKey]] = defaultdict(list)
    for tabid, name, index, parent, parent_index, rule in connection.query(_FOREIGN_KEYS):
        key, parent_key = columns.get((tabid, index), ()), columns.get((parent, parent_index), ())
        if key and parent_key and parent in tables and ("C", tabid, name) not in disabled:
            foreign_keys[tabid].append(
                ForeignKey(name.rstrip(), key, tables[parent], parent_key, cascades=rule == "C")
            )
        else:
            log.warning("The foreign key %r or its index is disabled, and it is left out.", name)
    return indexes, foreign_keys


def read_counters(connection: Connection) -> dict[tuple[int, Kind], int]:
    """The next value by tabid and kind of serial. Empty if the server will not tell."""
    try:
        rows = [row for query in _COUNTERS for row in connection.query(query)]
    except TransientError:
        raise
    except InformixError as error:
        log.warning("Cannot read the SERIAL counters (%s). They must come from loaded rows.", error)
        return {}
    counters: dict[tuple[int, Kind], int] = {}
    for tabid, *values in rows:
        for kind, value in zip((Kind.SERIAL, Kind.SERIAL8, Kind.BIGSERIAL), values, strict=True):
            counters[tabid, kind] = max(value or 0, counters.get((tabid, kind), 0))
    return counters
