"""Reads an export's schema, and applies `source.tables` to it."""

import re
from pathlib import Path

from oni_producer.model.catalog import CatalogColumn, CatalogTable
from oni_producer.model.selection import select_tables
from oni_producer.sources.dbexport.code_set import CodeSet
from oni_producer.sources.dbexport.folder import opened
from oni_shared.config.source import SourceConfig
from oni_shared.errors import ConfigError
from oni_shared.schema import Table
from oni_shared.sql.ddl import Schema, read_ddl
from oni_shared.sql.ddl_model import TableDefinition
from oni_shared.text_files import decoded

_DATABASE = re.compile(r"\{\s*DATABASE\s+([^\s}]+)")


def read_schema(path: Path, code_set: CodeSet) -> tuple[str, Schema]:
    """The database's name, and its tables."""
    with opened(path) as file:
        content = file.read()
    code_set.check(path, [content])
    text = decoded(content, path, code_set.codec, code_set.remedy, ConfigError)
    named = _DATABASE.search(text)
    return named[1] if named else path.stem, read_ddl(text, str(path))


def has_server(config: SourceConfig) -> bool:
    """With a user alone, INFORMIXSERVER names it."""
    return bool(config.server or config.host or config.user or "@" in config.database)


def catalog_of(schema: Schema) -> list[CatalogTable]:
    """Each table's id is its place among the definitions."""
    return [
        CatalogTable(
            id=id_,
            owner=definition.owner,
            name=definition.name,
            columns=tuple(
                CatalogColumn(name=column.name, type=column.type_text, nullable=column.nullable)
                for column in definition.columns
            ),
            key=definition.primary_key,
            unique=definition.unique,
        )
        for id_, definition in enumerate(schema.definitions)
        if definition.columns
    ]


def selected(schema: Schema, config: SourceConfig) -> list[tuple[Table, TableDefinition]]:
    in_files = not has_server(config)
    chosen = select_tables(catalog_of(schema), config.tables, live=True, in_files=in_files)
    return [(table, schema.definitions[id_]) for id_, table in chosen.items()]
