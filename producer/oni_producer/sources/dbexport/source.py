"""Loads an export and, if there is a server, goes on with its changes from `start_lsn`."""

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property

from oni_producer.load.source import LoadingSource
from oni_producer.model.events import Batch, Progress
from oni_producer.model.position import CatalogNotes, Load, Position
from oni_producer.model.roles import Source, SourceOver
from oni_producer.sources.dbexport.export import Export
from oni_producer.sources.dbexport.tables import has_server
from oni_shared.config import Config
from oni_shared.config.source import SourceConfig
from oni_shared.errors import ConfigError
from oni_shared.record import EVERY_GROUP
from oni_shared.schema import Table

log = logging.getLogger(__name__)

_ROWS_BETWEEN_PAUSES = 1000


def check_settings(config: Config, has_kafka: bool) -> None:
    if not has_kafka:
        raise ConfigError("source.dbexport loads through Kafka. Add kafka to target.mode.")
    if config.source.replay is not None:
        raise ConfigError("source.dbexport and source.replay are both set. Remove one.")
    if has_server(config.source) and not config.source.start_lsn:
        raise ConfigError(
            "source.dbexport and a server are set, but source.start_lsn is not, so the changes "
            "since the export would be lost. Set it to the log position noted at the export, or "
            "remove the server and user to load the export alone."
        )


class _NoServer(Source):
    """A stream with no changes."""

    def __init__(self, export: Export) -> None:
        log.info("No server is named, so the export is loaded alone.")
        self.database = export.database
        self.identity = f"dbexport:{export.database.lower()}"
        self.encoding = export.encoding
        self._export = export

    @property
    def tables(self) -> Sequence[Table]:
        return self._export.tables

    def first_position(self, start_lsn: int) -> Position:
        return Position(0, 0)

    def read(self, position: Position) -> Generator[Batch, None, None]:
        yield from ()


class ExportSource(SourceOver):
    """Once a `server` streams, the folder is not read again, and may go."""

    def __init__(self, config: SourceConfig, server: Source | None = None) -> None:
        self._config = config
        self._server = server
        super().__init__(server or _NoServer(self._export))

    def first_position(self, start_lsn: int) -> Position:
        """The tables join the load when their files have been checked."""
        self._compare_with_server()
        position = self.inner.first_position(start_lsn)
        return replace(position, load=Load(EVERY_GROUP, (), from_export=True))

    def read(self, position: Position) -> Generator[Batch, None, None]:
        if (load := position.load) and load.from_export:
            new = self._not_begun(load, position.notes)
            for _ in self._checking(new):
                yield [Progress(position)]
            files = {table.full_name: self._export.fingerprint(table.full_name) for table in new}
            load = replace(
                load, tables=(*load.tables, *files), files=load.files | files | self._objects
            )
            position = replace(position, load=load)
            only = self._config.model_copy(update={"snapshot": "only"})
            loading = LoadingSource(self.inner, only, None, self._export)
            with closing(self._export), closing(loading.read(position)) as batches:
                for batch in batches:
                    yield batch
            # Without a stream, a load ends with its progress.
            assert isinstance(batch[-1], Progress)
            position = batch[-1].position
            log.info("The export in %s is loaded.", self._config.dbexport)
            position = replace(position, load=None)
        if self._config.snapshot != "only":
            yield from self.inner.read(position)

    def check(self, position: Position | None) -> None:
        """Whatever would stop a load from this position. None stands for a first start."""
        load = position.load if position else Load(EVERY_GROUP, (), from_export=True)
        if load and load.from_export:
            for _ in self._checking(self._not_begun(load, position.notes if position else None)):
                pass

    @cached_property
    def _export(self) -> Export:
        return Export(self._config, self._server.encoding if self._server else None)

    def _not_begun(self, load: Load, notes: CatalogNotes | None) -> list[Table]:
        """The others must be as they were: rows of two exports never stood side by side."""
        self._compare_with_server()
        for name in (table.full_name for table in self.tables):
            if notes is not None and name not in notes.tables:
                raise ConfigError(
                    f"Table {name} was selected after the load began, so its changes may not have "
                    "been logged. Put source.tables back as it was until the export is loaded."
                )
            if name in load.files and load.files[name] != self._export.fingerprint(name):
                raise self._export.changed(name)
        if any(load.files.get(key, known) != known for key, known in self._objects.items()):
            raise self._export.changed()
        return [table for table in self.tables if table.full_name not in load.files]

    @cached_property
    def _objects(self) -> dict[str, int]:
        """Under a key that is no table's name."""
        return {"objects": self._export.objects_fingerprint()}

    def _checking(self, tables: list[Table]) -> Iterator[None]:
        """A wrong setting may show only at a late row, when the earlier ones were misread."""
        if not tables:
            return
        log.info("Checking every row of %d table(s) in %s.", len(tables), self._config.dbexport)
        rows = 0
        for table in tables:
            for _ in self._export.scan(table):
                rows += 1
                if rows % _ROWS_BETWEEN_PAUSES == 0:
                    yield
        log.info("All %d rows can be read.", rows)

    def _compare_with_server(self) -> None:
        exported = {table.full_name: table for table in self._export.tables}
        served = {table.full_name: table for table in self.tables}
        for name in sorted(exported.keys() | served.keys()):
            if name not in served or name not in exported:
                fault = f"is only {'on the server' if name in served else 'in the export'}"
            elif differing := _columns(exported[name]) ^ _columns(served[name]):
                column = min(differing)[0]
                there, here = (t[name].types.get(column, "absent") for t in (served, exported))
                fault = f"has changed: {column} is {here} in the export, and {there} on the server"
            else:
                continue
            raise ConfigError(
                f"Table {name} {fault}. Make a new export for source.dbexport, or add "
                f'"!{name}" to source.tables.'
            )


def _columns(table: Table) -> set[tuple[str, str]]:
    return {(column.name, str(column.type)) for column in table.columns}
