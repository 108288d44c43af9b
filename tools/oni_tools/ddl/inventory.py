"""All that a source defines, from DDL files, an export, a capture folder or a live server."""

import logging
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Literal

from oni_producer.informix.catalog import read_catalog
from oni_producer.informix.locks import connect_reader
from oni_producer.model.catalog import CatalogTable
from oni_producer.sources import capture_catalog
from oni_producer.sources.dbexport.code_set import CodeSet
from oni_producer.sources.dbexport.folder import ExportFolder
from oni_producer.sources.dbexport.tables import catalog_of, has_server, read_schema
from oni_shared.config.source import SourceConfig
from oni_shared.informix.login import Login
from oni_shared.locales import codec_for
from oni_shared.sql.ddl import Schema, read_ddl_files
from oni_shared.sql.ddl_model import Index, Reference, TableDefinition
from oni_tools.ddl.catalog import columns_of, read_definitions
from oni_tools.ddl.catalog_objects import read_objects
from oni_tools.ddl.partitions import Partition, read_partitions

log = logging.getLogger(__name__)


@dataclass
class Inventory:
    origin: Literal["files", "export", "capture", "server"]
    name: str
    schema: Schema
    catalog: Sequence[CatalogTable]
    encoding: str
    """The database's, whose bytes its functions count."""
    partitions: dict[Reference, Partition] = field(default_factory=dict)
    in_files: bool = False
    """No server is asked for its rows."""


def from_files(paths: Sequence[Path], encoding: str, ansi: bool, source: SourceConfig) -> Inventory:
    schema = read_ddl_files(paths, encoding, ansi)
    sizes = {t.reference: Partition(t.unload.rows) for t in schema.definitions if t.unload}
    name = paths[0].name + f" and {len(paths) - 1} more file(s)" * (len(paths) > 1)
    return Inventory("files", name, schema, catalog_of(schema), source.encoding or encoding, sizes)


def from_source(source: SourceConfig, is_whole: bool) -> Inventory:
    """Unless `is_whole`, only the tables matter, and an export shows them as well as its server."""
    if source.dbexport is not None and not (is_whole and has_server(source)):
        return _from_export(ExportFolder(source.dbexport), source)
    if source.replay is not None:
        if is_whole:
            log.warning("A capture folder lists tables and their unique keys, and nothing else.")
        return _from_capture(source.replay)
    return _from_server(source, is_whole)


def _from_export(folder: ExportFolder, source: SourceConfig) -> Inventory:
    code_set = CodeSet(source)
    name, schema = read_schema(folder.schema_file(), code_set)
    sizes = {}
    for table in schema.definitions:
        if table.unload:
            sizes[table.reference] = Partition(table.unload.rows)
            with suppress(OSError, ValueError):
                size = folder.file(table.unload.file).stat().st_size
                sizes[table.reference] = Partition(table.unload.rows, size)
    catalog = catalog_of(schema)
    return Inventory("export", name, schema, catalog, code_set.codec, sizes, not has_server(source))


def _from_capture(folder: Path) -> Inventory:
    listing, schema = capture_catalog.read_catalog(folder / "catalog.json"), Schema()
    for table in listing.tables:
        indexes = [Index("", key, "unique index") for key in (table.key, *table.unique) if key]
        schema.definitions.append(
            TableDefinition(table.owner, table.name, columns_of(table), indexes)
        )
    return Inventory("capture", listing.database, schema, listing.tables, codec_for(listing.locale))


def _from_server(source: SourceConfig, is_whole: bool) -> Inventory:
    login, seconds = Login.of_source(source), source.read_timeout
    with closing(connect_reader(login, seconds, ceil(seconds))) as connection:
        catalog, schema = read_catalog(connection), Schema(ansi=connection.modes.is_ansi)
        inventory = Inventory("server", login.database, schema, catalog, connection.encoding)
        if is_whole:
            read_definitions(connection, catalog, schema)
            inventory.partitions = read_partitions(connection)
            read_objects(connection, schema, inventory.partitions)
        else:
            schema.definitions = [TableDefinition(t.owner, t.name, columns_of(t)) for t in catalog]
    return inventory
