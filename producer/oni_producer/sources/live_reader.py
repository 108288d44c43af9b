"""One CDC session. Other threads open, watch and close it, so that the publisher never waits.

The publisher's thread does the reading: to hand each read over would slow it by a fifth.
"""

import logging
import time
from contextlib import closing, suppress
from dataclasses import replace
from threading import Event, Thread

from oni_producer.informix.api import CdcApi
from oni_producer.informix.beacon import COLUMN, Beacon
from oni_producer.informix.database import SourceDatabase, log_full_rows
from oni_producer.informix.log import NEARLY_OVERWRITTEN, LogicalLog, number_of
from oni_producer.informix.session import Session
from oni_producer.model.position import CatalogNotes, Commit, Position
from oni_producer.schema_changes.lookout import DroppedError, Lookout
from oni_producer.sources.live_pulse import Pulse
from oni_producer.sources.live_setbacks import Setbacks
from oni_producer.watching.stats import Stats
from oni_shared.core.framing import TIMEOUT_BYTES, TIMEOUT_PREFIX
from oni_shared.informix.connection import Connection
from oni_shared.informix.errors import ConnectionLostError, InformixError, LockedError
from oni_shared.log import Throttle

log = logging.getLogger(__name__)

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 0.05
_GOODBYE_SECONDS = 2


class SessionReader:
    """Wait until it `has_started`, then `read`. Both raise whatever ends the session."""

    def __init__(
        self, database: SourceDatabase, position: Position, stats: Stats, setbacks: Setbacks
    ) -> None:
        self.position = position
        """The consumer keeps this up to date, for the watch."""
        self.notes = position.notes
        """The watch keeps these up to date, for the consumer."""
        self.ends_at: int | None = None
        """A table was dropped before this LSN. Only this session can read its last changes."""
        interval, patience = database.config.source.check_interval, setbacks.patience
        self.pulse = Pulse(database.modes.is_buffered, interval, patience * database.stall_seconds)
        self._database, self._earliest_lsn = database, setbacks.earliest_lsn
        self._stats = stats
        self._settled, self._closed = Event(), Event()
        self._tail, self._pause, self._next_read = b"", _SHORTEST_PAUSE, 0.0
        self._alarm: Exception | None = None
        self._connections: list[Connection] = []
        self._warning, self._beacon_warning = Throttle(), Throttle()
        self._thread = Thread(target=self._run, name="cdc-open", daemon=True)
        self._thread.start()

    def has_started(self, seconds: float) -> bool:
        if (is_settled := self._settled.wait(seconds)) and self._alarm is not None:
            raise self._alarm
        return is_settled

    def read(self, seconds: float) -> bytes | None:
        if self._alarm is not None:
            raise self._alarm
        if (rest := self._next_read - time.monotonic()) > 0:
            time.sleep(min(rest, seconds))
        if rest > seconds or (data := self._session.read(seconds)) is None:
            return None
        self.pulse.reads += 1
        self._tail = (self._tail + data[-TIMEOUT_BYTES:])[-TIMEOUT_BYTES:]
        if len(data) % TIMEOUT_BYTES or len(data) != data.count(TIMEOUT_PREFIX) * TIMEOUT_BYTES:
            self._pause = _SHORTEST_PAUSE
        polls = not self._database.pace.wait_seconds
        if not data or (polls and self._tail.startswith(TIMEOUT_PREFIX)):
            self._next_read = time.monotonic() + self._pause
            self._pause = min(self._pause * 1.2, _LONGEST_PAUSE)
        else:
            self._session.ask()
        return data or None

    def close(self) -> None:
        """Gives the session a moment to close in good order. If it cannot, it is an orphan."""
        self._closed.set()
        self._thread.join(_GOODBYE_SECONDS)
        for connection in self._connections:
            connection.close()

    def _run(self) -> None:
        database = self._database
        try:
            with closing(database.connect()) as watch, closing(database.connect_api()) as api:
                self._connections = [watch, api.connection]
                self._capture(watch, api)
        except Exception as error:
            self._alarm = error
            self._settled.set()

    def _capture(self, watch: Connection, api: CdcApi) -> None:
        database, position = self._database, self.position
        notes = position.notes or CatalogNotes({})
        logs, lookout = database.check(watch, position), Lookout(database, watch)
        # No schema change may come before the rest of a transaction that is partly published.
        if not position.is_in_transaction:
            notes = lookout.captured(notes)
        columns = database.columns(notes.tables)
        if not columns:
            # A session needs a table, and the position must go on moving.
            beacon = Beacon(watch).table
            log_full_rows(watch, api, [beacon])
            columns = {beacon: [COLUMN.name]}
        self.catalog = list(columns)
        orphan = position.notes and position.notes.session
        if orphan and database.config.threading.cleanup_orphans:
            api.close_orphan(orphan)
        lsn, self.expected = _start(position, logs)
        if lsn < self._earliest_lsn:
            lsn, self.expected = self._earliest_lsn, None
        self.start_lsn = lsn
        with closing(Session(api, database.pace)) as session:
            self.notes = notes = replace(notes, session=api.identify(session.number))
            session.activate(columns, lsn)
            log.info(
                "Capturing %d table(s) on %s from LSN %#x.", len(notes.tables), logs.server, lsn
            )
            self._warn_of_wear(logs)
            self._session, self.describe_error = session, api.describe
            self._settled.set()
            Thread(target=self._watch, args=(watch, lookout), name="cdc-watch", daemon=True).start()
            self._closed.wait()

    def _watch(self, connection: Connection, lookout: Lookout) -> None:
        database = self._database
        try:
            while not self._closed.wait(database.config.source.check_interval):
                logs = database.check(connection, self.position)
                self._warn_of_wear(logs)
                if self.ends_at is None and not self.position.is_in_transaction:
                    # Statistics and DDL lock the catalog. What they do is seen by a later check.
                    with suppress(LockedError):
                        self._look(lookout)
                if self.pulse.wants_a_commit(logs, self.position):
                    self._flash(connection)
        except Exception as error:
            self._alarm = error

    def _look(self, lookout: Lookout) -> None:
        assert self.notes is not None
        try:
            self.notes = lookout.captured(self.notes)
            self.notes = lookout.others(self.notes)
        except DroppedError:
            self.ends_at = self._database.now()

    def _flash(self, connection: Connection) -> None:
        """Changes flow without it."""
        try:
            Beacon(connection).flash()
        except ConnectionLostError:
            raise
        except InformixError as error:
            if not isinstance(error, LockedError) and self._beacon_warning.lets_pass():
                log.warning("%s", error)

    def _warn_of_wear(self, logs: LogicalLog) -> None:
        lsn = self.position.restart_lsn
        lag_bytes = logs.bytes_after(max(lsn, self.position.commit_lsn))
        self._stats.update(log_head=logs.last_page, log_wear=logs.wear(lsn), lag_bytes=lag_bytes)
        if logs.wear(lsn) >= NEARLY_OVERWRITTEN and self._warning.lets_pass():
            log.warning(
                "The logical log is close to overwriting the capture position, LSN %#x: that is in "
                "log %d, and the server is writing log %d with %d files. Add log files (onparams "
                "-a -i), or end the transaction that holds the position.",
                *(lsn, number_of(lsn), logs.current, logs.files),
            )


def _start(position: Position, logs: LogicalLog) -> tuple[int, Commit | None]:
    """Where to activate, and a commit that proves this to be the log that was read before."""
    commit, notes, lsn = position.last_commit, position.notes, position.restart_lsn
    if commit and logs.has(commit.begin_lsn):
        return min(lsn, commit.begin_lsn), commit
    if notes and notes.session and notes.session.server != logs.server:
        # A new primary may have written over a quiet stretch that the position has passed.
        return logs.well_before(lsn), None
    return lsn, None
