"""One CDC session. Other threads open, watch and close it, so that the publisher never waits.

The publisher's thread does the reading: to hand each read over would slow it by a fifth.
"""

import logging
import time
from contextlib import closing, suppress
from dataclasses import replace
from threading import Event, Thread

from oni_producer.informix.api import CdcApi
from oni_producer.informix.beacon import Beacon
from oni_producer.informix.database import SourceDatabase
from oni_producer.informix.log import NEARLY_OVERWRITTEN, LogicalLog, number_of
from oni_producer.informix.session import Session
from oni_producer.informix.watch import versions
from oni_producer.model.position import CatalogNotes, Commit, Position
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
        interval, patience = database.config.source.check_interval, setbacks.patience
        self.pulse = Pulse(database.modes.is_buffered, interval, patience * database.stall_seconds)
        self._database, self._earliest_lsn = database, setbacks.earliest_lsn
        self._stats = stats
        self._settled, self._closed = Event(), Event()
        self._tail, self._pause, self._next_read = b"", _SHORTEST_PAUSE, 0.0
        self._alarm: Exception | None = None
        self._connections: list[Connection] = []
        self._versions: list[tuple[int, ...]] = []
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
        earlier = position.notes or CatalogNotes({})
        captured = [t.id for t in database.catalog if t.full_name not in earlier.released]
        self._versions = versions(watch, captured)
        database.check_columns(watch, database.shapes().keys() - earlier.released.keys())
        logs, noted = database.check(watch, position)
        tables = noted | database.adopt_tables(watch, api, noted.keys() | earlier.released.keys())
        for name in tables.keys() - earlier.tables.keys():
            if position.notes and database.config.source.snapshot != "never":
                log.info("%s is new to the capture, and its earlier rows will be loaded.", name)
            else:
                log.warning(
                    "%s is new to the capture. To load its earlier rows into the targets, create "
                    "snapshot_%s in source.control_dir.",
                    *(name, name),
                )
        shapes = database.shapes() | {
            name: shape
            for name, shape in earlier.shapes.items()
            if name in tables or name in earlier.released
        }
        orphan = position.notes and position.notes.session
        if orphan and database.config.threading.cleanup_orphans:
            api.close_orphan(orphan)
        lsn, self.expected = _start(position, logs, set(tables))
        if lsn < self._earliest_lsn:
            lsn, self.expected = self._earliest_lsn, None
        self.start_lsn = lsn
        with closing(Session(api, database.pace)) as session:
            notes = replace(
                earlier, tables=tables, session=api.identify(session.number), shapes=shapes
            )
            self.notes = notes
            session.activate(
                {t: c for t, c in database.columns.items() if t.full_name in tables}, lsn
            )
            log.info("Capturing %d table(s) on %s from LSN %#x.", len(tables), logs.server, lsn)
            self._warn_of_wear(logs)
            self._session, self.describe_error = session, api.describe
            self._settled.set()
            Thread(target=self._watch, args=(watch, notes), name="cdc-watch", daemon=True).start()
            self._closed.wait()

    def _watch(self, connection: Connection, notes: CatalogNotes) -> None:
        try:
            while not self._closed.wait(self._database.config.source.check_interval):
                # Statistics and DDL lock the catalog. What they do is seen by a later check.
                with suppress(LockedError):
                    self.notes = notes = self._checked(connection, notes)
                logs = LogicalLog.read(connection)
                self._warn_of_wear(logs)
                if self.pulse.wants_a_commit(logs, self.position):
                    self._flash(connection)
        except Exception as error:
            self._alarm = error

    def _flash(self, connection: Connection) -> None:
        """Changes flow without it."""
        try:
            Beacon(connection).flash()
        except ConnectionLostError:
            raise
        except InformixError as error:
            if not isinstance(error, LockedError) and self._beacon_warning.lets_pass():
                log.warning("%s", error)

    def _checked(self, connection: Connection, notes: CatalogNotes) -> CatalogNotes:
        database = self._database
        now = versions(connection, [tabid for tabid, _ in notes.tables.values()])
        if now != self._versions:
            database.check_columns(connection, notes.tables.keys())
            self._versions = now
        _, noted = database.check(connection, replace(self.position, notes=notes))
        return replace(notes, tables=notes.tables | noted)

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


def _start(position: Position, logs: LogicalLog, tables: set[str]) -> tuple[int, Commit | None]:
    """Where to activate, and a commit that proves this to be the log that was read before."""
    commit, notes, lsn = position.last_commit, position.notes, position.restart_lsn
    # The commit may not be sent again once its tables have left the capture.
    if commit and logs.has(commit.begin_lsn) and notes and tables.issuperset(notes.tables):
        return min(lsn, commit.begin_lsn), commit
    if notes and notes.session and notes.session.server != logs.server:
        # A new primary may have written over a quiet stretch that the position has passed.
        return logs.well_before(lsn), None
    return lsn, None
