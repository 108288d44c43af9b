"""Counts and shows what goes into an output, and so sees values only after their transforms."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from oni_producer.model.events import Change, Completeness, Progress, Transaction
from oni_producer.model.position import Position
from oni_producer.model.source import OutputInterruptedError
from oni_producer.outputs.base import Output
from oni_producer.watching.channels import DETAIL, SQL, TRACE, show_change
from oni_producer.watching.stats import Stats
from oni_shared.informix.errors import ConnectionLostError


class ObservedOutput:
    def __init__(self, output: Output, stats: Stats) -> None:
        self._output = output
        self._stats = stats
        self._counted_lsn = -1

    def open(self) -> Position:
        TRACE.log("open()")
        try:
            position = self._output.open()
        except OutputInterruptedError:
            self._stats.failed("output")
            raise
        self._stats.recovered("output")
        self._stats.set_position(position.restart_lsn, position.commit_lsn, None)
        return position

    def write(self, event: Transaction | Progress) -> None:
        try:
            if isinstance(event, Transaction):
                self._write_transaction(event)
            else:
                self._output.write(event)
                at = event.position
                self._stats.set_position(at.restart_lsn, at.commit_lsn, event.source_time)
                self._stats.set_tables_to_load(len(at.load.tables) if at.load else 0)
        except OutputInterruptedError:
            self._stats.failed("output")
            raise
        except ConnectionLostError:
            # A large object is fetched from the source while the output reads its change.
            self._stats.failed("source")
            raise

    def flush(self) -> None:
        TRACE.log("flush()")
        try:
            self._output.flush()
        except OutputInterruptedError:
            self._stats.failed("output")
            raise

    def summary(self) -> str:
        return self._output.summary()

    def close(self) -> None:
        TRACE.log("close()")
        self._output.close()

    def _write_transaction(self, event: Transaction) -> None:
        TRACE.log("write(txid=%d, lsn=%#x, changes=%d)", event.txid, event.commit_lsn, event.count)
        tally = _Tally(event.changes)
        self._output.write(event.with_changes(tally.changes))
        if event.status is not Completeness.COMPLETE:
            return
        # After an interruption, the source repeats what the output had not yet stored.
        if event.commit_lsn > self._counted_lsn or not event.is_logged:
            self._stats.add_transaction(tally.by_op)
        if event.is_logged:
            self._counted_lsn = max(self._counted_lsn, event.commit_lsn)
        self._stats.set_position(event.after.restart_lsn, event.after.commit_lsn, event.committed)


class _Tally:
    """Takes each change once, however often the outputs read the transaction."""

    def __init__(self, read: Callable[[], Iterator[Change]]) -> None:
        self.by_op: dict[str, int] = defaultdict(int)
        self._read = read
        self._seen = 0

    def changes(self) -> Iterator[Change]:
        by_op, shows = self.by_op, SQL.is_on or DETAIL.is_on
        for number, change in enumerate(self._read(), 1):
            if number > self._seen:
                self._seen = number
                by_op[change.op] += 1
                if shows:
                    show_change(change)
            yield change
