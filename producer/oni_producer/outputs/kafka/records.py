"""Turns a source transaction into Kafka messages, a bounded chunk at a time."""

import sys
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

from orjson import loads

from oni_producer.model.events import Transaction, user_name
from oni_producer.outputs.kafka.checkpoint import Checkpoint, TableEntry
from oni_producer.outputs.kafka.placement import Placement
from oni_shared.changes import Change
from oni_shared.config.kafka import KafkaConfig
from oni_shared.core import avro, image
from oni_shared.core.avro import Record
from oni_shared.core.envelope import encoder
from oni_shared.core.image import Image
from oni_shared.core.sqltext import StatementWriter
from oni_shared.errors import DataError
from oni_shared.record import FORMAT_VERSION, Header, Op, json_text
from oni_shared.schema import Table

BATCH_BYTES = 4 * 2**20
# Kafka counts its own framing towards a message's size.
_FRAMING_BYTES = 200
# Half is for the detail of a part, and half is the least that it can carry.
_PART_BYTES = 128

_OPS = {op: op.value for op in Op}

Outgoing = tuple[int, bytes | None, bytes]
"""A message's partition, key and value."""


class TableForm:
    """What all records of one table, in one shape, have in common."""

    def __init__(self, table: Table, partition: int, max_message_bytes: int) -> None:
        self.table, self.owner, self.name = table, table.owner, table.name
        self.partition = partition
        self.key = table.full_name.encode()
        self.schema = json_text(table.to_json())
        self.entry = TableEntry(table.owner, table.name, partition, loads(self.schema))
        self.statements = StatementWriter(table)
        self.overhead = len(self.key) + _FRAMING_BYTES
        """What a message takes beside its value."""
        self.room = max_message_bytes - self.overhead


class Messages:
    def __init__(self) -> None:
        self.items: list[Outgoing] = []
        self.changes = 0
        """Fewer than the messages when some are parts."""
        self.size = 0
        self.described: dict[bytes, TableForm] = {}
        """The tables whose schema these messages carry."""

    def add(self, form: TableForm, value: bytes) -> None:
        self.items.append((form.partition, form.key, value))
        self.size += len(value) + form.overhead

    def extend(self, other: "Messages") -> None:
        self.items += other.items
        self.changes += other.changes
        self.size += other.size
        self.described |= other.described


class RecordEncoder:
    def __init__(
        self, kafka: KafkaConfig, database: str, placement: Placement, max_message_bytes: int
    ) -> None:
        self._kafka = kafka
        self._database = database
        self._placement = placement
        self._max_message_bytes = max_message_bytes
        self._encode = encoder(kafka.format)
        self._includes_sql = kafka.include_sql
        self._forms: dict[str, TableForm] = {}

    def header(self, transaction: Transaction, seq: int, state: Checkpoint) -> Header:
        known = FORMAT_VERSION, self._database, state.epoch, seq, len(transaction.changes)
        load, until = transaction.load, state.overlap_until
        if not transaction.is_logged:
            return Header(*known, overlap=load is not None, load=load)
        repeats = until is not None and transaction.commit_lsn <= until
        own = (
            transaction.txid,
            transaction.uid,
            user_name(transaction.uid),
            transaction.started,
            transaction.committed,
            avro.lsn_text(transaction.begin_lsn),
            avro.lsn_text(transaction.commit_lsn),
            repeats or load is not None,
            None if repeats else load,
        )
        return tuple.__new__(Header, known + own)

    def control(self, state: Checkpoint, op: Op, index: int, detail: str) -> bytes:
        """A mark or a gap, at this point of the stream."""
        header = Header(FORMAT_VERSION, self._database, state.epoch, state.seq, state.count)
        record = Record(header, index, op.value)
        record.detail = detail
        return self._encode(record)

    def chunk(
        self, header: Header, changes: Iterator[Change], first: int, after: Messages
    ) -> Messages:
        """Encode the next changes, numbered from `first`, to follow some messages.

        A transaction that is not in the log could not be resumed, so it is never cut short.
        """
        chunk, record, form = Messages(), Record(header, first, ""), None
        most = sys.maxsize if header.commit_lsn is None else self._kafka.batch_records
        for op, table, lsn, old, new, detail in changes:
            record.schema = None
            if form is None or form.table is not table:
                form = self._form(table)
                if (chunk.described.get(form.key) or after.described.get(form.key)) is not form:
                    chunk.described[form.key], record.schema = form, form.schema
            record.op, record.owner, record.table = _OPS[op], form.owner, form.name
            record.lsn = avro.lsn_text(lsn) if lsn else None
            record.before = None if old is None else image.image_of(old)
            record.after = None if new is None else image.image_of(new)
            self._add(chunk, form, record, detail)
            record.index += 1
            chunk.changes += 1
            if chunk.changes == most or (chunk.size >= BATCH_BYTES and header.commit_lsn):
                break
        return chunk

    def _form(self, table: Table) -> TableForm:
        form = self._forms.get(table.full_name)
        if form is None or (form.table is not table and form.table != table):
            form = TableForm(table, self._placement.partition(table), self._max_message_bytes)
            self._forms[table.full_name] = form
        form.table = table
        return form

    def _add(self, chunk: Messages, form: TableForm, record: Record, detail: Any) -> None:
        record.detail, record.sql = json_text(detail) if detail else None, None
        if record.text_size() <= form.room:
            if self._includes_sql:
                record.sql = form.statements.encoded(record.op, record.before, record.after)
            if len(value := self._encode(record)) <= form.room:
                chunk.add(form, value)
                return
        for value in self._in_parts(record, form.room, detail or {}):
            chunk.add(form, value)

    def _in_parts(self, record: Record, room: int, detail: dict[str, Any]) -> list[bytes]:
        """The images, cut into messages of at most `room` bytes, then the change without them."""
        before, after = record.before, record.after
        record.before = record.after = record.sql = None
        if (needed := len(self._encode(record)) + _PART_BYTES) > room:
            raise DataError(
                f"The description of {record.owner}.{record.table} alone needs a message of "
                f"{needed} bytes, and the limit is {self._max_message_bytes}. Raise target.kafka."
                f"max_message_bytes and the max.message.bytes of topic {self._kafka.topic}."
            )
        part = Record(record.header, record.index, Op.PART.value, record.owner, record.table)
        part.lsn, part.detail = record.lsn, record.detail
        size = room - len(self._encode(part)) - _PART_BYTES // 2
        if self._kafka.format == "json":
            # Each quote and backslash of an image is escaped once more.
            size //= 2
        values: list[bytes] = []
        for old, new in chain(
            zip(_cut(before, size), repeat(None)), zip(repeat(None), _cut(after, size))
        ):
            part.before, part.after, part.detail = old, new, json_text({"part": len(values)})
            values.append(self._encode(part))
        record.detail = json_text({**detail, "parts": len(values)})
        return [*values, self._encode(record)]


def _cut(row: Image | None, size: int) -> Iterator[Image]:
    """Pieces of whole characters, each of at most `size` bytes."""
    start = 0
    while row is not None and start < len(row.text):
        piece = row.text[start : start + size].decode(errors="ignore").encode()
        start += len(piece)
        yield Image(piece)
