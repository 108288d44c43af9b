"""The transactions of one reading. A crash between any two steps loses and repeats nothing.

1. Begin, and check that we still own our partitions.
2. Apply segments, up to one that ends a source transaction.
3. Write the checkpoint in the same transaction.
4. Commit the target.
5. Commit the offsets to Kafka, for its tools to show. The checkpoint is what counts.
"""

import logging
from collections.abc import Sequence
from itertools import chain, pairwise

from oni_shared.errors import DataError, OniError
from oni_shared.failpoints import failpoint
from oni_shared.record import Op
from oni_sinks.apply.changes import Changes
from oni_sinks.apply.checkpoint import Checkpoint
from oni_sinks.apply.refusals import Condemned, Refusals
from oni_sinks.apply.tables import Tables
from oni_sinks.drivers.base import Fault, Target, TargetError
from oni_sinks.reading.merge import Entry, Place, Segment
from oni_sinks.reading.reader import Reader

log = logging.getLogger(__name__)


class Session:
    def __init__(
        self,
        target: Target,
        checkpoint: Checkpoint,
        tables: Tables,
        reader: Reader,
        condemned: Condemned,
    ) -> None:
        self._target = target
        self._checkpoint = checkpoint
        self._tables = tables
        self._reader = reader
        self._refusals = Refusals(target.config.sink.on_error, tables.letters, condemned)
        self._changes = Changes(target, tables, self._refusals)
        self._places: dict[int, Place] = {}
        self._uncommitted = 0
        self.is_in_transaction = False
        self.committed = 0
        """Changes committed since the caller last cleared this."""

    def count_letters(self) -> int:
        """Call between transactions. An operator may have removed some from the target."""
        if not self._tables.letters:
            return 0
        self._target.begin()
        count = self._tables.letters.ledger.count()
        self._target.commit()
        return count

    def take(self, segments: Sequence[Segment]) -> None:
        """Commits what is whole, and leaves the rest in an open transaction."""
        start = 0
        is_shared = segments and segments[-1].mark.partitions > len(self._checkpoint.partitions)
        for n, (earlier, segment) in enumerate(pairwise(segments), 1):
            # An ALTER on a second connection would wait for our own locks.
            alters = segment.entries and segment.entries[0].body["op"] == Op.DDL
            # A table that has moved here may wait for another process, which may wait for us.
            if earlier.is_whole and (
                alters or (is_shared and not all(map(self._tables.has_met, segment.entries)))
            ):
                self._take(segments[start:n])
                start = n
        self._take(segments[start:])

    def _take(self, segments: Sequence[Segment]) -> None:
        gaps = ((n, gap) for n, s in enumerate(segments) if (gap := self._unaccepted_gap(s)))
        end, gap = next(gaps, (len(segments), None))
        whole = max((n + 1 for n in range(end) if segments[n].is_whole), default=0)
        if whole:
            self._apply(segments[:whole])
            self._commit(segments[whole - 1])
        if gap is not None:
            self._target.begin()
            self._checkpoint.stop_at_gap(gap.seq)
            self._target.commit()
            raise OniError(
                f"The producer was moved forward, and left out changes: {gap.body['detail']} "
                f"(transaction {gap.seq}). The target is complete up to there. To go on, run: "
                f"oni-sink {self._target.name} accept-gap. Then reload the tables (docs/load.md), "
                "or mend them with oni verify --repair."
            )
        if segments[whole:]:
            self._apply(segments[whole:])
        elif not segments and self.is_in_transaction:
            # The rest of a long transaction is slow to come. Show that we are not frozen.
            self._checkpoint.check()

    def _unaccepted_gap(self, segment: Segment) -> Entry | None:
        gap = _gap_of(segment)
        return gap if gap and gap.seq > self._checkpoint.accepted_gap else None

    def _apply(self, segments: Sequence[Segment]) -> None:
        if not self.is_in_transaction:
            self._target.begin()
            self.is_in_transaction = True
            self._checkpoint.check()
        entries = list(chain.from_iterable(s.entries for s in segments if not _gap_of(s)))
        self._tables.stream = segments[0].mark.stream
        others = set(range(segments[-1].mark.partitions)) - set(self._checkpoint.partitions)
        self._tables.others_partitions = others
        self._refusals.shares_topic = bool(others)
        unfinished = 0 if segments[-1].is_whole or not entries else entries[-1].seq
        self._changes.apply(entries, self._checkpoint.converge_until, unfinished)
        self._uncommitted += len(entries)
        for segment in segments:
            self._places |= segment.places
        if entries:
            failpoint("sink.applied")

    def _commit(self, last: Segment) -> None:
        places, self._places = self._places, {}
        count, self._uncommitted = self._uncommitted, 0
        self._tables.save()
        self._checkpoint.save(places, last.mark.source_time)
        if count:
            failpoint("sink.before_commit")
        try:
            self._target.commit()
        except TargetError as error:
            if error.fault is not Fault.DATA:
                raise
            raise DataError(
                f"The target refused to commit, at mark {last.mark.number}: {error}. "
                "Nothing since the last commit was applied. "
                "Mend the rows or drop that deferred constraint."
            ) from None
        self.is_in_transaction = False
        if count:
            failpoint("sink.after_commit")
            log.debug("Committed %d changes, up to mark %d.", count, last.mark.number)
        self.committed += count
        self._changes.report()
        self._refusals.report()
        self._reader.commit(places, has_changes=count > 0)


def _gap_of(segment: Segment) -> Entry | None:
    """A gap has its segment to itself."""
    return next((entry for entry in segment.entries[:1] if entry.body["op"] == Op.GAP), None)
