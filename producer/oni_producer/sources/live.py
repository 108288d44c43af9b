"""The committed transactions of a live server, across lost connections and sessions."""

import logging
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from oni_producer.cdc.assembly import Assembler, ErrorRecordError
from oni_producer.cdc.buffer import BufferPool
from oni_producer.cdc.changes import ChangeDecoder
from oni_producer.informix.cautions import buffered_log
from oni_producer.informix.database import SourceDatabase
from oni_producer.informix.log import RELOAD
from oni_producer.informix.session import Pace, ReadFailedError, StalledError
from oni_producer.model.control import Control
from oni_producer.model.events import Batch, Flush, Progress, Transaction
from oni_producer.model.position import CatalogNotes, Position
from oni_producer.model.roles import Salvage, Source
from oni_producer.model.shapes import AlteredError
from oni_producer.schema_changes.archive import SchemaArchive
from oni_producer.schema_changes.suspensions import Suspensions
from oni_producer.schema_changes.tracker import SchemaTracker
from oni_producer.sources.capture_catalog import CaptureCatalog
from oni_producer.sources.live_reader import SessionReader
from oni_producer.sources.live_setbacks import Setbacks, is_unreadable
from oni_producer.sources.recorder import Recorder
from oni_producer.watching.supervisor import Supervisor
from oni_shared.core.framing import TIMEOUT_PREFIX, StreamError
from oni_shared.errors import DataError, TableError
from oni_shared.informix.errors import TransientError
from oni_shared.log import Throttle
from oni_shared.schema import Table

log = logging.getLogger(__name__)

# The publisher looks at its clock only when it gets an event.
_TICK_SECONDS = 0.02
_QUIET_SECONDS = 0.1
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.2, 5.0


class InformixSource(Source):
    def __init__(
        self,
        database: SourceDatabase,
        record_to: Path | None = None,
        supervisor: Supervisor | None = None,
        salvage: Salvage = Salvage.NOTHING,
        is_loadable: bool = False,
        control: Control | None = None,
    ) -> None:
        """`is_loadable`: a load that a `ddl` record or a `snapshot_` file asks for is served."""
        self._supervisor = supervisor or Supervisor()
        self._salvage = salvage
        self._is_loadable = is_loadable
        self._database = database
        self._control = control or Control(database.config.source.control_dir)
        self._suspensions = Suspensions(database, is_loadable and salvage is Salvage.NOTHING)
        self._assembler: Assembler | None = None
        """Of the session that is open."""
        self._warning = Throttle()
        self.database = database.name
        self.identity = database.identity
        self.encoding = database.encoding
        self._archive = SchemaArchive(database.config.source.schema_archive_dir, database.name)
        self._archive.compare(database.catalog)
        if database.modes.is_buffered:
            log.warning("%s", buffered_log(database))
        self._recorder = None
        if record_to is not None:
            catalog = CaptureCatalog(
                database=database.name, locale=database.locale, tables=tuple(database.catalog)
            )
            self._recorder = Recorder(record_to, catalog)

    @property
    def tables(self) -> Sequence[Table]:
        return self._database.tables

    def first_position(self, start_lsn: int) -> Position:
        return self._database.first_position(start_lsn)

    def unfinished(self) -> dict[int, Callable[[], Batch]]:
        return self._assembler.unfinished() if self._assembler else {}

    def suspend(self, error: TableError) -> bool:
        notes = self._position.notes
        return notes is not None and error.table in notes.tables and self._suspensions.add(error)

    def close(self) -> None:
        if self._recorder is not None:
            self._recorder.close()

    def read(self, position: Position) -> Generator[Batch, None, None]:
        """Never ends, and yields several times a second even while the server is away."""
        self._position = position
        self._tracker = SchemaTracker(
            self._database, self._archive, self._control, self._suspensions, self._is_loadable
        )
        self._retry_seconds = _FIRST_RETRY_SECONDS
        self._setbacks = Setbacks(self._supervisor.stats)
        while True:
            try:
                yield from self._settle()
                if (yield from self._session()):
                    continue
            except AlteredError:
                self._tracker.is_stale = True
                continue
            except TransientError as error:
                if self._warning.lets_pass():
                    log.warning("%s. Capture will resume when the server answers.", error)
                self._supervisor.source_lost()
            retry_at = time.monotonic() + self._retry_seconds
            self._retry_seconds = min(self._retry_seconds * 2, _LAST_RETRY_SECONDS)
            while time.monotonic() < retry_at:
                yield [Progress(self._position), Flush()]
                time.sleep(_QUIET_SECONDS)

    def _settle(self) -> Iterator[Batch]:
        # No schema change may come before the rest of a transaction that is partly published.
        if not self._position.is_in_transaction:
            try:
                yield from self._tracker.settle(self._position)
            finally:
                self._position = self._tracker.position
        if self._recorder is not None and self._recorder.tables != tuple(self._database.catalog):
            log.warning("--record ends here: a recording holds each table in one shape only.")
            self._recorder.close()
            self._recorder = None

    def _session(self) -> Generator[Batch, None, bool]:
        """Returns when a new session is worth a try: True if this one did not fail."""
        database, source = self._database, self._database.config.source
        database.sessions += 1
        stats, setbacks = self._supervisor.stats, self._setbacks
        with closing(SessionReader(database, self._position, stats, setbacks)) as reader:
            while not reader.has_started(_QUIET_SECONDS):
                yield [Progress(self._position), Flush()]
            if self._recorder is not None:
                self._recorder.start_session(self._position.commit_lsn)
            decoder = ChangeDecoder(
                reader.catalog, database.selected, database.encoding, source.text_errors
            )
            pool = BufferPool(source.spill_after_bytes, source.spill_dir)
            self._assembler = assembler = Assembler(
                decoder, pool, self._position, self._salvage, reader.expected, live=True
            )
            assembler.on_discard = self._supervisor.discarded
            self._supervisor.source_started()
            try:
                yield from self._follow(reader, assembler)
                return True
            except StalledError:
                setbacks.stalled(assembler.position)
                raise
            except (ErrorRecordError, ReadFailedError) as error:
                read_lsn = max(assembler.highest_lsn, reader.start_lsn)
                if setbacks.moves_start(error.code, read_lsn, assembler.position):
                    return True
                if is_unreadable(error.code) and self._suspends_young_tables(read_lsn):
                    return True
                is_record = isinstance(error, ErrorRecordError)
                cause = (
                    reader.describe_error(error.code) if is_record else f"a failed read ({error})"
                )
                setbacks.failed(error.code, cause, assembler.position)
                self._supervisor.source_lost()
                return False
            except StreamError as error:
                raise DataError(
                    f"The CDC stream of {database.name}, after LSN "
                    f"{assembler.position.commit_lsn:#x}: {error}. If the position came from -l or "
                    f"source.start_lsn, give an earlier one with -l. {RELOAD}."
                ) from None
            finally:
                self._position, self._assembler = assembler.position, None
                assembler.close()

    def _follow(self, reader: SessionReader, assembler: Assembler) -> Iterator[Batch]:
        previous, busy_until = b"", 0.0
        while not (self._changes_pace() or self._is_wanted(reader, assembler)):
            if (notes := reader.notes) is not assembler.position.notes:
                assembler.position = replace(assembler.position, notes=notes)
            reader.position, reader.pulse.news = assembler.position, assembler.news
            self._setbacks.reached(assembler.position)
            data = reader.read(_TICK_SECONDS)
            # Polling a quiet server repeats its TIMEOUT, which would only swell a recording.
            is_repeated = data == previous and previous.startswith(TIMEOUT_PREFIX)
            if data:
                self._retry_seconds = _FIRST_RETRY_SECONDS
                self._warning.reset()
            if data and not is_repeated:
                whole, before = not assembler.framer.remainder, assembler.position
                if self._recorder is not None:
                    self._recorder.write(data)
                for batch in assembler.feed(data):
                    yield batch
                    if isinstance(batch[0], Transaction):
                        busy_until = time.monotonic() + _QUIET_SECONDS
                previous = data if whole and not assembler.framer.remainder else b""
                if before.is_in_transaction and not assembler.position.is_in_transaction:
                    self._tracker.is_stale = True
            # Under steady load the server runs dry between any two transactions. To flush then
            # would cost a Kafka transaction for each.
            if time.monotonic() >= busy_until:
                yield [assembler.progress(), Flush()]
            elif data is None or is_repeated:
                yield [assembler.progress()]

    def _suspends_young_tables(self, read_lsn: int) -> bool:
        """One may have the partition of a table that was dropped after this LSN."""
        notes = self._position.notes or CatalogNotes({})
        cause = "the log from before it was taken cannot be read with it"
        young = (name for name in notes.tables if notes.altered_at.get(name, 0) > read_lsn)
        errors = (
            TableError(name, f"Table {name} waits for capture to catch up: {cause}.")
            for name in young
        )
        return any(list(map(self.suspend, errors)))

    def _is_wanted(self, reader: SessionReader, assembler: Assembler) -> bool:
        """Whether the tracker has work, for which the session must end."""
        tracker, position = self._tracker, assembler.position
        if reader.ends_at is not None and position.commit_lsn >= reader.ends_at:
            tracker.is_stale = tracker.is_drained = True
        return not position.is_in_transaction and (tracker.is_stale or tracker.is_due(position))

    def _changes_pace(self) -> bool:
        """The server takes the time-out only when a session is opened."""
        threading, database = self._supervisor.threading, self._database
        if threading is None or Pace.of(threading) == database.pace:
            return False
        database.pace = Pace.of(threading)
        log.info("Opening a new CDC session, for the new threading.cdc_timeout.")
        return True
