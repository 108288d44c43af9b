"""Sorts the interleaved records of a CDC session into transactions, in commit order.

Records wait undecoded until their transaction commits, so a bad value that is rolled back is no
error. The stream may start before the position, and may repeat a stretch: a transaction is skipped
only for where it commits, never for where its rows lie.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from struct import Struct

from oni_producer.cdc.buffer import BufferPool, RecordBuffer
from oni_producer.cdc.changes import ChangeDecoder
from oni_producer.cdc.framing import (
    BEGINTX,
    COMMTX,
    DISCARD,
    RBTX,
    ROW_KINDS,
    TABSCHEMA,
    TIMEOUT,
    TRUNCATE,
    UPDAFT,
    UPDBEF,
    Framer,
    StreamError,
)
from oni_producer.cdc.incomplete import Salvage
from oni_producer.model.events import Change, Completeness, Progress, Transaction
from oni_producer.model.position import Commit, Position
from oni_producer.watching.channels import shown

log = logging.getLogger(__name__)

_CHANGE_KINDS = ROW_KINDS | {TRUNCATE}
_CHANGE = Struct(">16xQII")
_BEGIN = Struct(">16xQIqI")
_COMMIT = Struct(">16xQIq")
_LSN_AND_TXID = Struct(">16xQI")
_TABLE_ID = Struct(">16xI")
_TIMEOUT = Struct(">16xQ")
_ERROR = Struct(">16xIi")


class ErrorRecordError(StreamError):
    def __init__(self, code: int) -> None:
        super().__init__(f"the server reported CDC error {code}")
        self.code = code


@dataclass(slots=True)
class _Open:
    begin_lsn: int
    """When the BEGIN was not seen, a position from which the records come again."""
    records: RecordBuffer
    begun: bool = False
    started: int = 0
    uid: int = 0
    last_lsn: int = 0
    in_order: bool = True
    record_count: int = 0
    change_count: int = 0


class Assembler:
    """Serves one session. `live` says that a server is sending from `position` on.

    `expected` is a commit read earlier, which the stream must repeat before it may go further.
    """

    def __init__(
        self,
        decoder: ChangeDecoder,
        pool: BufferPool,
        position: Position,
        *,
        live: bool,
        expected: Commit | None = None,
        salvage: Salvage | None = None,
    ) -> None:
        self.framer = Framer()
        self.position = position
        self.highest_lsn = 0
        self.on_discard: Callable[[int], None] = lambda lsn: None
        self._decoder = decoder
        self._pool = pool
        self._live = live
        self._expected = expected
        self._salvage = salvage
        self._open: dict[int, _Open] = {}
        self._boundary = 0
        self._source_time: int | None = None
        self._resumed_at = position.restart_lsn
        # A recording can start after the position, and lack the rows of a transaction open there.
        self._may_lack_rows = not live and position.restart_lsn > 0

    @property
    def open_transactions(self) -> int:
        return len(self._open)

    def progress(self, *, idle: bool) -> Progress:
        return Progress(self.position, self._source_time, idle)

    def feed(self, data: bytes) -> Iterator[Transaction | Progress]:
        """The events that one read completes. Raises StreamError at `framer.offset`."""
        for kind, record in shown(self.framer.records(data)):
            if kind in _CHANGE_KINDS:
                self._buffer(kind, record)
            elif kind == BEGINTX:
                self._begin(*_BEGIN.unpack(record))
            elif kind == COMMTX:
                yield from self._commit(*_COMMIT.unpack(record))
            elif kind == RBTX:
                self._roll_back(*_LSN_AND_TXID.unpack(record))
                yield self.progress(idle=False)
            elif kind == DISCARD:
                self._discard(*_LSN_AND_TXID.unpack(record))
            elif kind == TABSCHEMA:
                self._decoder.announce(_TABLE_ID.unpack_from(record)[0], record)
            elif kind == TIMEOUT:
                (lsn,) = _TIMEOUT.unpack(record)
                if self._expected and lsn > self._expected.lsn:
                    raise _diverged(self._expected)
                self._advance(lsn, self.position.commit_lsn)
                yield self.progress(idle=self._live)
            else:
                raise ErrorRecordError(_ERROR.unpack(record)[1])

    def until_stopped(
        self, events: Iterator[Transaction | Progress]
    ) -> Iterator[Transaction | Progress]:
        """Passes this session's events on, and answers `Salvage.is_stopping` between them."""
        for event in events:
            yield event
            if self._salvage and self._salvage.is_stopping:
                yield from self.unfinished()
                yield self.progress(idle=True)

    def unfinished(self) -> Iterator[Transaction]:
        """What has been read of the open transactions, if it is wanted. They stay open."""
        # Until a replay has caught up, one that looks open may have been delivered whole.
        if self._salvage and self.highest_lsn >= self.position.commit_lsn:
            for txid, pending in self._open.items():
                status = Completeness.NO_COMMIT if pending.begun else Completeness.FRAGMENT
                yield from self._incomplete(status, txid, pending, self.position)

    def _incomplete(
        self,
        status: Completeness,
        txid: int,
        pending: _Open,
        before: Position,
        end: Commit | None = None,
    ) -> Iterator[Transaction]:
        """Either end of what was seen may fall between the halves of an update."""
        cut = int(any(kind == UPDAFT for _, kind, _, _ in islice(pending.records, 1)))
        count = pending.change_count - cut

        def changes() -> Iterator[Change]:
            return islice(self._decoder.changes(islice(pending.records, cut, None)), count)

        if count:
            uid, begin_lsn = (pending.uid, pending.begin_lsn) if pending.begun else (-1, 0)
            committed, commit_lsn = (end.time, end.lsn) if end else (0, 0)
            ends = pending.started, committed, begin_lsn, commit_lsn
            yield Transaction(
                txid, uid, *ends, count, changes, before, self.position, status=status
            )

    def _begin(self, lsn: int, txid: int, started: int, uid: int) -> None:
        self._note(lsn)
        if earlier := self._open.get(txid):
            # In a repeated stretch the earlier one begins again, or is yet to.
            if earlier.record_count and lsn > max(earlier.begin_lsn, earlier.last_lsn):
                raise StreamError(
                    f"transaction {txid} begins at LSN {lsn:#x}, but the last one of that id, "
                    "which changed rows, neither committed nor rolled back"
                )
            self._drop(txid)
        self._open[txid] = _Open(lsn, RecordBuffer(self._pool), True, started, uid)

    def _buffer(self, kind: int, record: bytes) -> None:
        lsn, txid, table_id = _CHANGE.unpack_from(record)
        layout = self._decoder.layout(table_id, kind)
        if layout is None:
            return
        pending = self._open.get(txid)
        if pending is None:
            pending = self._open[txid] = _Open(self.position.restart_lsn, RecordBuffer(self._pool))
        if lsn < pending.last_lsn:
            pending.in_order = False
        else:
            pending.last_lsn = lsn
        pending.record_count += 1
        pending.change_count += kind != UPDBEF
        pending.records.append((lsn, kind, layout, record))

    def _discard(self, lsn: int, txid: int) -> None:
        # One before the last delivered commit was reported when it was first read.
        if max(lsn, self.highest_lsn) >= self.position.commit_lsn:
            self.on_discard(lsn)
        if pending := self._open.get(txid):
            pending.last_lsn = min(pending.last_lsn, lsn)
            for _, kind, _, _ in pending.records.pop_from(lsn):
                pending.record_count -= 1
                pending.change_count -= kind != UPDBEF

    def _roll_back(self, lsn: int, txid: int) -> None:
        self._drop(txid)
        # A rollback behind the last boundary is a repeated one, and must not move the position.
        self._advance(min(lsn, self._boundary), self.position.commit_lsn)

    def _commit(self, lsn: int, txid: int, committed: int) -> Iterator[Transaction | Progress]:
        pending = self._open.get(txid)
        earlier = self.position
        if (expected := self._expected) and lsn >= expected.lsn:
            if (lsn, txid, committed) != (expected.lsn, expected.txid, expected.time):
                raise _diverged(expected)
            self._expected = None
        if lsn <= earlier.commit_lsn:
            # A repeated commit cannot end a later transaction that has reused its id.
            if not (pending and pending.begun and pending.begin_lsn > lsn):
                self._drop(txid)
            self._advance(lsn, earlier.commit_lsn)
            return
        if not (pending and pending.begun) and (
            self._live or self._may_lack_rows or (pending and pending.record_count)
        ):
            yield from self._commit_without_beginning(Commit(0, lsn, txid, committed))
            return
        if pending is not None:
            self._check_whole(pending, txid, lsn)
        self._open.pop(txid, None)
        commit = Commit(pending.begin_lsn, lsn, txid, committed) if pending else None
        self._advance(lsn, lsn, commit)
        self._source_time = committed
        if pending is None or not pending.record_count:
            yield self.progress(idle=False)
        else:
            restart_lsn = min(pending.begin_lsn, self.position.restart_lsn)
            yield Transaction(
                txid,
                pending.uid,
                pending.started,
                committed,
                pending.begin_lsn,
                lsn,
                pending.change_count,
                partial(self._decoder.changes, pending.records),
                Position(restart_lsn, earlier.commit_lsn, earlier.last_commit, earlier.notes),
                self.position,
            )
        if pending is not None:
            pending.records.close()

    def _commit_without_beginning(self, end: Commit) -> Iterator[Transaction | Progress]:
        gap = (
            f"{end.txid} commits at LSN {end.lsn:#x}, but its beginning is not in the stream, so "
            "some of its changes may be missing"
        )
        earlier, pending = self.position, self._open.pop(end.txid, None)
        goes_on = self._salvage and self._salvage.passes_gaps
        if goes_on:
            log.warning("Transaction %s.", gap)
            self._advance(end.lsn, end.lsn)
        if self._salvage and pending:
            yield from self._incomplete(Completeness.NO_BEGIN, end.txid, pending, earlier, end)
            pending.records.close()
        if not goes_on:
            raise StreamError(f"transaction {gap}")
        yield self.progress(idle=False)

    def _check_whole(self, pending: _Open, txid: int, lsn: int) -> None:
        if pending.begun and not pending.in_order:
            raise StreamError(
                f"transaction {txid} commits at LSN {lsn:#x}, but its records are out of order"
            )
        if pending.record_count and not pending.change_count:
            # Only UPDBEF records are left, and pairing the first one says so.
            next(self._decoder.changes(pending.records))

    def _drop(self, txid: int) -> None:
        if pending := self._open.pop(txid, None):
            pending.records.close()

    def _note(self, lsn: int) -> None:
        if lsn > self.highest_lsn:
            self.highest_lsn = lsn
        if lsn <= self._resumed_at:
            self._may_lack_rows = False

    def _advance(self, boundary: int, commit_lsn: int, commit: Commit | None = None) -> None:
        """Move to a commit or a TIMEOUT. The position holds still while a replay catches up."""
        if boundary:
            self._note(boundary)
        self._boundary = boundary
        position = self.position
        caught_up = boundary >= position.restart_lsn and boundary >= commit_lsn
        if caught_up or commit_lsn > position.commit_lsn:
            restart_lsn = min([boundary, *[other.begin_lsn for other in self._open.values()]])
            last_commit = commit or position.last_commit
            self.position = Position(restart_lsn, commit_lsn, last_commit, position.notes)


def _diverged(expected: Commit) -> StreamError:
    return StreamError(
        f"the log has diverged from the one that was read: it lacks the commit at LSN "
        f"{expected.lsn:#x}, as after a restore or a failover that lost transactions"
    )
