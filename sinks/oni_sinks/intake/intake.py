"""Hands records to the target's open transaction, as runs of changes of one manner."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import filterfalse, groupby
from operator import attrgetter

from oni_shared.record import Op
from oni_sinks.dialects.base import TableName
from oni_sinks.drivers.base import Target
from oni_sinks.intake.group_filter import GroupFilter
from oni_sinks.intake.images import Images
from oni_sinks.intake.tables import Tables
from oni_sinks.planning.changes import CONVERGE, OVERWRITE, STRICT, Manner, RowChange
from oni_sinks.planning.rules import TableRules
from oni_sinks.reading.merge import Entry, described
from oni_sinks.schema_changes.alterations import Alterations
from oni_sinks.writing.transaction import TargetTransaction

_APART = {Op.READ.value, Op.LOAD_BEGIN.value, Op.LOAD_END.value, Op.DDL.value}


class Intake:
    def __init__(
        self,
        target: Target,
        tables: Tables,
        transaction: TargetTransaction,
        on_meeting: Callable[[list[Entry]], None] | None = None,
    ) -> None:
        """`on_meeting` gets the first record of tables that are new, before any is written."""
        sink = target.config.sink
        self._tables = tables
        self._transaction = transaction
        self._on_meeting = on_meeting
        self._filter = GroupFilter(sink, tables)
        self._alterations = Alterations(target, tables.group, tables.naming)
        self._images = Images(target, reads_sql=sink.apply == "statements")
        self._usual = CONVERGE if sink.on_conflict == "converge" else STRICT

    def apply(self, entries: Sequence[Entry], converge_until: int = 0, unfinished: int = 0) -> None:
        """Marks up to `converge_until` were applied before. More of `unfinished` is to come."""
        tables = self._tables
        if entries and entries[0].mark <= converge_until:
            entries = list(self._alterations.history.updated(tables.registry.stream, entries))
        is_plain = self._filter.takes_all and _are_alike(entries, converge_until)
        if not is_plain:
            entries = list(self._filter.ours(entries))
        if self._on_meeting:
            rows = (entry for entry in described(entries) if entry.body["op"] != Op.DDL)
            self._on_meeting(tables.meet(rows, self._transaction.release_locks))

        def kind(entry: Entry) -> tuple[Manner, str]:
            op = entry.body["op"]
            return self._manner(entry, converge_until), op if op in _APART else ""

        for (manner, op), run in (
            [((self._usual, ""), entries)] if is_plain else groupby(entries, kind)
        ):
            if op == Op.DDL:
                for entry in run:
                    self._alter(entry)
            elif op == Op.LOAD_END:
                for entry in run:
                    loaded = f"Loaded {tables.replica(entry).name}."
                    self._transaction.log_at_commit(logging.INFO, loaded)
            else:
                self._write(run, manner, op, unfinished)

    def report(self) -> None:
        """Call after a commit."""
        self._images.text.report()

    def _manner(self, entry: Entry, converge_until: int) -> Manner:
        header = entry.header
        is_repeated = entry.mark <= converge_until or (header.overlap and header.load is None)
        if is_repeated or entry.body["op"] in _APART:
            return OVERWRITE
        return CONVERGE if self._filter.overlaps(header) else self._usual

    def _alter(self, entry: Entry) -> None:
        name = entry.body["owner"], entry.body["table"]
        self._tables.fillers.check(self._tables.naming.target_name(*name), entry.header.database)
        self._alterations.apply(self._tables.registry.stream, entry)
        self._tables.forget(*name)

    def _write(self, entries: Iterable[Entry], manner: Manner, op: str, unfinished: int) -> None:
        rebound = self._tables.rebound
        changes = list(self._changes(entries))
        for change in changes if op == Op.LOAD_BEGIN else ():
            self._tables.fillers.allow_emptying(change.table.name)
        start = 0
        for end in _shape_changes(changes) if self._tables.rebound != rebound else ():
            self._transaction.write(changes[start:end], manner, changes[end].seq)
            start = end
        self._transaction.write(changes[start:] if start else changes, manner, unfinished)

    def _changes(self, entries: Iterable[Entry]) -> Iterator[RowChange]:
        replica_of, takes_plain = self._tables.replica, not self._images.checks_all_text
        new = tuple.__new__
        for entry in entries:
            table = replica_of(entry)
            if not (table.key or self._tables.registry.lacks(table.name, entry)):
                continue
            if takes_plain and (images := entry.images):
                yield new(RowChange, (table, images[0], images[1], entry[0], entry))
            else:
                yield self._images.change(table, entry)


def _are_alike(entries: Sequence[Entry], converge_until: int) -> bool:
    """Whether they are all new row changes, as nearly always."""
    for entry in filterfalse(attrgetter("images"), entries):
        if entry.header.overlap or entry.body["op"] in _APART:
            return False
    return bool(entries) and entries[0].mark > converge_until


def _shape_changes(changes: Sequence[RowChange]) -> Iterator[int]:
    """The places at which a table has other columns than earlier in the run."""
    seen: dict[TableName, TableRules] = {}
    for place, change in enumerate(changes):
        if seen.setdefault(change.table.name, change.table) is not change.table:
            seen = {change.table.name: change.table}
            yield place
