"""Sorts the interleaved records of a CDC session into transactions, in commit order.

Records wait undecoded until their transaction commits, so a bad value that is rolled back is no
error. The stream may start before the position, and may repeat a stretch: a transaction is skipped
only for where it commits, never for where its rows lie.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from struct import Struct

from oni_producer.cdc.buffer import BufferPool, RecordBuffer
from oni_producer.cdc.changes import ChangeDecoder
from oni_producer.cdc.open_transactions import OpenTransaction, OpenTransactions
from oni_producer.model.events import Batch, Completeness, Event, Progress, Transaction
from oni_producer.model.gathering import batched, gathered
from oni_producer.model.position import Commit, Position
from oni_producer.model.roles import Salvage
from oni_producer.watching.channels import CDC, HEX, show_record
from oni_shared.core import framing as kinds
from oni_shared.core.framing import TIMEOUT_BYTES, Framer, StreamError

log = logging.getLogger(__name__)

_CHANGES = {kinds.INSERT, kinds.DELETE, kinds.UPDBEF, kinds.UPDAFT, kinds.TRUNCATE}
_unpack_change = Struct(">16xQII").unpack_from
_unpack_begin = Struct(">16xQIqI").unpack
_unpack_commit = Struct(">16xQIq").unpack
_unpack_lsn_and_txid = Struct(">16xQI").unpack
_unpack_table_id = Struct(">16xI").unpack_from
_unpack_timeout = Struct(">16xQ").unpack
_unpack_error = Struct(">16xIi").unpack


class ErrorRecordError(StreamError):
    def __init__(self, code: int) -> None:
        super().__init__(f"the server reported CDC error {code}")
        self.code = code


class Assembler:
    """Serves one session. `live` says that a server is sending from `position` on.

    `expected` is a commit read earlier, which the stream must repeat before it may go further.
    """

    def __init__(
        self,
        decoder: ChangeDecoder,
        pool: BufferPool,
        position: Position,
        salvage: Salvage = Salvage.NOTHING,
        expected: Commit | None = None,
        *,
        live: bool,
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
        self._open = OpenTransactions()
        self._boundary = self._timeouts = 0
        self._source_time: int | None = None
        self._resumed_at = position.restart_lsn
        # A recording can start after the position, and lack the rows of a transaction open there.
        self._may_lack_rows = not live and position.restart_lsn > 0

    @property
    def open_transactions(self) -> int:
        return len(self._open.by_id)

    @property
    def news(self) -> int:
        """Grows with each record, but for a TIMEOUT that tells nothing new."""
        return self.highest_lsn + self.framer.offset - self._timeouts * TIMEOUT_BYTES

    def progress(self) -> Progress:
        return Progress(self.position, self._source_time)

    def feed(self, data: bytes) -> Iterator[Batch]:
        """What one read completes, then its progress. Raises StreamError at `framer.offset`."""
        return batched(self._events(data))

    def unfinished(self) -> dict[int, Callable[[], Batch]]:
        """What has been read of the open transactions, if it is wanted. They stay open."""
        # Until a replay has caught up, one that looks open may have been delivered whole.
        if self._salvage is Salvage.NOTHING or self.highest_lsn < self.position.commit_lsn:
            return {}
        opened = self._open.by_id.items()
        return {txid: partial(self._incomplete, txid, each, self.position) for txid, each in opened}

    def close(self) -> None:
        for txid in list(self._open.by_id):
            self._open.drop(txid)

    def _events(self, data: bytes) -> Iterator[Event]:
        framer, shows = self.framer, CDC.is_on or HEX.is_on
        framer.add(data)
        while (record := framer.take()) is not None:
            kind = framer.kind
            if shows:
                show_record(kind, record)
            if kind in _CHANGES:
                self._buffer(kind, record)
            elif kind == kinds.BEGINTX:
                self._begin(*_unpack_begin(record))
            elif kind == kinds.COMMTX:
                yield from self._commit(*_unpack_commit(record))
            elif kind == kinds.RBTX:
                self._roll_back(*_unpack_lsn_and_txid(record))
            elif kind == kinds.DISCARD:
                self._discard(*_unpack_lsn_and_txid(record))
            elif kind == kinds.TABSCHEMA:
                self._decoder.announce(_unpack_table_id(record)[0], record)
            elif kind == kinds.TIMEOUT:
                (lsn,) = _unpack_timeout(record)
                self._timeouts += 1
                if self._expected and lsn > self._expected.lsn:
                    raise _diverged(self._expected)
                self._advance(lsn, self.position.commit_lsn)
            else:
                raise ErrorRecordError(_unpack_error(record)[1])
        yield self.progress()

    def _incomplete(
        self, txid: int, pending: OpenTransaction, before: Position, end: Commit | None = None
    ) -> Batch:
        """Either end of what was seen may fall between the halves of an update."""
        cut = int(any(kind == kinds.UPDAFT for _, kind, _, _ in islice(pending.records, 1)))
        count = sum(kind != kinds.UPDBEF for _, kind, _, _ in pending.records) - cut
        decoded = self._decoder.changes(islice(pending.records, cut, None))
        if not (changes := gathered(islice(decoded, count), self._pool.spill)):
            return []
        status = Completeness.NO_COMMIT if pending.begun else Completeness.FRAGMENT
        uid, begin_lsn = (pending.uid, pending.begin_lsn) if pending.begun else (-1, 0)
        ends = pending.started, end.time if end else 0, begin_lsn, end.lsn if end else 0
        status = Completeness.NO_BEGIN if end else status
        return [Transaction(txid, uid, *ends, changes, before, self.position, status=status)]

    def _begin(self, lsn: int, txid: int, started: int, uid: int) -> None:
        self._note(lsn)
        if earlier := self._open.by_id.get(txid):
            # In a repeated stretch the earlier one begins again, or is yet to.
            if earlier.record_count and lsn > max(earlier.begin_lsn, earlier.last_lsn):
                raise StreamError(
                    f"transaction {txid} begins at LSN {lsn:#x}, but the last one of that id, "
                    "which changed rows, neither committed nor rolled back"
                )
            self._open.drop(txid)
        begun = self._open.add(txid, OpenTransaction(lsn, RecordBuffer(self._pool)))
        begun.begun, begun.started, begun.uid = True, started, uid

    def _buffer(self, kind: int, record: bytes) -> None:
        lsn, txid, table_id = _unpack_change(record)
        layout = self._decoder.layout(table_id, kind)
        if layout is None:
            return
        pending = self._open.by_id.get(txid)
        if pending is None:
            pending = OpenTransaction(self.position.restart_lsn, RecordBuffer(self._pool))
            self._open.add(txid, pending)
        if lsn < pending.last_lsn:
            pending.in_order = False
        else:
            pending.last_lsn = lsn
        pending.record_count += 1
        pending.records.append((lsn, kind, layout, record))

    def _discard(self, lsn: int, txid: int) -> None:
        # One before the last delivered commit was reported when it was first read.
        if max(lsn, self.highest_lsn) >= self.position.commit_lsn:
            self.on_discard(lsn)
        if pending := self._open.by_id.get(txid):
            pending.last_lsn = min(pending.last_lsn, lsn)
            for _ in pending.records.pop_from(lsn):
                pending.record_count -= 1

    def _roll_back(self, lsn: int, txid: int) -> None:
        self._open.drop(txid)
        # A rollback behind the last boundary is a repeated one, and must not move the position.
        self._advance(min(lsn, self._boundary), self.position.commit_lsn)

    def _commit(self, lsn: int, txid: int, committed: int) -> Iterable[Event]:
        pending = self._open.by_id.get(txid)
        earlier = self.position
        if (expected := self._expected) and lsn >= expected.lsn:
            if (lsn, txid, committed) != (expected.lsn, expected.txid, expected.time):
                raise _diverged(expected)
            self._expected = None
        if lsn <= earlier.commit_lsn:
            # A repeated commit cannot end a later transaction that has reused its id.
            if not (pending and pending.begun and pending.begin_lsn > lsn):
                self._open.drop(txid)
            self._advance(lsn, earlier.commit_lsn)
            return ()
        if not (pending and pending.begun) and (
            self._live or self._may_lack_rows or (pending and pending.record_count)
        ):
            return self._commit_without_beginning(Commit(0, lsn, txid, committed))
        if pending is not None and pending.begun and not pending.in_order:
            raise StreamError(
                f"transaction {txid} commits at LSN {lsn:#x}, but its records are out of order"
            )
        decoded = self._decoder.changes(pending.records if pending else ())
        changes = gathered(decoded, self._pool.spill)
        self._open.drop(txid)
        commit = Commit(pending.begin_lsn, lsn, txid, committed) if pending else None
        self._advance(lsn, lsn, commit, bool(changes))
        self._source_time = committed
        if not (pending and changes):
            return ()
        restart_lsn = min(pending.begin_lsn, self.position.restart_lsn)
        before = Position(restart_lsn, earlier.commit_lsn, earlier.last_commit, earlier.notes)
        known = txid, pending.uid, pending.started, committed, pending.begin_lsn, lsn
        return [Transaction(*known, changes, before, self.position)]

    def _commit_without_beginning(self, end: Commit) -> Iterator[Event]:
        gap = (
            f"{end.txid} commits at LSN {end.lsn:#x}, but its beginning is not in the stream, so "
            "some of its changes may be missing"
        )
        earlier, pending = self.position, self._open.by_id.pop(end.txid, None)
        if self._salvage is Salvage.AND_GO_ON:
            log.warning("Transaction %s.", gap)
            self._advance(end.lsn, end.lsn)
        if self._salvage is not Salvage.NOTHING and pending:
            yield from self._incomplete(end.txid, pending, earlier, end)
            pending.records.close()
        if self._salvage is not Salvage.AND_GO_ON:
            raise StreamError(f"transaction {gap}")

    def _note(self, lsn: int) -> None:
        if lsn > self.highest_lsn:
            self.highest_lsn = lsn
        if lsn <= self._resumed_at:
            self._may_lack_rows = False

    def _advance(
        self, boundary: int, commit_lsn: int, commit: Commit | None = None, delivers: bool = False
    ) -> None:
        """Move to a commit or a TIMEOUT. The position holds still while a replay catches up."""
        if boundary:
            self._note(boundary)
        self._boundary = boundary
        position = self.position
        caught_up = boundary >= position.restart_lsn and boundary >= commit_lsn
        if caught_up or commit_lsn > position.commit_lsn:
            self.position = Position(
                self._open.oldest(boundary),
                commit_lsn,
                commit or position.last_commit,
                position.notes,
                None,
                position.is_in_transaction and not delivers,
            )


def _diverged(expected: Commit) -> StreamError:
    return StreamError(
        f"the log has diverged from the one that was read: it lacks the commit at LSN "
        f"{expected.lsn:#x}, as after a restore or a failover that lost transactions"
    )
