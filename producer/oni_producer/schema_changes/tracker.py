"""Releases and acquires tables, and publishes what changed. It works between two CDC sessions.

A file is removed only once its outcome is in the checkpoint, and each step may be repeated.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from oni_producer.informix.api import CdcApi
from oni_producer.informix.catalog import read_catalog
from oni_producer.informix.database import SourceDatabase
from oni_producer.informix.images import select_images
from oni_producer.informix.watch import (
    fingerprints,
    lacking_new_fragments,
    updates,
    versions,
    writes,
)
from oni_producer.model.catalog import CatalogTable
from oni_producer.model.control import ACQUIRE, RELEASE, SNAPSHOT, Control
from oni_producer.model.events import Batch, Change, Flush, Progress, Transaction
from oni_producer.model.position import CatalogNotes, Position
from oni_producer.model.selection import is_selected
from oni_producer.model.shapes import read_shape, shape_text
from oni_producer.schema_changes.archive import SchemaArchive
from oni_producer.schema_changes.differ import Difference
from oni_shared.core.image import Row
from oni_shared.failpoints import failpoint
from oni_shared.informix.connection import Connection
from oni_shared.informix.errors import LockedError
from oni_shared.record import Op
from oni_shared.schema import Table
from oni_shared.schema_change import SchemaChange
from oni_shared.types import LARGE_OBJECTS

log = logging.getLogger(__name__)

_LOOK_SECONDS, _LOCKED_SECONDS = 0.25, 1.0


class _Draining(NamedTuple):
    writes: int
    lsn: int
    """Once no transaction from before this is open, all those writes have been published."""


class SchemaTracker:
    """`position` is that of the last event that `settle` gave."""

    def __init__(self, database: SourceDatabase, archive: SchemaArchive, is_loadable: bool) -> None:
        self.position = Position(0, 0)
        self.is_stale = False
        """A session has found the catalog changed."""
        self._database = database
        self._archive = archive
        self._source = database.config.source
        self._is_loadable = is_loadable
        self._reloads = is_loadable and self._source.reload_after_alter
        self._control = Control(self._source.control_dir)
        self._draining: dict[str, _Draining] = {}
        self._unknown: set[Path] = set()
        self._next_look = 0.0

    def is_due(self, position: Position) -> bool:
        """Whether the session should end, for `settle`."""
        if time.monotonic() < self._next_look or position.notes is None:
            return False
        self._next_look = time.monotonic() + _LOOK_SECONDS
        for path in () if self._is_loadable else self._control.files(SNAPSHOT):
            self._control.ignore(path, "archives hold no loads. Add kafka to target.mode")
        captured = position.notes.tables
        asked = set(self._releases().values())
        self._draining = {name: each for name, each in self._draining.items() if name in asked}
        try:
            self._drain((asked & captured.keys()) - self._draining.keys())
            if not (
                self._drained(position) or asked - captured.keys() or self._has_acquires(asked)
            ):
                return False
            # The other tables stream on for as long as the catalog could not be read.
            with closing(self._database.connect(lock_seconds=0)) as connection:
                versions(connection)
        except LockedError:
            self._next_look += _LOCKED_SECONDS
            return False
        return True

    def settle(self, position: Position) -> Iterator[Batch]:
        self.position = position
        if (notes := position.notes) is None:
            return
        releases = self._releases()
        drained = self._drained(position)
        ready = {p: name for p, name in releases.items() if name in (*drained, *notes.released)}
        asked = {name for path, name in releases.items() if path not in ready}
        if not (self.is_stale or ready or self._has_acquires(asked) or self._altered(notes)):
            return
        database = self._database
        with closing(database.connect()) as connection, closing(database.connect_api()) as api:
            database.check_identity(connection)
            yield from self._release(api, ready)
            yield from self._log_new_fragments(connection, api)
            yield from self._acquire(connection, api, asked)
        self.is_stale = False

    @property
    def _notes(self) -> CatalogNotes:
        assert self.position.notes is not None
        return self.position.notes

    def _releases(self) -> dict[Path, str]:
        return self._named(self._control.files(RELEASE), self._database.catalog)

    def _named(self, files: list[Path], tables: list[CatalogTable]) -> dict[Path, str]:
        names = [table.full_name for table in tables] if files else []
        return {path: name for path in files for name in self._control.tables_of(path, names)}

    def _has_acquires(self, releasing: set[str]) -> bool:
        """One that comes while a table is still being released waits for that."""
        files = set(self._control.files(ACQUIRE))
        self._unknown &= files
        return bool(files - self._unknown) and not releasing

    def _altered(self, notes: CatalogNotes) -> list[CatalogTable]:
        """A table that was dropped and created again is the watch's to report."""
        return [
            table
            for table in self._database.catalog
            if notes.tables.get(table.full_name, (None,))[0] == table.id
            and (
                table.full_name in notes.unsure
                or notes.shapes.get(table.full_name) not in (None, shape_text(table))
            )
        ]

    def _listed(self, name: str) -> CatalogTable:
        return next(table for table in self._database.catalog if table.full_name == name)

    def _drain(self, names: set[str]) -> None:
        if not names:
            return
        with closing(self._database.connect(lock_seconds=0)) as connection:
            counts = {name: writes(connection, self._listed(name).id) for name in sorted(names)}
        # In this order, each write that is counted belongs to a transaction begun by `now`.
        now = self._database.now()
        for name, count in counts.items():
            self._draining[name] = _Draining(count, now)
            log.info("Releasing %s, once the transactions that are open now have ended.", name)

    def _drained(self, position: Position) -> list[str]:
        return [
            name
            for name, each in self._draining.items()
            if position.restart_lsn >= each.lsn and position.notes and name in position.notes.tables
        ]

    def _release(self, api: CdcApi, ready: dict[Path, str]) -> Iterator[Batch]:
        notes = self._notes
        if names := sorted(set(ready.values()) & notes.tables.keys()):
            tables = {name: each for name, each in notes.tables.items() if name not in names}
            released = notes.released | {name: self._draining.pop(name).writes for name in names}
            changes = [self._record(self._listed(name), SchemaChange()) for name in names]
            # The last commit may not be sent again, without its table.
            self.position = replace(self.position, last_commit=None)
            yield from self._publish(changes, replace(notes, tables=tables, released=released))
            failpoint("schemas.released")
        if ready and notes.session:
            api.close_orphan(notes.session)
        for path, name in ready.items():
            api.set_full_row_logging(self._listed(name), False)
            self._control.done(path)
            log.info("Released %s. Alter it, then create %s%s.", name, ACQUIRE, name)

    def _log_new_fragments(self, connection: Connection, api: CdcApi) -> Iterator[Batch]:
        """An update made there before full row logging is on may never reach CDC."""
        names = {tabid: name for name, (tabid, _) in self._notes.tables.items()}
        names = {
            t.id: t.full_name for t in self._database.catalog if names.get(t.id) == t.full_name
        }
        for tabid, partitions in lacking_new_fragments(connection, names.keys()).items():
            if not updates(connection, partitions):
                api.set_full_row_logging(self._listed(names[tabid]), True)
            if updates(connection, partitions):
                notes = replace(self._notes, unsure=(*{*self._notes.unsure, names[tabid]},))
                self.position = replace(self.position, notes=notes)
                yield [Progress(self.position), Flush()]

    def _acquire(self, connection: Connection, api: CdcApi, releasing: set[str]) -> Iterator[Batch]:
        database, notes = self._database, self._notes
        # In this order, the catalog shows whatever was done before a file was made.
        files = [] if releasing else self._control.files(ACQUIRE)
        live = [t for t in read_catalog(connection) if is_selected(t, self._source.tables)]
        asked = self._named(files, live)
        self._unknown = set(files) - asked.keys()
        names = set(asked.values()) - notes.tables.keys()
        database.refresh(live, taking=names, leaving=notes.released.keys() - names)
        tables = [*self._altered(notes), *map(self._listed, sorted(names))]
        differences = [self._difference(table, notes) for table in tables]
        changes = []
        for table, difference in zip(tables, differences, strict=True):
            api.set_full_row_logging(table, True)
            changes.append(self._record(table, self._change(connection, table, difference)))
        if changes:
            prints = fingerprints(connection, [table.id for table in tables])
            log_end = database.now()
            notes = replace(
                notes,
                altered_at=notes.altered_at | {table.full_name: log_end for table in tables},
                unsure=(),
                tables=notes.tables | {t.full_name: (t.id, prints[t.id]) for t in tables},
                shapes=notes.shapes | {table.full_name: shape_text(table) for table in tables},
                released={name: n for name, n in notes.released.items() if name not in names},
            )
            yield from self._publish(changes, notes)
            failpoint("schemas.acquired")
        for path, name in asked.items():
            self._control.done(path)
            log.info("Acquired %s.", name)

    def _difference(self, table: CatalogTable, notes: CatalogNotes) -> Difference:
        old = read_shape(notes.shapes.get(table.full_name) or shape_text(table))
        selected = self._database.selected[table.id]
        return Difference(old, table, selected, self._source.tables, self._archive)

    def _change(
        self, connection: Connection, table: CatalogTable, difference: Difference
    ) -> SchemaChange:
        """With no write since the release, any row shows what the ALTER put in a new column."""
        name, doubts = table.full_name, list(difference.doubts)
        counted, fills = self._notes.released.get(name), dict[str, object]()
        if name in self._notes.unsure:
            doubts.append("the log that is read lacks some of what was done to its rows")
        elif counted is None:
            doubts.append("rows may have been written while it was not captured")
        else:
            fills = _any_row(connection, table, difference)
            if writes(connection, table.id) != counted:
                fills = {}
                doubts.append("rows were written or rebuilt while it was released")
        if doubts and self._reloads:
            log.warning("%s will be loaded again: %s.", name, ", and ".join(doubts))
        elif doubts:
            log.warning(
                "Copies of %s may now DIFFER from it: %s. Load it again, or run "
                "`oni verify TARGET --repair`.",
                *(name, ", and ".join(doubts)),
            )
        steps = difference.steps(fills)
        log.info("%s: %d change(s) to its columns.", name, len(steps))
        return SchemaChange(steps, reload=bool(doubts) and self._reloads)

    def _record(self, table: CatalogTable, change: SchemaChange) -> Change:
        selected = self._database.selected[table.id]
        return Change(Op.DDL, selected, 0, None, None, change.to_json(table.name))

    def _publish(self, changes: list[Change], notes: CatalogNotes) -> Iterator[Batch]:
        before, self.position = self.position, replace(self.position, notes=notes)
        yield [Transaction.made_of(changes, before, self.position), Flush()]


def _any_row(connection: Connection, table: CatalogTable, difference: Difference) -> Row:
    columns = tuple(c for c in difference.added if c.type.kind not in LARGE_OBJECTS)
    if not columns:
        return {}
    connection.execute("SET ISOLATION TO DIRTY READ")
    rows = list(select_images(connection, Table(table.owner, table.name, columns), first=1))
    connection.execute("SET ISOLATION TO COMMITTED READ")
    return rows[0].row() if rows else {}
