"""The transactions of one reading. A crash between any two steps loses and repeats nothing.

1. Begin, and check that we still own our partitions, and that they stand where we left them.
2. Apply segments, up to one that ends a source transaction.
3. Write the checkpoint in the same transaction.
4. Commit the target.
5. Commit the offsets to Kafka, for its tools to show. The checkpoint is what counts.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from oni_shared.failpoints import failpoint
from oni_shared.record import Op
from oni_sinks.applying.liaison import Liaison
from oni_sinks.applying.sharing import check_sharing
from oni_sinks.dead_letters.letters import DeadLetters
from oni_sinks.drivers.base import Target
from oni_sinks.intake.intake import Intake
from oni_sinks.intake.tables import Tables
from oni_sinks.reading.member import Member
from oni_sinks.reading.merge import Entry, ResumePoint, Segment
from oni_sinks.reading.start import GapError
from oni_sinks.state.checkpoint import Checkpoint
from oni_sinks.state.table_states import Phase
from oni_sinks.writing.refusals import Condemned
from oni_sinks.writing.transaction import TargetTransaction

log = logging.getLogger(__name__)

# PostgreSQL has room for some 6,000 by default. Emptying a table takes several.
_MOST_LOCKS = 2500
_LOCKS = dict.fromkeys((Op.TRUNCATE.value, Op.LOAD_BEGIN.value), 5)


class Session:
    def __init__(
        self,
        target: Target,
        checkpoint: Checkpoint,
        tables: Tables,
        member: Member,
        condemned: Condemned,
        liaison: Liaison,
        catching_up_to: Mapping[int, int] | None = None,
    ) -> None:
        """Call within a transaction that holds the partitions.

        With `catching_up_to`, each partition's mark, it brings the resuming tables that far.
        """
        self.is_catching_up = catching_up_to is not None
        self.has_caught_up = False
        self._end = max((catching_up_to or {0: 0}).values())
        self._marks, self._liaison = catching_up_to or {}, liaison
        self.tables = tables
        self.letters = DeadLetters(target, tables.group)
        self._target = target
        self._checkpoint = checkpoint
        self._member = member
        self._transaction = TargetTransaction(
            target,
            checkpoint.check,
            self.letters,
            target.config.sink.on_error,
            condemned,
            tables.confirm,
        )
        self._intake = Intake(
            target, tables, self._transaction, partial(check_sharing, tables), catching_up_to
        )
        self._places: dict[int, ResumePoint] = {}
        self._uncommitted = 0
        self.committed = 0
        """Changes committed since the caller last cleared this."""
        self.has_advanced = False
        """It has moved the checkpoint."""

    @property
    def is_in_transaction(self) -> bool:
        return self._transaction.is_open

    @property
    def waiting(self) -> set[str]:
        """The tables that lack changes, and of which it has passed over more."""
        return set(self._intake.holds.waiting)

    def take(self, segments: Sequence[Segment]) -> None:
        """Commits what is whole, and leaves the rest in an open transaction."""
        if self.is_catching_up:
            segments = [segment for segment in segments if segment.mark.number <= self._end]
        start = 0
        for end in self._early_commits(segments):
            self._take(segments[start:end])
            start = end
        self._take(segments[start:])

    def _early_commits(self, segments: Sequence[Segment]) -> Iterator[int]:
        """The segments before which the target must have committed."""
        is_shared = segments and segments[-1].mark.partitions > len(self._checkpoint.partitions)
        locks: dict[str, int] = {}
        for n, segment in enumerate(segments if len(segments) > 1 else ()):
            own = {entry.table: _LOCKS.get(entry.op, 1) for entry in segment.described}
            locks |= own
            if (
                n
                and segments[n - 1].is_whole
                and (
                    # An ALTER on a second connection would wait for our own locks.
                    _alters(segment)
                    or _alters(segments[n - 1])
                    or self._frees_a_table(segment)
                    or sum(locks.values()) > _MOST_LOCKS
                    # A table that has moved here may wait for another process, and that for us.
                    or (is_shared and not all(map(self.tables.has_met, segment.described)))
                )
            ):
                locks = own
                yield n

    def _frees_a_table(self, segment: Segment) -> bool:
        """It may be altered first."""
        is_possible = self.tables.states.restricts and not self.is_catching_up
        return is_possible and any(entry.op == Op.LOAD_BEGIN for entry in segment.entries)

    def _take(self, segments: Sequence[Segment]) -> None:
        gaps = ((n, gap) for n, s in enumerate(segments) if (gap := self._unaccepted_gap(s)))
        end, gap = next(gaps, (len(segments), None))
        whole = max((n + 1 for n in range(end) if segments[n].is_whole), default=0)
        if whole:
            self._apply(segments[:whole])
            self._commit(segments[whole - 1])
        if gap is not None and self._liaison.reload_mark(segments[end].mark.stream) >= gap.mark:
            with self._target.transaction():
                self._checkpoint.check()
                self.tables.states.lack_changes(gap.mark)
            log.warning(
                "Going past the gap of transaction %d. Each table waits for its load.", gap.seq
            )
            self._take(segments[end:])
            return
        if gap is not None:
            with self._target.transaction():
                self._checkpoint.stop_at_gap(gap.seq)
            raise GapError(
                f"The producer was moved forward, and left out changes: {gap.detail} "
                f"(transaction {gap.seq}). The target is complete up to there. To go on, run: "
                "oni table reload all. Or, to keep the rows and mend them with oni verify "
                f"--repair: oni-sink {self._target.name} accept-gap."
            )
        if segments[whole:]:
            self._apply(segments[whole:])
        elif not segments and self.is_in_transaction:
            # The rest of a long transaction is slow to come. Show that we are not frozen.
            self._checkpoint.check()

    def _unaccepted_gap(self, segment: Segment) -> Entry | None:
        gap = _gap_of(segment)
        if gap is None or self.is_catching_up or gap.mark <= self.tables.states.lacks_changes_to:
            return None
        return gap if gap.seq > self._checkpoint.accepted_gap else None

    def _apply(self, segments: Sequence[Segment]) -> None:
        if not self.is_in_transaction:
            self._transaction.begin()
        elif not any(segment.entries for segment in segments):
            self._checkpoint.check()
        entries = list(chain.from_iterable(s.entries for s in segments if not _gap_of(s)))
        registry, last = self.tables.registry, segments[-1]
        registry.stream = self.letters.stream = segments[0].mark.stream
        owned = self._checkpoint.partitions
        registry.others_partitions = set(range(last.mark.partitions)).difference(owned)
        unfinished = 0 if last.is_whole or not entries else entries[-1].seq
        self._intake.apply(entries, self._checkpoint.converge_until, unfinished)
        self._uncommitted += len(entries)
        for segment in segments:
            self._places |= segment.places
        if entries:
            failpoint("sink.applied")

    def _commit(self, last: Segment) -> None:
        places, self._places = self._places, {}
        count, self._uncommitted = self._uncommitted, 0
        self._transaction.finish()
        if self.is_catching_up:
            self._advance_resuming(last.mark.number)
        self.tables.save()
        if not self.is_catching_up:
            self._checkpoint.save(places, last.mark.source_time)
        if count:
            failpoint("sink.before_commit")
        self._transaction.commit(f"mark {last.mark.number}")
        if count:
            failpoint("sink.after_commit")
            log.debug("Committed %d changes, up to mark %d.", count, last.mark.number)
        self.committed += count
        self.has_advanced = True
        self._intake.report()
        if not self.is_catching_up:
            self._member.commit(places, has_changes=count > 0)

    def _advance_resuming(self, mark: int) -> None:
        states = self.tables.states
        rows = [row for row in states.held(self._marks) if row.phase is Phase.RESUMING]
        for row in rows:
            reached = min(mark, self._marks[row.needed_partitions[-1]])
            states.put(replace(row, from_mark=max(reached, row.from_mark)))
        if mark >= self._end:
            states.lift(rows)
            self.has_caught_up = True
            self._transaction.log_at_commit(logging.INFO, f"Resumed {len(rows)} table(s).")


def _alters(segment: Segment) -> bool:
    return bool(segment.entries) and segment.entries[0].op == Op.DDL


def _gap_of(segment: Segment) -> Entry | None:
    """A gap has its segment to itself."""
    return next((entry for entry in segment.entries[:1] if entry.op == Op.GAP), None)
