"""Applies dead letters again. It may run beside the sinks, which wait for each transaction."""

from collections.abc import Sequence
from typing import NamedTuple

from oni_sinks.apply.changes import Changes
from oni_sinks.apply.checkpoint import Checkpoint
from oni_sinks.apply.letters import LetterId, Superseded, entry_of
from oni_sinks.apply.refusals import Refusals, RefusedChangeError
from oni_sinks.apply.replica import Change
from oni_sinks.apply.rows import RowWriter
from oni_sinks.apply.tables import Tables
from oni_sinks.apply.writer import Writer
from oni_sinks.drivers.base import Fault, Target, TargetError


class Outcome(NamedTuple):
    applied: int
    superseded: int


class Retrier:
    def __init__(self, target: Target, group: str) -> None:
        self._target = target
        self._group = group
        self._checkpoint = Checkpoint(target, group, ())

    def retry(self, stream: str, seq: int) -> Outcome:
        """One source transaction, whole or not at all. Raises RefusedChangeError."""
        self._target.begin()
        try:
            self._checkpoint.hold_sinks()
            outcome = self._apply(stream, seq)
            self._target.commit()
        except RefusedChangeError:
            self._target.rollback()
            raise
        return outcome

    def _apply(self, stream: str, seq: int) -> Outcome:
        tables = Tables(self._target, self._group)
        rows = tables.letters.ledger.select(stream_id=stream, seq=seq)
        reader = Changes(self._target, tables)
        update = reader.alterations.history.update
        left = (
            _what_is_left(
                reader.change(update(stream, entry_of(row))), Superseded(row["superseded"])
            )
            for row in rows
            if row["superseded"] != Superseded.BOTH
        )
        changes = [change for change in left if change is not None]
        self._refuse_changed_rows(changes)
        Writer(self._target, Refusals()).write(changes, converge=False)
        tables.letters.remove(list(map(LetterId.of, rows)))
        tables.letters.note_applied(stream, changes)
        reader.report()
        return Outcome(len(changes), len(rows) - len(changes))

    def _refuse_changed_rows(self, changes: Sequence[Change]) -> None:
        """A hand or a repair may have written a newer row, which no letter knows of."""
        rows = RowWriter(self._target)
        written = set()
        for replica, before, after, entry in changes:
            if not replica.key:
                continue
            if before and (replica, *map(before.get, replica.key)) not in written:
                try:
                    is_unchanged = rows.has_exactly(replica, before)
                except TargetError as error:
                    if error.fault is not Fault.DATA:
                        raise
                    raise RefusedChangeError(entry, str(error)) from None
                if not is_unchanged:
                    raise RefusedChangeError(
                        entry,
                        "the target's row is not the one that this change saw. "
                        "Retry the earlier letters first, or drop this one",
                    )
            if after:
                written.add((replica, *map(after.get, replica.key)))


def _what_is_left(change: Change, superseded: Superseded) -> Change | None:
    """Of a row that moved, one end can be superseded and the other not."""
    if not superseded:
        return change
    before = None if Superseded.OLD in superseded else change.before
    after = None if Superseded.NEW in superseded else change.after
    return change._replace(before=before, after=after) if before or after else None
