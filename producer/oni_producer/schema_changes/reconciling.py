"""Brings a position's notes in line with the catalog, a table and a `ddl` record at a time.

Each step is stored before the next, and any may be repeated.
"""

import logging
import time
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from oni_producer.informix.api import CdcApi
from oni_producer.informix.database import SourceDatabase, log_full_rows
from oni_producer.informix.watch import lacking_new_fragments, survey, updates
from oni_producer.model.catalog import CatalogTable
from oni_producer.model.events import Batch, Flush, Progress, Transaction
from oni_producer.model.position import Absence, CatalogNotes, Position
from oni_producer.model.selection import is_selected
from oni_producer.model.shapes import differs, noted_table, read_shape, shape_text
from oni_producer.schema_changes.suspensions import Suspensions
from oni_producer.schema_changes.taking import Taker
from oni_shared.changes import Change
from oni_shared.errors import OniError
from oni_shared.failpoints import failpoint
from oni_shared.informix.connection import Connection
from oni_shared.informix.errors import ConnectionLostError, LockedError
from oni_shared.record import Op
from oni_shared.schema import Table
from oni_shared.schema_change import RenameTable, SchemaChange
from oni_shared.table_state import TableState

log = logging.getLogger(__name__)


class Reconciler:
    """For one reading of the catalog. `position` is that of the last event that it gave."""

    def __init__(
        self,
        database: SourceDatabase,
        connection: Connection,
        api: CdcApi,
        taker: Taker,
        suspensions: Suspensions,
        live: Sequence[CatalogTable],
        position: Position,
    ) -> None:
        self.position = position
        self._database, self._connection, self._api = database, connection, api
        self._taker, self._suspensions = taker, suspensions
        self._by_id = {table.id: table for table in live}
        entries = database.config.source.tables
        self.selected = {table.full_name: table for table in live if is_selected(table, entries)}
        self._unselected = {table.full_name for table in live} - self.selected.keys()

    @property
    def notes(self) -> CatalogNotes:
        return self.position.notes or CatalogNotes({})

    def now_is(self, name: str) -> CatalogTable | None:
        """The table that was noted under this name, whatever it is called now."""
        if name in self.notes.tables:
            return self._by_id.get(self.notes.tables[name][0])
        was = noted_table(self.notes.shapes.get(name))
        return self._by_id.get(was.id) if was else self.selected.get(name)

    def release(self, name: str, writes: int | None) -> Iterator[Batch]:
        """A cause that it was suspended for stays, as the reason for a load."""
        was = self.notes.absent.get(name)
        if name not in self.notes.released:
            cause = was.cause if was and was.state is TableState.SUSPENDED else ""
            absence = replace(
                was or _absence(TableState.RELEASED),
                state=TableState.RELEASED,
                since=int(time.time()),
                cause=cause,
                bad_row=None,
            )
            yield from self.leave(name, absence, writes)
            failpoint("schemas.released")

    def leave(self, name: str, absence: Absence, writes: int | None = None) -> Iterator[Batch]:
        notes = self.notes.without(name)
        notes = replace(notes, absent=notes.absent | {name: absence})
        if absence.state is TableState.RELEASED:
            notes = replace(notes, released=notes.released | {name: writes})
        elif absence.state is TableState.SUSPENDED:
            log.warning("%s is suspended, and the other tables go on. %s", name, absence.cause)
        # The last commit may not be sent again, without its table.
        self.position = replace(self.position, last_commit=None)
        change = SchemaChange(state=absence.state, cause=absence.cause)
        yield from self._publish(self._bare(name), change, notes)

    def follow(self, acquired: Set[str], is_drained: bool, is_start: bool) -> Iterator[Batch]:
        """`acquired` are released tables. `is_drained`: a session has read up to any drop."""
        notes = self.notes
        suspended = {n for n, each in notes.absent.items() if each.state is TableState.SUSPENDED}
        yield from self._follow_names([*notes.tables, *sorted(suspended | acquired)], is_drained)
        _, causes = survey(self._connection, self.notes.tables)
        for name, cause in causes.items():
            if name not in self.notes.unsure and not self._is_altered(name):
                text = f"Table {name} {cause}, so its rows can change with no CDC record."
                yield from self.leave(name, _absence(TableState.SUSPENDED, text))
        yield from self._log_new_fragments()
        waiting = {table.id for table in map(self.now_is, self.notes.released) if table}
        for name, listed in self.selected.items():
            absence = self.notes.absences.get(name)
            if name in self.notes.tables:
                is_due = name in self.notes.unsure or self._is_altered(name)
            elif absence and absence.state is TableState.RELEASED:
                is_due = name in acquired or absence.was_called in acquired
            elif absence and absence.state is TableState.SUSPENDED:
                is_due = self._suspensions.is_due(name, absence, self.position)
            else:
                is_due = listed.id not in waiting
            if is_due:
                is_old = listed.id <= notes.last_tabid or not notes.last_tabid
                yield from self._take(
                    listed,
                    is_added=is_start and is_old and absence is None and name not in notes.tables,
                )
        self._note(self.notes.having_seen(self._by_id))

    def _is_altered(self, name: str) -> bool:
        shape = self.notes.shapes.get(name)
        return shape is not None and differs(shape, self.selected[name])

    def _follow_names(self, names: list[str], is_drained: bool) -> Iterator[Batch]:
        """A rename may have to wait for another, which frees its new name."""
        moved = {n: now for n in names if (now := self.now_is(n)) is None or now.full_name != n}
        for name in (name for name in names if name not in moved and name in self._unselected):
            self._forget(name)
        while free := [
            (n, now) for n, now in moved.items() if now and self._is_free(now.full_name)
        ]:
            del moved[free[0][0]]
            yield from self._rename(*free[0])
        for name, now in moved.items():
            cause = f"It was renamed to {now.full_name}." if now else "It was dropped."
            if name in self.notes.tables and not is_drained:
                cause += f" Any change after LSN {self.position.commit_lsn:#x} could not be read."
            log.warning("%s is gone from the source, and stays on the targets. %s", name, cause)
            self._stamp_shape(name)
            self._database.replace(name)
            yield from self.leave(name, _absence(TableState.DROPPED, cause))

    def _is_free(self, name: str) -> bool:
        return name in self.selected and name not in self.notes.tables | self.notes.absences

    def _forget(self, name: str) -> None:
        """It is no longer selected."""
        notes = self.notes.without(name)
        self._note(replace(notes, shapes={n: s for n, s in notes.shapes.items() if n != name}))
        self.position = replace(self.position, last_commit=None)

    def _stamp_shape(self, name: str) -> None:
        """One of version 1 does not say which table it was of."""
        notes, shape = self.notes, self.notes.shapes.get(name)
        if shape and not noted_table(shape):
            owner, _, table = name.partition(".")
            was = read_shape(
                shape, CatalogTable.model_construct(id=0, owner=owner, name=table, columns=())
            )
            self._note(replace(notes, shapes=notes.shapes | {name: shape_text(was)}))

    def _rename(self, name: str, now: CatalogTable) -> Iterator[Batch]:
        """It is out of the capture after this, and is taken from there."""
        old, new, notes = self._bare(name), now.full_name, self.notes
        was = notes.absences.get(name)
        absence = was or _absence(TableState.SUSPENDED, f"Table {name} was renamed to {new}.")
        absence = replace(absence, was_called=name)
        shapes = {n: shape for n, shape in notes.shapes.items() if n != name}
        if name in notes.shapes:
            renamed = {"owner": now.owner, "name": now.name}
            shapes[new] = shape_text(read_shape(notes.shapes[name], now).model_copy(update=renamed))
        released = {new: notes.released[name]} if name in notes.released else {}
        notes = notes.without(name)
        notes = replace(
            notes,
            shapes=shapes,
            absent=notes.absent | {new: absence},
            released=notes.released | released,
        )
        self._database.replace(name)
        self.position = replace(self.position, last_commit=None)
        log.info("%s is now called %s.", name, new)
        change = SchemaChange(
            (RenameTable(old.owner, old.name),), state=absence.state, cause=absence.cause
        )
        yield from self._publish(Table(now.owner, now.name, ()), change, notes)
        failpoint("schemas.renamed")

    def _log_new_fragments(self) -> Iterator[Batch]:
        """An update made there before full row logging is on may never reach CDC."""
        connection, names = self._connection, {t: n for n, (t, _) in self.notes.tables.items()}
        for tabid, partitions in lacking_new_fragments(connection, names.keys()).items():
            if not updates(connection, partitions):
                self._api.set_full_row_logging(self._by_id[tabid], True)
            if updates(connection, partitions):
                self._note(replace(self.notes, unsure=(*{*self.notes.unsure, names[tabid]},)))
                yield [Progress(self.position), Flush()]

    def _take(self, listed: CatalogTable, is_added: bool) -> Iterator[Batch]:
        name, notes, connection = listed.full_name, self.notes, self._connection
        try:
            taking = self._taker.examine(connection, listed, notes)
            noted = log_full_rows(connection, self._api, [listed])
            change = self._taker.change(connection, taking, notes, is_added)
        except ConnectionLostError:
            raise
        except OniError as error:
            # What source.tables has just got wrong should not cost a load.
            is_harmless = isinstance(error, LockedError) or not listed.logged
            if not is_harmless and (is_added or not self._suspensions.may_pass_over_changes):
                raise
            yield from self._refused(name, error)
            return
        self._database.replace(name, listed, taking.table)
        notes = notes.without(name)
        notes = replace(
            notes,
            tables=notes.tables | noted,
            shapes=notes.shapes | {name: shape_text(listed)},
            altered_at=notes.altered_at | {name: self._database.now()},
        )
        yield from self._publish(taking.table, change, notes)
        failpoint("schemas.acquired")

    def _refused(self, name: str, error: OniError) -> Iterator[Batch]:
        was = self.notes.absences.get(name)
        absence = self._suspensions.absence(error, None, was)
        if was is not None and was.state is absence.state:
            is_same_row = was.bad_row is not None and was.bad_row == absence.bad_row
            if is_same_row or was.cause == absence.cause or isinstance(error, LockedError):
                return
        yield from self.leave(name, absence)

    def _bare(self, name: str) -> Table:
        """Without its columns, which may be unknown by now, or not fit to be shown."""
        was = noted_table(self.notes.shapes.get(name)) or self.selected.get(name)
        owner, _, table = name.partition(".")
        return Table(was.owner, was.name, ()) if was else Table(owner, table, ())

    def _note(self, notes: CatalogNotes) -> None:
        if notes != self.position.notes:
            self.position = replace(self.position, notes=notes)

    def _publish(self, table: Table, change: SchemaChange, notes: CatalogNotes) -> Iterator[Batch]:
        before, self.position = self.position, replace(self.position, notes=notes)
        record = Change(Op.DDL, table, 0, None, None, change.to_json(table.name))
        yield [Transaction.made_of([record], before, self.position), Flush()]


def _absence(state: TableState, cause: str = "") -> Absence:
    return Absence(state, int(time.time()), cause)
