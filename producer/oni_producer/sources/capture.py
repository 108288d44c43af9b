"""Replays a capture folder: the bytes that a server's reads returned, and their catalog."""

import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from oni_producer.cdc.assembly import Assembler
from oni_producer.cdc.buffer import BufferPool
from oni_producer.cdc.changes import ChangeDecoder
from oni_producer.model.events import Batch, Flush
from oni_producer.model.position import Position
from oni_producer.model.roles import Salvage, Source
from oni_producer.model.selection import select_tables
from oni_producer.sources.capture_catalog import read_catalog
from oni_producer.watching.supervisor import Supervisor
from oni_shared.config.source import SourceConfig
from oni_shared.core.framing import StreamError
from oni_shared.errors import ConfigError, DataError, file_errors
from oni_shared.locales import codec_for
from oni_shared.schema import Table

log = logging.getLogger(__name__)

_READ_BYTES = 2**18


class CaptureSource(Source):
    def __init__(
        self,
        folder: Path,
        config: SourceConfig,
        supervisor: Supervisor | None = None,
        salvage: Salvage = Salvage.NOTHING,
    ) -> None:
        self._supervisor = supervisor or Supervisor()
        self._salvage = salvage
        self._assembler: Assembler | None = None
        self._config = config
        self._stream_path = folder / "stream.cdc"
        with _reading(folder / "catalog.json"):
            self._catalog = read_catalog(folder / "catalog.json")
        with _reading(self._stream_path):
            self._stream_path.open("rb").close()
        self.database = self._catalog.database
        if config.database and config.database.lower() != self.database.lower():
            raise ConfigError(
                f"source.database is {config.database!r}, but {folder} was recorded from "
                f"{self.database!r}. Correct source.database or source.replay."
            )
        # The folder is no part of it, so that a capture can be moved.
        self.identity = f"capture:{self.database}"
        self.encoding = config.encoding or codec_for(self._catalog.locale)
        self._selected = select_tables(self._catalog.tables, config.tables)

    @property
    def tables(self) -> Sequence[Table]:
        return tuple(self._selected.values())

    def first_position(self, start_lsn: int) -> Position:
        """Every transaction that commits at or after `start_lsn` is delivered whole."""
        return Position(restart_lsn=0, commit_lsn=max(start_lsn - 1, 0))

    def read(self, position: Position) -> Generator[Batch, None, None]:
        """Always reads from the first byte, because the TABSCHEMA records are there."""
        decoder = ChangeDecoder(
            self._catalog.tables, self._selected, self.encoding, self._config.text_errors
        )
        pool = BufferPool(self._config.spill_after_bytes, self._config.spill_dir)
        assembler = Assembler(decoder, pool, position, live=False, salvage=self._salvage)
        assembler.on_discard = self._supervisor.discarded
        self.close()
        self._assembler = assembler
        self._supervisor.source_started()
        yield from self._batches(assembler)
        self._check_end(assembler, position)
        yield [assembler.progress(), Flush()]

    def unfinished(self) -> dict[int, Callable[[], Batch]]:
        return self._assembler.unfinished() if self._assembler else {}

    def close(self) -> None:
        if self._assembler:
            self._assembler.close()

    def _batches(self, assembler: Assembler) -> Iterator[Batch]:
        try:
            with _reading(self._stream_path), self._stream_path.open("rb") as stream:
                while data := stream.read(_READ_BYTES):
                    yield from assembler.feed(data)
            if assembler.framer.remainder:
                raise StreamError("the file is cut in the middle of a record")
        except StreamError as error:
            raise DataError(
                f"{self._stream_path}, byte {assembler.framer.offset}: {error}. Replace the folder "
                "with a whole capture and run again: the replay resumes from its checkpoint."
            ) from None

    def _check_end(self, assembler: Assembler, start: Position) -> None:
        wanted = max(start.restart_lsn, start.commit_lsn)
        if assembler.highest_lsn < wanted:
            raise DataError(
                f"{self._stream_path} ends at LSN {assembler.highest_lsn:#x}, behind the "
                f"checkpoint or start position at {wanted:#x}. Replay the capture that reaches "
                "that far, or publish this one to a new topic."
            )
        if assembler.open_transactions:
            log.info(
                "%s ends with %d open transaction(s), whose changes are not published.",
                self._stream_path,
                assembler.open_transactions,
            )


def _reading(path: Path) -> AbstractContextManager[None]:
    remedy = "Set source.replay to a folder that holds stream.cdc and catalog.json."
    return file_errors(f"{path} cannot be read", remedy)
