"""Groups source transactions into Kafka transactions, for the life of one connection.

A batch is complete in memory before its Kafka transaction begins, so no wait for the source can
make one time out. A second thread commits it while the next batch is encoded.
"""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from threading import Event
from typing import Any

from oni_producer.model.events import Batch, Flush, Transaction
from oni_producer.model.position import CatalogNotes
from oni_producer.outputs.kafka.checkpoint import Checkpoint, RowsEntry, TableEntry, notes_entries
from oni_producer.outputs.kafka.records import BATCH_BYTES, Messages, Outgoing, RecordEncoder
from oni_producer.outputs.kafka.writer import Writer
from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import OniError
from oni_shared.record import Mark, Op

_CHANGES_A_DELAY = 400


class Publisher:
    def __init__(
        self,
        kafka: KafkaConfig,
        writer: Writer,
        records: RecordEncoder,
        checkpoint: Checkpoint,
        tables: dict[str, TableEntry],
        stop: Event,
    ) -> None:
        self._kafka = kafka
        self._writer = writer
        self._records = records
        self._tables = tables
        self._stop = stop
        self._has_stopped = False
        """Within a transaction, whose first half nothing may follow."""
        self._notes: CatalogNotes | None = None
        """As this connection has stored them."""
        self._sealed = checkpoint
        self._reached: dict[str, Any] = {}
        """The checkpoint's fields that have moved on since it was sealed."""
        self._seq = checkpoint.seq
        self._messages = Messages()
        self._loaded: list[RowsEntry] = []
        self._batch_began = self._mark_due = 0.0
        self._thread = ThreadPoolExecutor(1, "kafka-commit")
        self._sent = self._in_flight = self._thread.submit(lambda: None)

    def start(self, gap: str | None) -> None:
        """Store the checkpoint before anything is read, with the gap that leads to it, if any."""
        if gap is not None:
            self._seq += 1
            self._sealed = replace(self._sealed, seq=self._seq, count=1, index=1)
            value = self._records.control(self._sealed, Op.GAP, 0, gap)
            self._messages.items += [(p, None, value) for p in range(len(self._sealed.since))]
        self._seal()
        self._in_flight.result()

    def write(self, batch: Batch) -> None:
        for event in batch:
            if self._has_stopped:
                return
            if isinstance(event, Transaction):
                self._take(event)
            elif isinstance(event, Flush):
                if self._messages.items or self._is_due():
                    self._seal()
                self._in_flight.result()
            elif self._sealed.unfinished_lsn is None:
                self._reached["position"] = event.position
                if event.source_time is not None:
                    self._reached["source_time"] = event.source_time
        if batch and not isinstance(batch[-1], Flush) and self._is_due():
            self._seal()

    def flush(self) -> None:
        if self._reached:
            self._seal()
        self._in_flight.result()

    def close(self) -> None:
        self._thread.shutdown()

    def _is_due(self) -> bool:
        if not self._messages.items:
            return time.monotonic() >= self._mark_due
        # A commit costs as much as hundreds of changes, so a batch that fills fast may grow.
        age_ms = self._kafka.batch_ms * (1 + self._messages.changes / _CHANGES_A_DELAY)
        return time.monotonic() >= self._batch_began + age_ms / 1000 and self._in_flight.done()

    def _take(self, transaction: Transaction) -> None:
        if self._sealed.unfinished_lsn is not None:
            self._check_is_unfinished(transaction)
            self._span(transaction, self._seq, self._sealed.index)
            return
        count, most = len(transaction.changes), self._kafka.batch_records
        # A schema change stands alone between two marks, where sinks can commit.
        alters = not transaction.is_logged and next(iter(transaction.changes)).op is Op.DDL
        if alters or count > most - self._messages.changes:
            self._seal_any_records()
        if count <= most or not transaction.is_logged:
            header = self._records.header(transaction, self._seq + 1, self._sealed)
            chunk = self._records.chunk(header, iter(transaction.changes), 0, self._messages)
            if chunk.changes == count:
                self._append(chunk, transaction, header.seq, count)
                if alters or self._messages.changes >= most or self._messages.size >= BATCH_BYTES:
                    self._seal()
                return
        self._seal_any_records()
        self._span(transaction, self._seq + 1, 0)

    def _span(self, transaction: Transaction, seq: int, index: int) -> None:
        """Publish a long transaction from `index` on, in Kafka transactions of its own."""
        header = self._records.header(transaction, seq, self._sealed)
        changes = islice(transaction.changes, index, None)
        while index < len(transaction.changes):
            chunk = self._records.chunk(header, changes, index, self._messages)
            index += chunk.changes
            self._append(chunk, transaction, seq, index)
            self._seal()
            if self._stop.is_set() and index < len(transaction.changes):
                self._has_stopped = True
                break

    def _check_is_unfinished(self, transaction: Transaction) -> None:
        state = self._sealed
        if (transaction.commit_lsn, len(transaction.changes)) != (
            state.unfinished_lsn,
            state.count,
        ):
            raise OniError(
                f"The transaction of {state.count} changes that commits at LSN "
                f"{state.unfinished_lsn:#x} is partly published, but the source now gives one of "
                f"{len(transaction.changes)} at LSN {transaction.commit_lsn:#x}. "
                "Put source.tables back as it was until that transaction is whole."
            )

    def _append(self, chunk: Messages, transaction: Transaction, seq: int, index: int) -> None:
        if not self._messages.items:
            self._batch_began = time.monotonic()
        self._messages.extend(chunk)
        self._seq = seq
        whole = index == len(transaction.changes)
        before = replace(transaction.before, is_in_transaction=True) if not whole else None
        reached = self._reached
        reached["position"] = before or transaction.after
        reached["seq"], reached["count"], reached["index"] = seq, len(transaction.changes), index
        reached["unfinished_lsn"] = None if whole else transaction.commit_lsn
        if transaction.is_logged:
            reached["source_time"] = transaction.committed
        else:
            ends = (change for change in transaction.changes if change.op is Op.LOAD_END)
            self._loaded += [RowsEntry(c.table.full_name, (c.detail or {})["rows"]) for c in ends]

    def _seal_any_records(self) -> None:
        if self._messages.items:
            self._seal()

    def _seal(self) -> None:
        """End the batch with its marks and checkpoint, and hand it to the committing thread."""
        # The client takes the interpreter's lock for each acknowledgement, but not for the commit.
        self._sent.result()
        batch, old = self._messages, self._sealed
        changes = old.changes + batch.changes
        state = replace(old, mark=old.mark + 1, changes=changes, **self._reached)
        entries = [*self._changed_tables(batch), *notes_entries(state.position.notes, self._notes)]
        self._then(
            self._writer.send, batch, self._marks(state, batch), [*entries, *self._loaded, state]
        )
        self._sent = self._in_flight
        self._then(self._writer.commit, state)
        self._notes, self._loaded = state.position.notes, []
        self._sealed, self._reached, self._messages = state, {}, Messages()
        self._mark_due = time.monotonic() + self._kafka.mark_interval_ms / 1000

    def _then(self, step: Callable[..., Any], *arguments: object) -> None:
        """A step that failed fails every later one, so nothing can be published after it."""
        earlier = self._in_flight
        self._in_flight = self._thread.submit(lambda: earlier.result() or step(*arguments))

    def _marks(self, state: Checkpoint, batch: Messages) -> list[Outgoing]:
        records = Counter(map(itemgetter(0), batch.items))
        marks = (
            Mark(state.stream, state.mark, since, len(state.since), records[p], state.source_time)
            for p, since in enumerate(state.since)
        )
        return [
            (partition, None, self._records.control(state, Op.MARK, state.index, mark.to_json()))
            for partition, mark in enumerate(marks)
        ]

    def _changed_tables(self, batch: Messages) -> list[TableEntry]:
        entries = {form.entry.full_name: form.entry for form in batch.described.values()}
        changed = [entry for name, entry in entries.items() if self._tables.get(name) != entry]
        self._tables.update(entries)
        return changed
