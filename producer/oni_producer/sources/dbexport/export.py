"""A dbexport folder as tables and their rows."""

import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from oni_producer.load.rows import CHUNK_BYTES, Chunk
from oni_producer.model.position import Position
from oni_producer.sources.dbexport.code_set import CodeSet
from oni_producer.sources.dbexport.folder import ExportFolder
from oni_producer.sources.dbexport.records import Records
from oni_producer.sources.dbexport.settings import notation
from oni_producer.sources.dbexport.tables import read_schema, selected
from oni_producer.sources.dbexport.unload import UnloadFile, UnloadOffset
from oni_shared.config.source import SourceConfig
from oni_shared.core.image import Image
from oni_shared.errors import ConfigError, DataError
from oni_shared.schema import Table
from oni_shared.sql.ddl_model import TableDefinition

_TOKEN_VERSION = 1


class _OpenFile(NamedTuple):
    """Kept open between chunks, since a gzipped file can only seek by reading."""

    table: str
    token: str
    records: Records
    rows: Generator[Image, None, None]


class Export:
    def __init__(self, config: SourceConfig, server_encoding: str | None = None) -> None:
        assert config.dbexport is not None
        self.folder = config.dbexport
        code_set = CodeSet(config, server_encoding)
        self.encoding = code_set.codec
        self._folder = ExportFolder(config.dbexport)
        self._most_bytes = config.max_row_bytes
        schema_file = self._folder.schema_file()
        self.database, schema = read_schema(schema_file, code_set)
        if config.database.partition("@")[0].lower() not in ("", self.database.lower()):
            raise ConfigError(
                f"source.database is {config.database!r}, but {self.folder} is an export of "
                f"{self.database!r}. Correct source.database or source.dbexport."
            )
        self._notation = notation(config, code_set, schema.delimiter)
        self._definitions = schema.definitions
        chosen = selected(schema, config)
        self.tables: Sequence[Table] = tuple(table for table, _ in chosen)
        self._files: dict[str, UnloadFile] = {}
        for table, definition in chosen:
            try:
                self._files[table.full_name] = self._file(definition)
            except ValueError as error:
                raise ConfigError(
                    f"{schema_file}, table {table.full_name}: {error}, or add "
                    f'"!{table.name}" to source.tables.'
                ) from None
        self._reading: _OpenFile | None = None

    def _file(self, table: TableDefinition) -> UnloadFile:
        if table.unload is None:
            raise ValueError("no `unload file name` stands before it. Use dbexport's own schema")
        file = UnloadFile(
            self._folder, table, self._notation, self._most_bytes, lambda: self._has_last_delimiters
        )
        if file.rows and not file.path.is_file():
            raise ValueError(f"{file.path} is missing. Copy it from the export")
        return file

    @cached_property
    def _has_last_delimiters(self) -> bool:
        for definition in self._definitions:
            # A table that is not selected may be unreadable.
            with suppress(ValueError, DataError):
                if self._file(definition).opening[0]:
                    return True
        return False

    def definition(self, table: Table) -> TableDefinition:
        return self._files[table.full_name].definition

    def scan(self, table: Table) -> Iterator[Image]:
        """Raises DataError at a bad row, and at the end if the schema's count is not met."""
        file = self._files[table.full_name]
        return file.read(table, file.records(), UnloadOffset())

    def fingerprint(self, name: str) -> int:
        """Changes with a table's file, and with any setting that would read it otherwise."""
        code_set, delimiter, date_order, money = self._notation
        settings = "\n".join((code_set.named, delimiter, date_order, *money))
        return zlib.crc32(settings.encode(), self._files[name].checksum)

    def objects_fingerprint(self) -> int:
        """Of the files that hold BLOB and CLOB values, which tables share."""
        return self._folder.objects_checksum()

    def chunk(self, table: Table, token: str, most_rows: int) -> Chunk:
        name, file = table.full_name, self._files[table.full_name]
        start = self._place(name, token)
        reading, self._reading = self._reading, None
        if reading is None or (reading.table, reading.token) != (name, token):
            records = file.records()
            reading = _OpenFile(name, token, records, file.read(table, records, start))
        records, rows, size = reading.records, [], 0
        for row in reading.rows:
            rows.append(row)
            size += len(row.text)
            if len(rows) >= most_rows or size >= CHUNK_BYTES:
                place = UnloadOffset(records.offset, records.lines_read, start.rows + len(rows))
                token = ":".join(map(str, (_TOKEN_VERSION, self.fingerprint(name), *place)))
                self._reading = reading._replace(token=token)
                return Chunk(rows, token)
        return Chunk(rows, None)

    def _place(self, name: str, token: str) -> UnloadOffset:
        if not token:
            return UnloadOffset()
        prefix = f"{_TOKEN_VERSION}:{self.fingerprint(name)}:"
        if not token.startswith(prefix):
            raise self.changed(name)
        return UnloadOffset(*map(int, token.removeprefix(prefix).split(":")))

    def changed(self, name: str | None = None) -> DataError:
        what = self._files[name].path if name else f"A BLOB or CLOB file in {self.folder}"
        return DataError(
            f"{what}, or a setting by which it is read, has changed since the "
            "load began. Put it back as it was, or load the export through a new topic."
        )

    def whole(self, table: Table) -> tuple[int, Iterator[Image]]:
        return 0, self.scan(table)

    def estimate(self, table: Table) -> int | None:
        return self._files[table.full_name].rows

    def now(self) -> int:
        """dbexport has the database to itself, so no later change is in its rows."""
        return 0

    def wear(self, position: Position) -> float:
        return 0

    def close(self) -> None:
        if self._reading is not None:
            self._reading.rows.close()
            self._reading = None
