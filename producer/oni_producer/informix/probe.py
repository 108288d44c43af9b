"""A short CDC session that finds the beacon's commits, and notes what changes one table."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from struct import Struct
from typing import NamedTuple

from oni_producer.informix.api import PROBED_BEACON, PROBED_TABLE, CdcApi
from oni_producer.informix.beacon import COLUMN, Beacon
from oni_producer.informix.log import OpenTransaction, number_of, open_transactions, start_of
from oni_producer.informix.session import Pace, ReadFailedError, Session, StalledError
from oni_producer.informix.watch import lacking_full_rows
from oni_producer.model.catalog import CatalogTable
from oni_shared.core import framing as kinds
from oni_shared.core.framing import Framer
from oni_shared.informix.connection import Connection

_POLL_SECONDS = 0.005
_SETTLING_SECONDS, _SETTLING_POLL_SECONDS = 0.5, 0.05
_CHANGES = {kinds.INSERT, kinds.DELETE, kinds.UPDBEF, kinds.UPDAFT, kinds.TRUNCATE}
_unpack_place = Struct(">16xQI").unpack_from
_unpack_table_id = Struct(">28xI").unpack_from
_unpack_error = Struct(">20xi").unpack

Watched = Mapping[CatalogTable, Sequence[str]]
"""At most one table, with the columns to capture."""


class Flash(NamedTuple):
    begin_lsn: int
    commit_lsn: int


class Start(NamedTuple):
    commit_lsn: int
    """Now."""
    settled_lsn: int
    lingering: set[OpenTransaction]
    """Whatever else commits after now has begun after `settled_lsn`."""

    @property
    def restart_lsn(self) -> int:
        """The server tells only the file in which a transaction began."""
        return min([self.settled_lsn, *(start_of(each.first_log) for each in self.lingering)])


class Probe:
    """Each wait for the stream lasts at most `patience` seconds."""

    def __init__(
        self,
        connection: Connection,
        api: CdcApi,
        pace: Pace,
        patience: float,
        watched: Watched,
        lsn: int = 0,
    ) -> None:
        self.on_record: Callable[[int, bytes], None] = lambda kind, record: None
        self._connection, self._api, self._pace, self._patience = connection, api, pace, patience
        self._watched = {_as(table, PROBED_TABLE): names for table, names in watched.items()}
        self._beacon = Beacon(connection)
        if lacking_full_rows(connection, [self._beacon.table.id]):
            api.set_full_row_logging(self._beacon.table, True)
        self._sessions = ExitStack()
        self._open({**self._watched, _as(self._beacon.table, PROBED_BEACON): [COLUMN.name]}, lsn)

    def close(self) -> None:
        self._sessions.close()

    def flash(self) -> int:
        return self._beacon.flash()

    def find(self, flash: int) -> Flash:
        """Reads on to that flash's commit."""
        wanted, flashing, begun = flash.to_bytes(8, "big"), None, dict[int, int]()
        while True:
            kind, lsn, txid, record = self._next()
            if kind == kinds.BEGINTX:
                begun[txid] = lsn
            elif kind == kinds.COMMTX and txid == flashing:
                return Flash(begun[txid], lsn)
            elif kind in (kinds.COMMTX, kinds.RBTX):
                begun.pop(txid, None)
            elif record.endswith(wanted) and _unpack_table_id(record) == (PROBED_BEACON,):
                flashing = txid

    def now(self) -> int:
        """An LSN past every commit so far, and before every later one."""
        return self.find(self.flash()).commit_lsn

    def start(self) -> Start:
        """Gives the open transactions a moment to end, since their beginnings are hard to find."""
        first, lingering = self.flash(), open_transactions(self._connection)
        deadline = time.monotonic() + _SETTLING_SECONDS
        while lingering and time.monotonic() < deadline:
            time.sleep(_SETTLING_POLL_SECONDS)
            lingering &= open_transactions(self._connection)
        second = self.flash()
        settled_lsn = self.find(first).begin_lsn
        return Start(self.find(second).commit_lsn, settled_lsn, lingering)

    def has_shown_change(self, start: Start) -> bool:
        """A quick look, which may miss a transaction from before `start`."""
        self._end = self.now()
        return self._touched_at > start.commit_lsn

    def has_changed(self, start: Start) -> bool:
        """Whether anything has touched the watched table between `start` and now."""
        if self.has_shown_change(start):
            return True
        # One from an earlier file that is listed again is the same one, and has not committed.
        still_open = open_transactions(self._connection) if start.lingering else set()
        earlier = {each for each in still_open if each.first_log < number_of(start.settled_lsn)}
        if ended := start.lingering - earlier:
            self._open(self._watched, start._replace(lingering=ended).restart_lsn)
            while self._next()[1] < self._end:
                pass
        return self._touched_at > start.commit_lsn

    def _open(self, tables: Watched, lsn: int) -> None:
        self._sessions.close()
        self._touched_at, self._writers = 0, set[int]()
        with ExitStack() as opened:
            session = opened.enter_context(closing(Session(self._api, self._pace)))
            session.activate(tables, lsn)
            self._records, self._sessions = self._read(session), opened.pop_all()

    def _next(self) -> tuple[int, int, int, bytes]:
        kind, record = next(self._records)
        lsn, txid = _unpack_place(record)
        if kind in _CHANGES and _unpack_table_id(record) == (PROBED_TABLE,):
            self._touched_at = lsn
            self._writers.add(txid)
        elif kind in (kinds.COMMTX, kinds.RBTX) and txid in self._writers:
            self._touched_at = lsn
            self._writers.remove(txid)
        return kind, lsn, txid, record

    def _read(self, session: Session) -> Iterator[tuple[int, bytes]]:
        framer, deadline = Framer(), time.monotonic() + self._patience
        while True:
            is_dry = True
            for kind, record in framer.records(session.read() or b""):
                self.on_record(kind, record)
                if kind == kinds.ERROR:
                    cause = self._api.describe(*_unpack_error(record))
                    raise ReadFailedError(f"The server ended a CDC session with {cause}")
                if kind not in (kinds.TABSCHEMA, kinds.TIMEOUT, kinds.DISCARD):
                    yield kind, record
                    is_dry, deadline = False, time.monotonic() + self._patience
            if time.monotonic() >= deadline:
                raise StalledError(
                    f"A new CDC session did not show a commit within {self._patience:g} seconds"
                )
            time.sleep(_POLL_SECONDS * is_dry)


def _as(table: CatalogTable, user_data: int) -> CatalogTable:
    return table.model_copy(update={"id": user_data})
