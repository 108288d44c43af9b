"""The rows to compare with: a server's or an export's, as untransformed images."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal, TypeVar

from oni_producer.informix.database import SourceDatabase
from oni_producer.load.live_rows import LiveRows
from oni_producer.load.rows import NotNowError
from oni_producer.sources.dbexport.export import Export
from oni_producer.sources.dbexport.tables import has_server
from oni_shared.config import Config
from oni_shared.core.image import Image
from oni_shared.errors import ConfigError
from oni_shared.schema import Table

_CHUNK_ROWS = 5000
_RETRY_SECONDS = 0.2
_Result = TypeVar("_Result")


def patiently(seconds: float, read: Callable[[], _Result]) -> _Result:
    deadline = time.monotonic() + seconds
    while True:
        try:
            return read()
        except NotNowError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(_RETRY_SECONDS)


class ServerRows(LiveRows):
    """A read raises NotNowError for a row that stays locked, or a server that stays away."""

    is_export: Literal[False] = False

    def __init__(self, config: Config, patience: float) -> None:
        super().__init__(SourceDatabase(config))
        self._patience = patience
        self.tables: Sequence[Table] = tuple(self.database.selected.values())
        self.identity = self.database.identity

    def scan(self, table: Table) -> Iterator[Image]:
        if not table.key:
            yield from super().scan(table)
            return
        # A lock then costs one chunk, and not the whole table.
        token: str | None = ""
        while token is not None:
            read = partial(self.chunk, table, token, _CHUNK_ROWS)
            rows, token = patiently(self._patience, read)
            yield from rows

    def now(self) -> int:
        """An LSN at or past every commit that the rows read so far can show."""
        return patiently(self._patience, super().now)


class ExportRows(Export):
    is_export: Literal[True] = True


Source = ServerRows | ExportRows


def identity_of(source: Source, table: Table) -> str:
    """Tells another database, or another export, from this one."""
    return str(source.fingerprint(table.full_name)) if source.is_export else source.identity


def open_source(config: Config, prefers_export: bool, patience: float) -> Source:
    if has_server(config.source) and not prefers_export:
        return ServerRows(config, patience)
    if config.source.dbexport is None:
        needed = "source.dbexport" if prefers_export else "source.server, or source.dbexport"
        raise ConfigError(f"There are no source rows to compare with. Set {needed}.")
    return ExportRows(config.source)
