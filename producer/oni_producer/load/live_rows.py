"""The rows of a live server, for a load."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from threading import Event, Timer

from oni_producer.informix.database import SourceDatabase
from oni_producer.informix.images import select_images
from oni_producer.informix.log import PAGE, LogicalLog
from oni_producer.informix.query_text import table_name
from oni_producer.load.rows import NotNowError
from oni_producer.load.table_reader import TableReader
from oni_producer.model.events import Change
from oni_producer.model.gathering import gathered
from oni_producer.model.position import Position
from oni_producer.model.spill import Spill
from oni_shared.core.image import Image, image_of
from oni_shared.errors import OniError
from oni_shared.informix.connection import Connection, InformixError
from oni_shared.record import Op
from oni_shared.schema import Table

log = logging.getLogger(__name__)


class LiveRows(TableReader):
    def __init__(self, database: SourceDatabase) -> None:
        super().__init__(database)
        self._config = database.config.source
        self._warned_of: set[str] = set()

    def whole(self, table: Table) -> tuple[int, Iterator[Image]]:
        """The rows are all read first, so that the lock does not wait for Kafka."""
        if table.full_name not in self._warned_of:
            self._warned_of.add(table.full_name)
            log.warning(
                "%s has no key, so it is locked in share mode while it is read. Its writers wait, "
                "for at most %g seconds (source.snapshot_lock_seconds).",
                table.full_name,
                self._config.snapshot_lock_seconds,
            )
        with self.translating(table), self._locked(table) as connection:
            with closing(select_images(connection, table)) as rows:
                reads = (Change(Op.READ, table, 0, None, row) for row in rows)
                held = gathered(reads, Spill(self._config.spill_dir))
            # Under the lock nothing commits to the table, so any LSN of that time is an exact cut.
            if not (cut := self._exact_end(connection)):
                raise NotNowError("the server did not tell where its log ends")
        return cut, (image_of(change.after or {}) for change in held)

    def estimate(self, table: Table) -> int | None:
        """As of the last UPDATE STATISTICS."""
        query = "SELECT nrows FROM informix.systables WHERE tabname = ? AND owner = ?"
        with self.translating():
            found = self.connection.query(query, [table.name, table.owner])
        return int(found[0][0] or 0) if found else None

    def now(self) -> int:
        with self.translating():
            exact = self._exact_end(self.connection)
            return exact or LogicalLog.read(self.connection).last_page + PAGE

    def wear(self, position: Position) -> float:
        """Of the place being read. An open transaction that holds the restart is not our doing."""
        with self.translating():
            logs = LogicalLog.read(self.connection)
        return logs.wear(max(position.restart_lsn, position.commit_lsn))

    def _exact_end(self, connection: Connection) -> int | None:
        last_page = LogicalLog.read(connection).last_page
        with closing(self.database.connect_api()) as api:
            lsn = self.database.probe(api)
        return lsn if lsn >= last_page - 1 else None

    @contextmanager
    def _locked(self, table: Table) -> Iterator[Connection]:
        """The COMMIT proves that the session, and so its lock, has lasted to the end."""
        seconds, is_late = self._config.snapshot_lock_seconds, Event()
        with closing(self.connect()) as connection:

            def release() -> None:
                is_late.set()
                connection.close()

            connection.execute("BEGIN WORK")
            connection.execute(f"LOCK TABLE {table_name(table)} IN SHARE MODE")
            timer = Timer(seconds, release)
            timer.start()
            try:
                yield connection
                connection.execute("COMMIT WORK")
            except InformixError:
                if not is_late.is_set():
                    raise
                raise OniError(
                    f"{table.full_name} has no key, and could not be read in the {seconds:g} "
                    "seconds for which it may be locked. The lock is released. Raise "
                    "source.snapshot_lock_seconds, or name unique columns with `key` in the "
                    "table's entry of source.tables, which needs no lock."
                ) from None
            finally:
                timer.cancel()
