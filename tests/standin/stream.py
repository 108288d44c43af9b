"""One CDC session: turns the log into records, and hands them out in awkward pieces."""

import random
import re
import struct
import time

from tests.standin.encoding import cdc_encoder
from tests.standin.schema import encoding_of
from tests.standin.tokens import SqlError
from tests.standin.values import converter
from tests.support import cdc_records as records

LOG_UNAVAILABLE, UNREADABLE = -83713, -83790
_FIRST_BACKLOG_TIMEOUT, _BACKLOG_TIMEOUT_EVERY = 5, 1000


class CapturedTable:
    def __init__(self, table, columns, user_data, traits):
        self._traits = traits
        self.user_data, self.announced = user_data, False
        self.fixed = [column for column in columns if column.type.width]
        self.variable = [column for column in columns if not column.type.width]
        self.fixed_bytes = sum(column.type.width for column in self.fixed)
        self._encoding = encoding_of(table.database.locale)
        self._header = struct.Struct(f">4IQ3I{len(self.variable)}I")
        self._layout, self._encoders = None, []

    def schema(self):
        counts = (self.fixed_bytes, len(self.fixed), len(self.variable))
        text = ", ".join(map(self._definition, self.fixed + self.variable))
        fields = struct.pack(">5I", self.user_data, 0, *counts)
        return records.record(records.TABSCHEMA, fields, text.encode() + b"\0")

    def _definition(self, column):
        name, spelling, style = column.name, column.type.spelling, self._traits.tabschema_names
        if style == "quoted" and not re.fullmatch(r"[a-z_][a-z0-9_$]*", name):
            name = '"' + name.replace('"', '""') + '"'
        if column.type.family == "smart":
            spelling = self._traits.smart_object_spelling.format(spelling)
        return f"{name.lower() if style == 'lower' else name} {spelling}"

    def row(self, kind, position, txid, layout, row):
        if layout is not self._layout:
            self._layout = layout
            self._encoders = [self._encoder(column) for column in self.fixed + self.variable]
        parts = [encode(row[at]) for at, encode in self._encoders]
        payload, header = b"".join(parts), self._header
        prefix = (header.size, len(payload), records.PACKET_SCHEME, kind, position, txid)
        return (
            header.pack(*prefix, self.user_data, 0, *map(len, parts[len(self.fixed) :])) + payload
        )

    def _encoder(self, column):
        """A row logged before an ALTER TABLE comes in today's layout, with NULL in new columns."""
        encode = cdc_encoder(column.type, self._encoding)
        for at, logged in enumerate(self._layout, 2):
            if logged is column:
                return at, encode
            if logged.slot == column.slot:
                convert = converter(logged.type, column.type, self._encoding)
                return at, lambda value, convert=convert: encode(convert(value))
        return 0, lambda _: encode(None)


class CaptureSession:
    def __init__(self, engine, owner, timeout, max_records):
        self.engine, self.owner, self.timeout, self.max_records = (
            engine,
            owner,
            timeout,
            max_records,
        )
        self.id = 0x09800000 + next(engine.numbers) % 0x4000 + 0x27
        self.created = int(time.time())
        self.tables = {}
        self.position, self.last_seen, self.failed = None, 0, False
        self.is_stalled = self.is_broken = False
        self._last_sent = 0
        self._unsent, self._partly_sent = bytearray(), b""
        self._until_timeout = _FIRST_BACKLOG_TIMEOUT
        self._random = random.Random(self.id)

    def activate(self, position):
        self.position = position or self.engine.log.flushed

    def break_off(self, with_error_record):
        self.failed = self.is_broken = True
        self._unsent += records.error(UNREADABLE) if with_error_record else b""

    def _timeout(self):
        numbers = {"scanned": self.last_seen, "sent": self._last_sent, "zero": 0}
        return records.timeout(numbers[self.engine.traits.timeout_number])

    def read(self, wanted, until_full):
        """At most `wanted` bytes, or None if the session cannot be read."""
        count, deadline = 0, time.monotonic() + self.timeout
        while len(self._unsent) < wanted and count < self.max_records:
            if self.id not in self.engine.captures or self.position is None or self.owner.closed:
                return None
            if self.failed:
                if self.is_broken and not self._unsent:
                    raise SqlError(-9810)
                if not self._unsent:
                    return None
                break
            if found := self._scan(self.max_records - count, wanted):
                count, deadline = count + found, time.monotonic() + self.timeout
            elif self._unsent and not until_full:
                break
            elif self.timeout < 0 or time.monotonic() < deadline:
                rest = None if self.timeout < 0 else deadline - time.monotonic()
                self.engine.changed.wait(self.engine.traits.late_seconds or rest)
            else:
                self._unsent += self._timeout()
                count, deadline = count + 1, time.monotonic() + self.timeout
        size = min(wanted, len(self._unsent))
        if size > 20 and self._random.random() < 0.3:
            size -= self._random.randrange(1, 20)
        data = bytes(self._unsent[:size])
        del self._unsent[:size]
        self._keep_partial_record(data)
        return data

    def rewind_to_boundary(self):
        self._unsent[:0], self._partly_sent = self._partly_sent, b""

    def _keep_partial_record(self, data):
        sent, at = self._partly_sent + data, 0
        while at + 8 <= len(sent):
            end = at + sum(struct.unpack_from(">II", sent, at))
            if end > len(sent):
                break
            at = end
        self._partly_sent = sent[at:]

    def _scan(self, limit, wanted):
        """Add up to `limit` records to what is unsent, and count them."""
        log, unsent, count = self.engine.log, self._unsent, 0
        for captured in self.tables.values():
            if not captured.announced:
                captured.announced = True
                unsent += captured.schema()
                return 1
        if self.position >> 32 < log.oldest:
            self.failed = True
            unsent += records.error(LOG_UNAVAILABLE)
            return 1
        at = log.index(self.position)
        end = at if self.is_stalled else log.index(log.readable(self.engine.traits.late_seconds))
        while at < end and count < limit and len(unsent) < wanted and not self.failed:
            if self._until_timeout:
                self._until_timeout -= 1
                self.last_seen = log.positions[at]
                self.position = self.last_seen + 1
                record = self._record(self.last_seen, *log.entries[at])
                self._last_sent = self.last_seen if record else self._last_sent
                at += 1
            else:
                self._until_timeout = _BACKLOG_TIMEOUT_EVERY
                record = self._timeout()
            if record:
                unsent += record
                count += 1
        return count

    def _has_partition_of(self, dropped):
        """The log names a table by its partition alone."""
        return self.engine.traits.reuses_partitions and any(
            dropped.partnum == table.partnum for table in self.tables
        )

    def _record(self, position, kind, txid, subject, detail):
        if type(subject) is tuple:
            captured = self.tables.get(subject[0])
            if not captured and self._has_partition_of(subject[0]):
                self.failed = True
                return records.error(UNREADABLE)
            if captured and kind == records.TRUNCATE:
                return records.truncate(position, txid, captured.user_data)
            return captured and captured.row(kind, position, txid, subject[1], detail)
        if kind == records.BEGINTX:
            return records.begin(position, txid, detail, uid=1001)
        if kind == records.COMMTX:
            return records.commit(position, txid, detail)
        if kind == records.RBTX:
            return records.rollback(position, txid)
        return records.discard(detail, txid) if kind == records.DISCARD else None
