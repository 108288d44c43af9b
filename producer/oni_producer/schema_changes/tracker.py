"""Serves releases and acquires, and decides when to reconcile. That is done between two sessions.

A request is done only once its outcome is in the checkpoint.
"""

import logging
import time
from collections.abc import Collection, Generator, Iterator
from contextlib import closing
from typing import NamedTuple

from oni_producer.informix.api import CdcApi
from oni_producer.informix.catalog import read_catalog
from oni_producer.informix.database import SourceDatabase
from oni_producer.informix.watch import table_names, versions, writes
from oni_producer.model.control import Control, Request
from oni_producer.model.events import Batch
from oni_producer.model.position import CatalogNotes, Position
from oni_producer.model.shapes import differs
from oni_producer.schema_changes.archive import SchemaArchive
from oni_producer.schema_changes.reconciling import Reconciler
from oni_producer.schema_changes.suspensions import Suspensions
from oni_producer.schema_changes.taking import Taker
from oni_shared.control_notes import Verb
from oni_shared.errors import OniError
from oni_shared.informix.connection import Connection
from oni_shared.informix.errors import ConnectionLostError, LockedError
from oni_shared.schema import named_by
from oni_shared.table_state import TableState

log = logging.getLogger(__name__)

_LOOK_SECONDS, _LOCKED_SECONDS = 0.25, 1.0
# For a table that it needs to itself, while all the others wait.
_TAKING_SECONDS = 2


class _Draining(NamedTuple):
    writes: int
    lsn: int
    """Once no transaction from before this is open, all those writes have been published."""


class SchemaTracker:
    """`position` is that of the last event that `settle` gave."""

    def __init__(
        self,
        database: SourceDatabase,
        archive: SchemaArchive,
        control: Control,
        suspensions: Suspensions,
        is_loadable: bool,
    ) -> None:
        self.position = Position(0, 0)
        self.is_stale = False
        """A session has found the catalog changed."""
        self.is_drained = False
        """And has read on until after that."""
        self._database, self._control, self._suspensions = database, control, suspensions
        self._is_loadable, self._is_start = is_loadable, True
        self._taker = Taker(database, archive, is_loadable)
        self._draining: dict[str, _Draining] = {}
        self._unknown: set[Request] = set()
        self._next_look = self._next_retry = 0.0

    def is_due(self, position: Position) -> bool:
        """Whether the session should end, for `settle`."""
        if time.monotonic() < self._next_look or (notes := position.notes) is None:
            return False
        self._next_look = time.monotonic() + _LOOK_SECONDS
        for request in () if self._is_loadable else self._control.pending(Verb.LOAD):
            self._control.refuse(request, "archives hold no loads. Add kafka to target.mode")
        try:
            if not (self._has_requests(position, notes) or self._can_retry(position, notes)):
                return False
            # The other tables stream on for as long as the catalog could not be read.
            with closing(self._database.connect(lock_seconds=0)) as connection:
                versions(connection)
        except LockedError:
            self._next_look += _LOCKED_SECONDS
            return False
        self.is_stale = True
        return True

    def settle(self, position: Position) -> Iterator[Batch]:
        self.position, database = position, self._database
        if self._is_start:
            self.is_stale |= self._differs_at_start(position.notes or CatalogNotes({}))
        if self.is_stale or self._suspensions.pending:
            with closing(database.connect()) as connection, closing(database.connect_api()) as api:
                database.check_identity(connection)
                # In this order, the catalog shows whatever was done before a request was made.
                releases, acquires = map(self._control.pending, (Verb.RELEASE, Verb.ACQUIRE))
                live = read_catalog(connection)
                work = Reconciler(
                    database, connection, api, self._taker, self._suspensions, live, position
                )
                try:
                    yield from self._suspend(work)
                    waiting = yield from self._release(work, api, releases)
                    api.patience = min(api.patience, _TAKING_SECONDS)
                    yield from self._acquire(work, acquires, waiting)
                finally:
                    self.position = work.position
        self.is_stale = self.is_drained = self._is_start = False

    def _differs_at_start(self, notes: CatalogNotes) -> bool:
        """Also stops at a table that is as it was, and that source.tables has now made unfit."""
        database, absences = self._database, notes.absences
        for listed, error in database.unfit.items():
            shape = notes.shapes.get(listed.full_name)
            if (
                listed.full_name in notes.tables
                and listed.logged
                and shape
                and not differs(shape, listed)
            ):
                raise error
        held = {table.full_name: table for table in database.catalog}
        out = {name for name, each in absences.items() if each.state is not TableState.DROPPED}
        return bool(
            notes.unsure
            or database.unfit
            or held.keys() - out != notes.tables.keys()
            or any(differs(notes.shapes[n], held[n]) for n in notes.tables if n in notes.shapes)
        )

    def _has_requests(self, position: Position, notes: CatalogNotes) -> bool:
        releases, acquires = map(self._control.pending, (Verb.RELEASE, Verb.ACQUIRE))
        self._unknown &= {*releases, *acquires}
        named = {r: named_by(r.table, notes.tables | notes.absences) for r in releases}
        captured = {r: n[0] for r, n in named.items() if len(n) == 1 and n[0] in notes.tables}
        asked = set(captured.values())
        self._draining = {name: each for name, each in self._draining.items() if name in asked}
        self._drain(notes, asked - self._draining.keys())
        others = {*releases, *acquires} - captured.keys() - self._unknown
        # An acquire that comes while its table is still being released waits for that.
        others = {r for r in others if r.verb is Verb.RELEASE or not named_by(r.table, asked)}
        return bool(others) or any(position.restart_lsn >= d.lsn for d in self._draining.values())

    def _drain(self, notes: CatalogNotes, names: set[str]) -> None:
        if not names:
            return
        with closing(self._database.connect(lock_seconds=0)) as connection:
            counts = {name: writes(connection, notes.tables[name][0]) for name in sorted(names)}
        # In this order, each write that is counted belongs to a transaction begun by `now`.
        now = self._database.now()
        for name, count in counts.items():
            self._draining[name] = _Draining(count, now)
            log.info("Releasing %s, once the transactions that are open now have ended.", name)

    def _can_retry(self, position: Position, notes: CatalogNotes) -> bool:
        """Whether a suspended table would come back, or has gone."""
        due = [
            name
            for name, absence in notes.absent.items()
            if absence.state is TableState.SUSPENDED
            and self._suspensions.is_due(name, absence, position)
        ]
        if not due or (began := time.monotonic()) < self._next_retry:
            return False
        try:
            with closing(self._database.connect()) as connection:
                return any(self._has_moved_on(connection, notes, name) for name in due)
        finally:
            # A search for a bad row holds up the stream.
            pause = max(
                self._database.config.source.check_interval, 10 * (time.monotonic() - began)
            )
            self._next_retry = began + pause

    def _has_moved_on(self, connection: Connection, notes: CatalogNotes, name: str) -> bool:
        ids = [tabid for tabid, table in table_names(connection).items() if table.full_name == name]
        try:
            for listed in read_catalog(connection, ids):
                self._taker.examine(connection, listed, notes)
        except ConnectionLostError:
            raise
        except OniError:
            return False
        return True

    def _suspend(self, work: Reconciler) -> Iterator[Batch]:
        for name, error in list(self._suspensions.pending.items()):
            if name in work.notes.tables:
                yield from work.leave(
                    name, self._suspensions.absence(error, self._database.now(), None)
                )
            del self._suspensions.pending[name]

    def _release(
        self, work: Reconciler, api: CdcApi, requests: list[Request]
    ) -> Generator[Batch, None, set[str]]:
        """Returns the tables that must wait for open transactions."""
        waiting = set()
        for request in requests:
            known = work.notes.tables | work.notes.absences | work.selected
            for name in self._named(request, known):
                draining = self._draining.get(name)
                if name in work.notes.tables and not (
                    draining and work.position.restart_lsn >= draining.lsn
                ):
                    waiting.add(name)
                    continue
                yield from work.release(name, self._draining.pop(name).writes if draining else None)
                if work.notes.session:
                    api.close_orphan(work.notes.session)
                if listed := work.now_is(name):
                    api.set_full_row_logging(listed, False)
                self._control.done(request.id, request.modified)
                log.info("Released %s. Alter it, then acquire it.", name)
        return waiting

    def _acquire(
        self, work: Reconciler, requests: list[Request], waiting: set[str]
    ) -> Iterator[Batch]:
        """A request may give the name that a table had when it was released, or has now."""
        now_called = {name: work.now_is(name) for name in work.notes.released}
        renamed = {now.full_name for now in now_called.values() if now}
        known = {*work.notes.tables, *work.notes.absences, *work.selected, *renamed}
        asked = {r: name for r in requests for name in self._named(r, known) if name not in waiting}
        names = set(asked.values())
        acquired = {
            n for n, now in now_called.items() if n in names or (now and now.full_name in names)
        }
        acquired |= {n for n in now_called if work.notes.absences[n].was_called in names}
        yield from work.follow(acquired, self.is_drained, self._is_start)
        for request, name in asked.items():
            self._control.done(request.id, request.modified)
            if name not in work.notes.absent:
                log.info("Acquired %s.", name)

    def _named(self, request: Request, full_names: Collection[str]) -> list[str]:
        if not (names := self._control.tables_of(request, full_names)):
            self._unknown.add(request)
        return names
