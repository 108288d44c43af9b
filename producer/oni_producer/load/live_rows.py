"""The rows of a live server, for a load."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from threading import Event, Timer

from oni_producer.informix.api import CdcError
from oni_producer.informix.database import SourceDatabase
from oni_producer.informix.images import select_images
from oni_producer.informix.log import LogicalLog
from oni_producer.informix.probe import Probe, Start
from oni_producer.informix.query_text import table_name
from oni_producer.load.rows import BusyError, NotNowError
from oni_producer.load.table_reader import TableReader
from oni_producer.model.gathering import gathered
from oni_producer.model.position import Position
from oni_shared.changes import Change, Changes
from oni_shared.core.image import Image, image_of
from oni_shared.errors import TableError
from oni_shared.informix.connection import Connection
from oni_shared.informix.errors import InformixError, LockedError
from oni_shared.record import Op
from oni_shared.schema import Table
from oni_shared.spill import Spill

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1.0


class LiveRows(TableReader):
    def __init__(self, database: SourceDatabase) -> None:
        super().__init__(database)
        self._config = database.config.source

    def whole(self, table: Table) -> tuple[int, Iterator[Image]]:
        """The rows are all read first, so that the source does not wait for Kafka."""
        with self.translating(table):
            try:
                cut, held = self._copy(table)
            except CdcError as error:
                # The watch tells what has become of the table.
                raise NotNowError(str(error).rstrip(".")) from None
        return cut, (image_of(change.after or {}) for change in held)

    def estimate(self, table: Table) -> int | None:
        """As of the last UPDATE STATISTICS."""
        query = "SELECT nrows FROM informix.systables WHERE tabname = ? AND owner = ?"
        with self.translating():
            found = self.connection.query(query, [table.name, table.owner])
        return int(found[0][0] or 0) if found else None

    def now(self) -> int:
        with self.translating():
            return self.database.now()

    def wear(self, position: Position) -> float:
        """Of the place being read. An open transaction that holds the restart is not our doing."""
        with self.translating():
            logs = LogicalLog.read(self.connection)
        return logs.wear(max(position.restart_lsn, position.commit_lsn))

    def _copy(self, table: Table) -> tuple[int, Changes]:
        with suppress(BusyError, LockedError):
            return self._undisturbed(table)
        if seconds := self._config.snapshot_lock_seconds:
            with suppress(LockedError):
                return self._under_lock(table, seconds)
        raise BusyError

    def _undisturbed(self, table: Table) -> tuple[int, Changes]:
        with self.database.probing(table) as probe, closing(self.database.connect()) as connection:
            start = probe.start()
            with closing(select_images(connection, table)) as rows:
                held = self._held(table, _while_unchanged(rows, probe, start))
            if probe.has_changed(start):
                raise BusyError
        return start.commit_lsn, held

    def _under_lock(self, table: Table, seconds: float) -> tuple[int, Changes]:
        log.warning(
            "%s has no key and keeps changing, so it is locked in share mode while it is read. "
            "Its writers wait, for at most %g seconds (source.snapshot_lock_seconds).",
            *(table.full_name, seconds),
        )
        with self.database.probing() as probe:
            with self._locked(table, seconds) as connection:
                # Under the lock nothing commits to the table, so any LSN of that time is exact.
                flash = probe.flash()
                held = self._held(table, select_images(connection, table))
            return probe.find(flash).commit_lsn, held

    def _held(self, table: Table, rows: Iterable[Image]) -> Changes:
        reads = (Change(Op.READ, table, 0, None, row) for row in rows)
        return gathered(reads, Spill(self._config.spill_dir))

    @contextmanager
    def _locked(self, table: Table, seconds: float) -> Iterator[Connection]:
        """The COMMIT proves that the session, and so its lock, has lasted to the end."""
        is_late = Event()
        with closing(self.database.connect(autocommit=False)) as connection:

            def release() -> None:
                is_late.set()
                connection.close()

            connection.execute(f"LOCK TABLE {table_name(table)} IN SHARE MODE")
            timer = Timer(seconds, release)
            timer.start()
            try:
                yield connection
                connection.commit()
            except InformixError:
                if not is_late.is_set():
                    raise
                raise TableError(
                    table.full_name,
                    f"{table.full_name} has no key, and could not be read in the {seconds:g} "
                    "seconds for which it may be locked. The lock is released. Raise "
                    "source.snapshot_lock_seconds, or name unique columns with `key` in the "
                    "table's entry of source.tables, which needs no lock.",
                ) from None
            finally:
                timer.cancel()


def _while_unchanged(rows: Iterable[Image], probe: Probe, start: Start) -> Iterator[Image]:
    """A copy that is spoilt would keep the stream waiting for nothing."""
    next_look = time.monotonic() + _LOOK_SECONDS
    for row in rows:
        yield row
        if time.monotonic() >= next_look:
            if probe.has_shown_change(start):
                raise BusyError
            next_look = time.monotonic() + _LOOK_SECONDS
