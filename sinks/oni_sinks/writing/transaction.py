"""The target transaction through which the sink, a retry, a replay and a repair all write.

Source transactions are written together. If the target refuses that, they are halved until one
stands alone, and what no plan can write of that one is at fault. A source transaction that comes in
parts is written part by part until one cannot be. From there on it waits in a file for its end.
"""

import logging
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter

from oni_shared.errors import DataError
from oni_sinks.drivers.base import DataFaultError, Fault, Target, TargetError
from oni_sinks.planning.changes import Manner, RowChange
from oni_sinks.planning.rules import TableRules
from oni_sinks.planning.scratch import Scratch, Series
from oni_sinks.writing.attempt import Failure
from oni_sinks.writing.refusals import (
    Condemned,
    EndingRefusalError,
    Notice,
    Refusal,
    RefusedChangeError,
    Shelf,
    own_keys_advice,
    with_key,
)
from oni_sinks.writing.skipping import write_skipping
from oni_sinks.writing.spill import ChangeSeries, Spill
from oni_sinks.writing.writer import Run, Writer

log = logging.getLogger(__name__)

_SEQ = attrgetter("seq")
_MEMORY = Scratch()
_STOPPING = ("stop", "suspend_table")


@dataclass
class _Unfinished:
    seq: int
    manner: Manner
    is_partly_written: bool = False
    waiting: tuple[Spill, ChangeSeries] | None = None


class TargetTransaction:
    """One after another, on one connection. After an error, roll back or make a new one."""

    def __init__(
        self,
        target: Target,
        prove_footing: Callable[[], object],
        shelf: Shelf | None = None,
        on_error: str = "stop",
        condemned: Condemned | None = None,
        confirm: Callable[[set[TableRules]], None] = lambda tables: None,
    ) -> None:
        """`prove_footing` raises unless the target is as this writer left it, and keeps it so.

        `confirm` raises if these tables, of which one has refused a change, are no longer as known.
        """
        self._confirm = confirm
        self.is_open = False
        self._target = target
        self._prove_footing = prove_footing
        self._shelf = shelf or Shelf()
        self._writer = Writer(target, self._shelf)
        self._on_error = on_error
        self._condemned = {} if condemned is None else condemned
        self._unfinished: _Unfinished | None = None
        self._has_rows = False
        self._last_seq = 0
        self._notices: list[Notice] = []

    def begin(self) -> None:
        self._target.begin()
        self.is_open = True
        self._prove_footing()

    def write_as_one(self, changes: Sequence[RowChange], manner: Manner) -> None:
        """Source transactions that stand or fall together."""
        if changes:
            self._has_rows = True
            self._write_one(list(changes), manner, _MEMORY)

    def write(self, changes: Sequence[RowChange], manner: Manner, unfinished: int = 0) -> None:
        """`unfinished` is the source transaction of which more is to come, if there is one."""
        if changes:
            with self._condemning():
                self._write(changes, manner, unfinished)

    def _write(self, changes: Sequence[RowChange], manner: Manner, unfinished: int) -> None:
        self._has_rows, self._last_seq = True, changes[-1].seq
        if begun := self._unfinished:
            end = bisect_right(changes, begun.seq, key=_SEQ)
            if end == len(changes) and begun.seq == unfinished:
                self._write_part(begun, changes)
                return
            self.finish(changes[:end])
            changes = changes[end:]
        start = bisect_left(changes, unfinished, key=_SEQ) if unfinished else len(changes)
        self._write_whole(changes[:start], manner)
        if changes[start:]:
            self._unfinished = _Unfinished(unfinished, manner)
            self._write_part(self._unfinished, changes[start:])

    def finish(self, last_part: Sequence[RowChange] = ()) -> None:
        """The unfinished source transaction, if there is one, has no more changes than these."""
        if (begun := self._unfinished) is None:
            return
        with self._condemning():
            if begun.waiting:
                self._write_part(begun, last_part)
                spill, changes = begun.waiting
                self._write_one(changes, begun.manner, spill, begun.is_partly_written)
            elif last_part:
                self._write_one(list(last_part), begun.manner, _MEMORY, begun.is_partly_written)
        self._forget_unfinished()

    def commit(self, place: str = "") -> None:
        """`place` says how far it reaches, should the target refuse."""
        self.finish()
        try:
            self._target.commit()
        except DataFaultError as error:
            raise DataError(
                f"The target refused to commit{place and f' {place}'}: {error}. Nothing since the "
                "last commit was applied. Mend the rows or drop that deferred constraint."
            ) from None
        self.is_open = self._has_rows = False
        for level, message in self._notices:
            log.log(level, "%s", message)
        self._notices.clear()
        for seq in [seq for seq in self._condemned if seq <= self._last_seq]:
            del self._condemned[seq]

    def rollback(self) -> None:
        self._forget_unfinished()
        self._notices.clear()
        self.is_open = self._has_rows = False
        self._target.rollback()

    def release_locks(self) -> None:
        """Commits new tables, which hold several locks each, unless rows would go with them."""
        if not self._has_rows:
            self._target.commit()
            self.begin()

    def log_at_commit(self, level: int, message: str) -> None:
        self._notices.append((level, message))

    @contextmanager
    def _condemning(self) -> Iterator[None]:
        """The work is done again, and that source transaction is then set aside unwritten."""
        try:
            yield
        except EndingRefusalError as error:
            if self._on_error in _STOPPING or error.seq in self._condemned:
                raise
            self._condemned[error.seq] = error.entry.index, error.reason
            raise TargetError(Fault.TRANSIENT, error.reason) from None

    def _forget_unfinished(self) -> None:
        if self._unfinished and self._unfinished.waiting:
            self._unfinished.waiting[0].close()
        self._unfinished = None

    def _write_whole(self, changes: Sequence[RowChange], manner: Manner) -> None:
        if not changes:
            return
        changes, first, last = list(changes), changes[0].seq, changes[-1].seq
        if first == last:
            self._write_one(changes, manner, _MEMORY)
        elif any(first <= seq <= last for seq in self._condemned) or not (
            self._writer.write_several(self._writer.run_of(changes, manner, _MEMORY))
        ):
            half = bisect_left(changes, (first + last + 1) // 2, key=_SEQ)
            self._write_whole(changes[:half], manner)
            self._write_whole(changes[half:], manner)

    def _write_part(self, begun: _Unfinished, changes: Sequence[RowChange]) -> None:
        if begun.seq in self._condemned:
            self._set_aside_condemned(list(changes), begun.manner, _MEMORY)
            return
        if begun.waiting is None:
            if self._writer.write_part(self._writer.run_of(list(changes), begun.manner, _MEMORY)):
                begun.is_partly_written = True
                return
            spill = Spill(self._prove_footing)
            begun.waiting = spill, ChangeSeries(spill)
        for change in changes:
            begun.waiting[1].append(change)

    def _write_one(
        self,
        changes: Series[RowChange],
        manner: Manner,
        scratch: Scratch,
        is_partly_written: bool = False,
    ) -> None:
        seq = changes[0].seq
        if seq not in self._condemned:
            run = self._writer.run_of(changes, manner, scratch)
            if (failure := self._write_or_skip(run)) is None:
                return
            at_fault = changes[len(changes) - 1]
            if failure.place is not None and run.changes[failure.place].seq >= seq:
                at_fault = run.changes[failure.place]
            reason = with_key(at_fault, failure.reason) + own_keys_advice(at_fault.table, manner)
            if self._on_error in _STOPPING:
                raise RefusedChangeError(at_fault.entry, reason)
            self._condemned[seq] = at_fault.entry.index, reason
            if is_partly_written:
                raise TargetError(
                    Fault.TRANSIENT, f"transaction {seq} fails late, and must be set aside whole"
                )
        self._set_aside_condemned(changes, manner, scratch)

    def _write_or_skip(self, run: Run) -> Failure | None:
        skipped: Failure | Sequence[tuple[RowChange, str | None]]
        if self._on_error != "skip_statement":
            skipped = next(iter(self._writer.write_one(run)), [])
        else:
            skipped = write_skipping(self._writer, run, self._target.config.sink.max_dead_letters)
        if skipped:
            self._confirm({change.table for change in run.changes})
        if isinstance(skipped, Failure):
            return skipped
        refusals = [Refusal(change, why and with_key(change, why)) for change, why in skipped]
        if refusals:
            self._notices += self._shelf.set_aside(refusals, run.manner, is_whole=False)
        return None

    def _set_aside_condemned(
        self, changes: Series[RowChange], manner: Manner, scratch: Scratch
    ) -> None:
        for some in scratch.slices(changes):
            index, reason = self._condemned[some[0].seq]
            refusals = [Refusal(c, reason if c.entry.index == index else None) for c in some]
            self._notices += self._shelf.set_aside(refusals, manner, is_whole=True)
