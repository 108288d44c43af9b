"""Writes a run of changes in the quickest way that the target takes.

The net effect is tried first. It can fail where the changes in order would not, as when a row
takes a unique value that another gave up. So a run that fails is halved between source
transactions, and a single transaction that fails is applied in order. What fails then is at fault.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from oni_sinks.apply.fit import refuse_folding_keys
from oni_sinks.apply.plan import plan
from oni_sinks.apply.refusals import Refusals
from oni_sinks.apply.replica import Change
from oni_sinks.apply.rows import ConvergingWriter, RowWriter
from oni_sinks.apply.statements import InliningTarget
from oni_sinks.drivers.base import Fault, Target, TargetError

_Write = Callable[[RowWriter, Sequence[Change]], None]


class Writer:
    def __init__(self, target: Target, refusals: Refusals) -> None:
        self._target = target
        self._refusals = refusals
        self._sends_statements = target.config.sink.apply == "statements"
        self._rows_target = InliningTarget(target) if self._sends_statements else target
        self._unfinished = 0

    def write(self, changes: Sequence[Change], converge: bool, unfinished: int = 0) -> None:
        """`unfinished` is the source transaction of which more is to come, if there is one."""
        if not changes:
            return
        self._unfinished = unfinished
        if not converge:
            rows = RowWriter(self._rows_target)
            (self._write_statements if self._sends_statements else self._write)(rows, changes)
            return
        for replica in {change.replica for change in changes}:
            refuse_folding_keys(replica)
        with self._foreign_keys_suspended(changes):
            self._write(ConvergingWriter(self._rows_target), changes)

    def _failure(self, write: _Write, rows: RowWriter, changes: Sequence[Change]) -> str | None:
        is_whole = changes[-1].entry.seq != self._unfinished
        return self._target.refusal(lambda: write(rows, changes), checks_deferred=is_whole)

    def _write_statements(self, rows: RowWriter, changes: Sequence[Change]) -> None:
        """A statement a change. Keys that shift collide on the way, and need the net effect."""
        if self._failure(_write_each, rows, changes):
            self._write(rows, changes)

    def _write(self, rows: RowWriter, changes: Sequence[Change]) -> None:
        if not self._failure(_write_planned, rows, changes):
            return
        first, last = changes[0].entry.seq, changes[-1].entry.seq
        if first == last:
            self._write_singly(rows, changes)
            return
        half = bisect_left(changes, (first + last + 1) // 2, key=lambda change: change.entry.seq)
        self._write(rows, changes[:half])
        self._write(rows, changes[half:])

    def _write_singly(self, rows: RowWriter, changes: Sequence[Change]) -> None:
        at_fault: Change | None = None

        def write(rows: RowWriter, changes: Sequence[Change]) -> None:
            nonlocal at_fault
            for change in changes:
                at_fault = change
                if self._refusals.skips_statements:
                    self._skip_if_refused(rows, change)
                else:
                    rows.one(change)
            at_fault = None

        if reason := self._failure(write, rows, changes):
            reason = reason if at_fault else f"at its transaction's end, {reason}"
            self._refusals.refuse(at_fault or changes[-1], reason, whole=True)

    def _skip_if_refused(self, rows: RowWriter, change: Change) -> None:
        try:
            with self._target.savepoint("oni_row"):
                rows.one(change)
        except TargetError as error:
            if error.fault is not Fault.DATA:
                raise
            self._refusals.refuse(change, str(error))

    @contextmanager
    def _foreign_keys_suspended(self, changes: Sequence[Change]) -> Iterator[None]:
        """Old changes meet newer rows, so a parent may be gone or a child still there."""
        linked = next((c.replica for c in changes if c.replica.layout.has_foreign_keys), None)
        if linked is None:
            yield
            return
        dialect = self._target.dialect
        need = f"{linked.name} has foreign keys, which must be suspended while the sink converges"
        if dialect.suspend_foreign_keys is None:
            raise TargetError(
                Fault.CONFIGURATION,
                f"{need}, and {dialect.name} cannot do that for one session. "
                "Drop them until it has caught up",
            )
        suspend, restore = dialect.suspend_foreign_keys
        try:
            self._target.execute(suspend)
        except TargetError as error:
            if error.fault is not Fault.CONFIGURATION:
                raise
            raise TargetError(
                error.fault, f"{need}: {error}. That takes {dialect.suspend_needs}"
            ) from None
        yield
        self._target.execute(restore)


def _write_each(rows: RowWriter, changes: Sequence[Change]) -> None:
    for change in changes:
        rows.one(change)


def _write_planned(rows: RowWriter, changes: Sequence[Change]) -> None:
    nets, in_order = plan(changes)
    # Rows that nothing refers to go first, and free their unique values. Others go last.
    for net in nets:
        if not net.replica.layout.has_children:
            rows.delete(net.replica, net.deletes)
    for net in nets:
        rows.insert(net.replica, net.inserts)
        rows.update(net.replica, net.updates)
    for net in reversed(nets):
        if net.replica.layout.has_children:
            rows.delete(net.replica, net.deletes)
    for run in in_order:
        rows.in_order(run)
