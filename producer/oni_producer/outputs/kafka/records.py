"""Turns a source transaction into Kafka messages, a bounded chunk at a time."""

import pwd
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import Any

from orjson import dumps, loads

from oni_producer.model.events import Change, Transaction
from oni_producer.outputs.kafka.checkpoint import Checkpoint, TableEntry
from oni_producer.outputs.kafka.placement import Placement
from oni_shared.avro import write_change, write_names
from oni_shared.config.kafka import KafkaConfig
from oni_shared.envelope import avro_opening, encoder
from oni_shared.errors import DataError
from oni_shared.record import FORMAT_VERSION, Body, Header, Op, Row, json_text, lsn_text
from oni_shared.schema import Table
from oni_shared.sqltext import StatementWriter

BATCH_BYTES = 4 * 2**20
# Kafka counts its own framing towards a message's size.
_FRAMING_BYTES = 200
# Half is for the detail of a part, and half is the least that it can carry.
_PART_BYTES = 128

Outgoing = tuple[int, bytes | None, bytes]
"""A message's partition, key and value."""


@dataclass(frozen=True, slots=True)
class TableForm:
    """What all records of one table, in one shape, have in common."""

    table: Table
    partition: int
    key: bytes
    schema: str
    entry: TableEntry
    statement: Callable[[Op, Row | None, Row | None], str | None] | None
    names: dict[Op, bytes]
    """Each op with the table's owner and name, in Avro."""
    overhead: int
    """What a message takes beside its value."""
    room: int
    """The most that its value can take."""


@dataclass(slots=True)
class Batch:
    messages: list[Outgoing] = field(default_factory=list)
    changes: int = 0
    """Fewer than the messages when some are parts."""
    size: int = 0
    described: dict[str, TableForm] = field(default_factory=dict)
    """The tables whose schema these messages carry."""

    def extend(self, other: "Batch") -> None:
        self.messages += other.messages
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
        self._forms: dict[str, TableForm] = {}

    def header(self, transaction: Transaction, seq: int, state: Checkpoint) -> Header:
        known = FORMAT_VERSION, self._database, state.epoch, seq, transaction.count
        if not transaction.is_logged:
            return Header(*known, overlap=transaction.load is not None, load=transaction.load)
        repeats = state.overlap_until is not None and transaction.commit_lsn <= state.overlap_until
        return Header(
            *known,
            transaction.txid,
            transaction.uid,
            _user_name(transaction.uid),
            transaction.started,
            transaction.committed,
            lsn_text(transaction.begin_lsn),
            lsn_text(transaction.commit_lsn),
            repeats or transaction.load is not None,
            None if repeats else transaction.load,
        )

    def control(self, state: Checkpoint) -> Callable[[Body], bytes]:
        """The encoder of a mark or a gap at this point of the stream."""
        header = Header(FORMAT_VERSION, self._database, state.epoch, state.seq, state.count)
        return encoder(self._kafka.format, header)

    def chunk(self, header: Header, changes: Iterator[Change], first: int, after: Batch) -> Batch:
        """Encode the next changes, numbered from `first`, as a continuation of a batch.

        A transaction that is not in the log could not be resumed, so it is never cut short.
        """
        opening = avro_opening(header) if self._kafka.format == "avro" else None
        messages: list[Outgoing] = []
        described: dict[str, TableForm] = {}
        size, index, last = 0, first - 1, first + self._kafka.batch_records - 1
        previous = encode = None
        for index, change in enumerate(changes, first):
            op, table, lsn, old, new, detail = change
            schema = None
            if table is not previous:
                previous, name = table, table.full_name
                form = self._forms.get(name)
                if form is None or (form.table is not table and form.table != table):
                    form = self._forms[name] = self._form(table)
                if (described.get(name) or after.described.get(name)) is not form:
                    described[name], schema = form, form.schema
            assert form is not None
            value = None
            if opening and lsn and not detail:
                old_text = b"" if old is None else dumps(old)
                new_text = b"" if new is None else dumps(new)
                if len(old_text) + len(new_text) <= form.room:
                    sql = (form.statement(op, old, new) or "").encode() if form.statement else b""
                    value = write_change(
                        opening, index, lsn, form.names[op], old_text, new_text, schema, sql
                    )
            if value and len(value) <= form.room:
                messages.append((form.partition, form.key, value))
                size += len(value) + form.overhead
            else:
                encode = encode or encoder(self._kafka.format, header)
                for value in self._values(encode, index, change, form, schema):
                    messages.append((form.partition, form.key, value))
                    size += len(value) + form.overhead
            if (index == last or size >= BATCH_BYTES) and header.commit_lsn is not None:
                break
        return Batch(messages, index + 1 - first, size, described)

    def _values(
        self,
        encode: Callable[[Body], bytes],
        index: int,
        change: Change,
        form: TableForm,
        schema: str | None,
    ) -> Iterable[bytes]:
        """The messages of any change, in either format."""
        op, table, lsn, old, new, detail = change
        body: Body = {
            "index": index,
            "lsn": lsn_text(lsn or None),
            "op": op.value,
            "owner": table.owner,
            "table": table.name,
            "before": None if old is None else json_text(old),
            "after": None if new is None else json_text(new),
            "schema": schema,
            "detail": json_text(detail) if detail else None,
            "sql": None,
        }
        if len(body["before"] or "") + len(body["after"] or "") <= form.room:
            body["sql"] = form.statement(op, old, new) if form.statement else None
            if len(value := encode(body)) <= form.room:
                return (value,)
        return self._in_parts(encode, body, form.room, detail or {})

    def _in_parts(
        self, encode: Callable[[Body], bytes], body: Body, room: int, detail: dict[str, Any]
    ) -> Iterator[bytes]:
        """The images, cut into messages of at most `room` bytes, then the change without them."""
        bare: Body = {**body, "before": None, "after": None, "sql": None}
        if (needed := len(encode(bare)) + _PART_BYTES) > room:
            raise DataError(
                f"The description of {body['owner']}.{body['table']} alone needs a message of "
                f"{needed} bytes, and the limit is {self._max_message_bytes}. Raise target.kafka."
                f"max_message_bytes and the max.message.bytes of topic {self._kafka.topic}."
            )
        part: Body = {**bare, "op": Op.PART.value, "schema": None}
        size = room - len(encode(part)) - _PART_BYTES // 2
        if self._kafka.format == "json":
            # Each quote and backslash of an image is escaped once more.
            size //= 2
        pieces = chain(
            ((piece, None) for piece in _cut(body["before"], size)),
            ((None, piece) for piece in _cut(body["after"], size)),
        )
        count = 0
        for before, after in pieces:
            number = json_text({"part": count})
            yield encode({**part, "before": before, "after": after, "detail": number})
            count += 1
        yield encode({**bare, "detail": json_text({**detail, "parts": count})})

    def _form(self, table: Table) -> TableForm:
        key, schema = table.full_name.encode(), json_text(table.to_json())
        partition = self._placement.partition(table)
        overhead = len(key) + _FRAMING_BYTES
        return TableForm(
            table,
            partition,
            key,
            schema,
            TableEntry(table.owner, table.name, partition, loads(schema)),
            StatementWriter(table).statement if self._kafka.include_sql else None,
            {op: write_names(op, table.owner, table.name) for op in Op},
            overhead,
            self._max_message_bytes - overhead,
        )


def _cut(text: str | None, size: int) -> Iterator[str]:
    """Pieces of whole characters, each of at most `size` bytes in UTF-8."""
    start = 0
    while text and start < len(text):
        piece = text[start : start + size].encode()[:size].decode(errors="ignore")
        start += len(piece)
        yield piece


@lru_cache(maxsize=1024)
def _user_name(uid: int) -> str | None:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return None
