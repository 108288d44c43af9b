"""The tables that `oni ddl` prints, from DDL files, a capture folder or a live server."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from math import ceil
from pathlib import Path
from typing import NamedTuple

from oni_producer.informix.catalog import read_catalog
from oni_producer.informix.locks import connect_reader
from oni_producer.model.selection import select_tables
from oni_producer.sources import capture_catalog
from oni_producer.sources.dbexport.export import Export
from oni_producer.sources.dbexport.tables import selected
from oni_shared.config.source import SourceConfig
from oni_shared.informix.login import Login
from oni_shared.schema import Table
from oni_shared.sql.ddl import Schema
from oni_shared.sql.ddl_model import ForeignKey, Index, TableDefinition
from oni_shared.types import LARGE_OBJECTS, SERIALS
from oni_tools.ddl_catalog import read_counters, read_keys

log = logging.getLogger(__name__)


class Counter(NamedTuple):
    start: int
    is_current: bool
    """The source would give this value next. Otherwise loaded rows may lie above it."""


@dataclass
class SourceTable:
    table: Table
    indexes: Sequence[Index] = ()
    foreign_keys: Sequence[ForeignKey] = ()
    counters: dict[str, Counter] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """On the columns that are left out."""


def from_files(schema: Schema, source: SourceConfig) -> list[SourceTable]:
    for note in schema.notes:
        log.warning("%s", note)
    if schema.passed_over:
        counts = ", ".join(f"{kind} ({count})" for kind, count in schema.passed_over.most_common())
        log.info("Passed over: %s.", counts)
    definitions = [definition for definition in schema.definitions if definition.columns]
    if not source.tables:
        return [_described(_carried(each), each, _left_out(each)) for each in definitions]
    return [_described(*each, []) for each in selected(schema, source, as_streamed=True)]


def from_export(source: SourceConfig) -> list[SourceTable]:
    export = Export(source)
    return [_described(table, export.definition(table), []) for table in export.tables]


def from_capture(folder: Path, source: SourceConfig) -> list[SourceTable]:
    catalog = capture_catalog.read_catalog(folder / "catalog.json").tables
    return [
        SourceTable(
            table,
            [Index("", key, "unique index") for key in table.keys if key != table.configured_key],
            counters=dict.fromkeys(_serials(table), Counter(1, is_current=False)),
        )
        for table in select_tables(catalog, source.tables).values()
    ]


def from_server(source: SourceConfig, post_load: bool) -> list[SourceTable]:
    login = Login.of_source(source)
    with closing(
        connect_reader(login, source.read_timeout, ceil(source.read_timeout))
    ) as connection:
        catalog = read_catalog(connection)
        chosen = select_tables(catalog, source.tables, live=True)
        if not post_load:
            return [SourceTable(table) for table in chosen.values()]
        indexes, foreign_keys = read_keys(connection, catalog)
        counters = read_counters(connection)
    return [
        SourceTable(
            table,
            indexes[tabid],
            foreign_keys[tabid],
            {
                name: _counter(counters.get((tabid, table.types[name].kind)))
                for name in _serials(table)
            },
        )
        for tabid, table in chosen.items()
    ]


def _counter(following: int | None) -> Counter:
    return Counter(following or 1, is_current=bool(following))


def _serials(table: Table) -> Iterable[str]:
    return (name for name, type_ in table.types.items() if type_.kind in SERIALS)


def _described(table: Table, definition: TableDefinition, notes: list[str]) -> SourceTable:
    starts = {column.name: max(column.serial_start or 1, 1) for column in definition.columns}
    counters = {name: Counter(starts[name], is_current=False) for name in _serials(table)}
    return SourceTable(table, definition.indexes, definition.foreign_keys, counters, notes)


def _carried(definition: TableDefinition) -> Table:
    """A large object is read by key, and absent once its row has gone, so it must allow NULL."""
    table = definition.table
    columns = (
        replace(c, nullable=c.nullable or c.type.kind in LARGE_OBJECTS) for c in table.columns
    )
    return replace(table, columns=tuple(columns))


def _left_out(definition: TableDefinition) -> list[str]:
    return [
        f"{definition.reference}.{column.name} is left out: oni cannot carry {column.type_text}."
        for column in definition.columns
        if column.type is None
    ]
