"""Applies dead letters again. It may run beside the sinks, which wait for each transaction."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from oni_shared.core.image import AnyRow
from oni_sinks.dead_letters.letters import DeadLetters, what_is_left
from oni_sinks.dead_letters.store import Letter, LetterId, Superseded, entry_of, was_converging
from oni_sinks.drivers.base import Target
from oni_sinks.intake.images import Images
from oni_sinks.intake.tables import Tables
from oni_sinks.planning.changes import CATCH_UP, STRICT, RowChange, is_same_row
from oni_sinks.schema_changes.history import History
from oni_sinks.state.checkpoint import Checkpoint
from oni_sinks.writing.finding import has_row
from oni_sinks.writing.refusals import RefusedChangeError, with_key
from oni_sinks.writing.replica import replica_of
from oni_sinks.writing.statements import for_rows
from oni_sinks.writing.transaction import TargetTransaction


class Outcome(NamedTuple):
    applied: int
    superseded: int


class Retrier:
    def __init__(self, target: Target, group: str) -> None:
        self._target = for_rows(target)
        self._images = Images(target)
        self._history = History(target, group)
        with target.transaction():
            self._tables = Tables(target, group)
            self._letters = DeadLetters(target, group)
        hold_sinks = Checkpoint(target, group).hold_sinks
        self._transaction = TargetTransaction(target, hold_sinks, self._letters)

    def retry_each(
        self, transactions: Iterable[tuple[str, int]]
    ) -> Iterator[tuple[int, Outcome | RefusedChangeError]]:
        """Those that fail alone may need each other, or a later one, and get another chance."""
        refused: dict[str, list[int]] = {}
        for stream, seq in transactions:
            try:
                yield from self.retry(stream, seq).items()
            except RefusedChangeError:
                refused.setdefault(stream, []).append(seq)
        for stream, seqs in refused.items():
            try:
                yield from self.retry(stream, *seqs).items()
            except RefusedChangeError:
                for seq in seqs:
                    try:
                        yield from self.retry(stream, seq).items()
                    except RefusedChangeError as error:
                        yield seq, error

    def retry(self, stream: str, *seqs: int) -> dict[int, Outcome]:
        """Source transactions, oldest first, all or none. Raises RefusedChangeError."""
        self._transaction.begin()
        self._letters.stream = stream
        self._history.forget()
        letters = {seq: self._letters.store.read(stream_id=stream, seq=seq) for seq in seqs}
        try:
            left = {seq: self._left(stream, own) for seq, own in letters.items()}
            changes = [change for own in left.values() for change in own]
            every = [letter for own in letters.values() for letter in own]
            converges = any(map(was_converging, every))
            if not converges:
                self._refuse_changed_rows(changes)
            self._transaction.write_as_one(changes, CATCH_UP if converges else STRICT)
        except RefusedChangeError:
            # No row was written, and the tables that were met must stay as they are remembered.
            self._transaction.commit()
            raise
        self._letters.remove(list(map(LetterId.of, every)))
        self._transaction.commit()
        self._images.text.report()
        return {seq: Outcome(len(own), len(letters[seq]) - len(own)) for seq, own in left.items()}

    def _left(self, stream: str, letters: Sequence[Letter]) -> list[RowChange]:
        left: list[RowChange] = []
        for letter in letters:
            superseded = Superseded(letter["superseded"])
            if Superseded.EMPTIED in superseded:
                continue
            entry = self._history.update(stream, entry_of(letter))
            change = self._images.change(self._tables.replica(entry), entry)
            if change.empties and superseded:
                raise RefusedChangeError(
                    entry,
                    "the table has had newer rows since, which must stay. Reload it or run "
                    "oni verify --repair, and drop this transaction",
                )
            left += filter(None, [what_is_left(change, letter)])
        return left

    def _refuse_changed_rows(self, changes: Sequence[RowChange]) -> None:
        """A hand may have written a newer row, which no letter knows of."""
        written: dict[tuple[Any, ...], list[AnyRow]] = {}
        for change in changes:
            table, before, after = change.table, change.before, change.after
            if not table.key:
                continue
            if before is not None:
                own = written.get((table.name, table.key_of(before)), ())
                lags = self._letters.lagging(table, change.seq)
                is_known = any(is_same_row(before, row) for row in reversed(own))
                if not (is_known or (lags and lags(before))) and not has_row(
                    self._target, replica_of(table), before
                ):
                    reason = "the target's row is not the one that this change saw. Drop the letter"
                    raise RefusedChangeError(change.entry, with_key(change, reason))
            if after is not None:
                written.setdefault((table.name, table.key_of(after)), []).append(after)
