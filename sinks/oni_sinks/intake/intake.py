"""Hands records to the target's open transaction, as runs of changes of one manner."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from oni_shared.record import Op
from oni_sinks.dialects.base import TableName
from oni_sinks.drivers.base import Target
from oni_sinks.intake.alterations import Alterations
from oni_sinks.intake.group_filter import GroupFilter
from oni_sinks.intake.holds import Holds
from oni_sinks.intake.images import Images
from oni_sinks.intake.tables import Tables
from oni_sinks.planning.changes import CONVERGE, OVERWRITE, STRICT, Manner, RowChange
from oni_sinks.planning.rules import TableRules
from oni_sinks.reading.merge import Entry
from oni_sinks.writing.replica import Replica
from oni_sinks.writing.transaction import TargetTransaction

_APART = {Op.READ.value, Op.LOAD_BEGIN.value, Op.LOAD_END.value, Op.DDL.value}


class Intake:
    def __init__(
        self,
        target: Target,
        tables: Tables,
        transaction: TargetTransaction,
        on_meeting: Callable[[list[Entry]], None] | None = None,
        catching_up_to: Mapping[int, int] | None = None,
    ) -> None:
        """`on_meeting` gets the first record of tables that are new, before any is written."""
        sink = target.config.sink
        self._tables = tables
        self._transaction = transaction
        self._on_meeting = on_meeting
        self.holds, self._is_catching_up = Holds(tables, catching_up_to), catching_up_to is not None
        self._filter = GroupFilter(sink, tables, self.holds)
        self._alterations = Alterations(target, tables, transaction)
        self._images = Images(target, reads_sql=sink.apply == "statements")
        self._usual = CONVERGE if sink.on_conflict == "converge" else STRICT

    def apply(self, entries: Sequence[Entry], converge_until: int = 0, unfinished: int = 0) -> None:
        """Marks up to `converge_until` were applied before. More of `unfinished` is to come."""
        tables = self._tables
        if entries and (entries[0].mark <= converge_until or self._is_catching_up):
            entries = list(self._alterations.history.updated(tables.registry.stream, entries))
        entries, described = self._ours(entries)
        while self.holds.deferred:
            self._alterations.defer(self.holds.deferred.pop(0))
        while self.holds.freed:
            self._alterations.prepare_for_load(self.holds.freed.pop(0))
        if self._on_meeting:
            self._on_meeting(tables.meet(described, self._transaction.release_locks))
        for manner, op, run in self._runs(entries, converge_until):
            if op == Op.DDL:
                for entry in run:
                    self._alterations.apply(entry)
            elif op == Op.LOAD_END:
                for entry in run:
                    self.holds.note_load(entry)
                    loaded = f"Loaded {tables.replica(entry).name}."
                    self._transaction.log_at_commit(logging.INFO, loaded)
            else:
                self._write(run, manner, op, unfinished)

    def report(self) -> None:
        """Call after a commit."""
        self._images.text.report()

    def _ours(self, entries: Iterable[Entry]) -> tuple[list[Entry], list[Entry]]:
        """And those of them that describe a table."""
        ours, described, takes_all = [], [], self._filter.takes_all
        for entry in entries:
            takes_all = takes_all and not entry.overlap
            if takes_all or self._filter.admits(entry):
                ours.append(entry)
                if entry.schema is not None and entry.op != Op.DDL:
                    described.append(entry)
        return ours, described

    def _runs(
        self, entries: Iterable[Entry], converge_until: int
    ) -> list[tuple[Manner, str, list[Entry]]]:
        """Each has one manner, and is of row changes or else of one op."""
        runs, run = [], list[Entry]()
        last_manner = last_op = None
        for entry in entries:
            op = entry.op if entry.op in _APART else ""
            if op or entry.mark <= converge_until or (entry.overlap and entry.header.load is None):
                manner = OVERWRITE
            else:
                is_during_load = entry.overlap and self._filter.overlaps(entry.header)
                manner = CONVERGE if is_during_load else self._usual
            if manner is not last_manner or op != last_op:
                last_manner, last_op, run = manner, op, []
                runs.append((manner, op, run))
            run.append(entry)
        return runs

    def _write(self, entries: Iterable[Entry], manner: Manner, op: str, unfinished: int) -> None:
        rebound = self._tables.rebound
        changes = self._changes(entries)
        for change in changes if op == Op.LOAD_BEGIN else ():
            self._tables.fillers.allow_emptying(change.table.name)
        for entry in entries if op == Op.LOAD_BEGIN else ():
            self.holds.note_load(entry)
        start = 0
        for end in _shape_changes(changes) if self._tables.rebound != rebound else ():
            self._transaction.write(changes[start:end], manner, changes[end].seq)
            start = end
        self._transaction.write(changes[start:] if start else changes, manner, unfinished)

    def _changes(self, entries: Iterable[Entry]) -> list[RowChange]:
        changes, tables = [], self._tables
        known: dict[str, tuple[Entry, Replica, bool]] = {}
        for entry in entries:
            first, table, has_key = known.get(entry.table, (entry, None, False))
            is_alike = first.partition == entry.partition and first.owner == entry.owner
            if table is None or entry.schema is not None or not is_alike:
                table = tables.replica(entry)
                known[entry.table] = entry, table, (has_key := bool(table.key))
            if has_key or tables.registry.lacks(table.name, entry):
                changes.append(self._images.change(table, entry))
        return changes


def _shape_changes(changes: Sequence[RowChange]) -> Iterator[int]:
    """The places at which a table has other columns than earlier in the run."""
    seen: dict[TableName, TableRules] = {}
    for place, change in enumerate(changes):
        if seen.setdefault(change.table.name, change.table) is not change.table:
            seen = {change.table.name: change.table}
            yield place
