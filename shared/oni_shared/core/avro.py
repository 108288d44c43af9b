# cython: wraparound=False, overflowcheck=False
"""A record, and the Avro encoding of record.v1.avsc, written out field by field.

The tests hold it to fastavro, byte for byte. Bad bytes raise ValueError or IndexError.
"""

from typing import Any

from oni_shared.core.buffer import Buffer
from oni_shared.core.image import Image, Shape
from oni_shared.record import Body, Header, Op

_PRESENT = 2
# Each field of a header: a long, a text or a flag. Those in capitals may be null.
_HEADER = b"ltlllLLTLLTTfT"
_MOST_NAMES, _MOST_HEADERS = 50_000, 4096


class Record:
    """One message. docs/record.md gives its fields."""

    def __init__(self, header: Header, index: int, op: str, owner: str = "", table: str = ""):
        self._set_header(header)
        self.index, self.op, self.owner, self.table = index, op, owner, table
        self.lsn: str | None = None
        self.before: Image | None = None
        self.after: Image | None = None
        self.schema: str | None = None
        self.detail: str | None = None
        self.sql: bytes | None = None

    def precedes(self, other: "Record") -> bool:
        return self.seq < other.seq or (self.seq == other.seq and self.index < other.index)

    def text_size(self) -> int:
        size = 0 if self.sql is None else len(self.sql)
        size += 0 if self.before is None else len(self.before.text)
        return size + (0 if self.after is None else len(self.after.text))

    def body(self) -> Body:
        return {
            "index": self.index,
            "lsn": self.lsn,
            "op": self.op,
            "owner": self.owner,
            "table": self.table,
            "before": None if self.before is None else self.before.text.decode(errors="replace"),
            "after": None if self.after is None else self.after.text.decode(errors="replace"),
            "schema": self.schema,
            "detail": self.detail,
            "sql": None if self.sql is None else self.sql.decode(errors="replace"),
        }

    def fill(self, header: Header, body: Body) -> None:
        self._set_header(header)
        self.index, self.lsn = body["index"], body["lsn"]
        self.op, self.owner, self.table = body["op"], body["owner"], body["table"]
        self.before = None if body["before"] is None else Image(body["before"].encode())
        self.after = None if body["after"] is None else Image(body["after"].encode())
        self.schema, self.detail = body["schema"], body["detail"]
        self.sql = None if body["sql"] is None else body["sql"].encode()

    def _set_header(self, header: Header) -> None:
        self.header, self.seq, self.overlap = header, header.seq, header.overlap


def lsn_text(lsn: int) -> str:
    """Hexadecimal, because JSON readers round numbers above 2**53."""
    return f"{lsn:x}"


class AvroWriter:
    def __init__(self, prefix: bytes) -> None:
        self._prefix = prefix
        self._out = Buffer()
        self._header: Header | None = None
        self._body_start = 0

    def write(self, record: Record) -> bytes:
        """The records of one transaction share a header, which stays in the buffer."""
        out = self._out
        if record.header is not self._header:
            self._header, out.size = None, 0
            self._add_header(record.header)
            self._header, self._body_start = record.header, out.size
        out.size = self._body_start
        self._add_long(record.index)
        self._add_field(record.lsn, True)
        self._add_field(record.op, False)
        self._add_field(record.owner, False)
        self._add_field(record.table, False)
        self._add_field(None if record.before is None else record.before.text, True)
        self._add_field(None if record.after is None else record.after.text, True)
        self._add_field(record.schema, True)
        self._add_field(record.detail, True)
        self._add_field(record.sql, True)
        return out.take()

    def _add_header(self, header: Header) -> None:
        self._out.add(self._prefix)
        for place, value in enumerate(header):
            if _HEADER[place] == ord("f"):
                self._out.put(bool(value))
            else:
                self._add_field(value, _HEADER[place] in b"LT")

    def _add_long(self, number: int) -> None:
        rest = ~number if number < 0 else number
        byte = (rest & 63) << 1 | (number < 0)
        rest >>= 6
        while rest:
            self._out.put(byte | 128)
            byte, rest = rest & 127, rest >> 7
        self._out.put(byte)

    def _add_field(self, value: Any, is_optional: bool) -> None:
        if is_optional:
            self._out.put(0 if value is None else _PRESENT)
        if isinstance(value, str):
            value = str.encode(value, "utf-8")
        if isinstance(value, bytes):
            self._add_long(len(value))
            self._out.add(value)
        elif value is not None:
            self._add_long(value)


class _Names:
    """What a table's records of one op repeat."""

    def __init__(self, spelled: bytes, op: str, owner: str, table: str) -> None:
        self.spelled, self.op, self.owner, self.table = spelled, op, owner, table
        self.has_rows = op != Op.PART
        self.before: Shape | None = None
        self.after: Shape | None = None


class AvroReader:
    def __init__(self, prefix: bytes, with_sql: bool) -> None:
        self._prefix = prefix
        self._with_sql = with_sql
        self._names: dict[bytes, _Names] = {}
        self._last_names: _Names | None = None
        self._headers: dict[bytes, Header] = {}
        self._opening = b""
        self._header: Header = None  # type: ignore[assignment]
        self._value = b""
        self._at = 0

    def read(self, value: bytes, record: Record) -> None:
        """Fills the record from a value that has the prefix, and scans its images."""
        self._value, self._at = value, len(self._opening)
        if not (self._opening and value.startswith(self._opening)):
            self._take_header()
        record._set_header(self._header)
        record.index, record.lsn = self._long(), self._optional_text()
        names = self._read_names()
        record.op, record.owner, record.table = names.op, names.owner, names.table
        record.before = self._optional_image(names.before, names.has_rows)
        record.after = self._optional_image(names.after, names.has_rows)
        names.before = None if record.before is None else record.before.shape
        names.after = None if record.after is None else record.after.shape
        record.schema, record.detail = self._optional_text(), self._optional_text()
        record.sql = None
        if self._flag(_PRESENT):
            start = self._pass_bytes()
            record.sql = value[start : self._at] if self._with_sql else None
        if self._at != len(value):
            raise ValueError("the record and its message end apart")

    def _take_header(self) -> None:
        """A transaction's header comes again on other partitions, and is often of the last size."""
        opening = self._value[: len(self._opening)]
        header = self._headers.get(opening)
        if header is None:
            if len(self._headers) >= _MOST_HEADERS:
                self._headers.clear()
            self._at = len(self._prefix)
            header = tuple.__new__(Header, [self._header_field(code) for code in _HEADER])
            opening = self._value[: self._at]
            self._headers[opening] = header
        self._header, self._opening = header, opening

    def _header_field(self, code: int) -> Any:
        if code == ord("f"):
            return self._flag(1)
        if code in b"LT" and not self._flag(_PRESENT):
            return None
        return self._text() if code in b"tT" else self._long()

    def _read_names(self) -> _Names:
        start, names = self._at, self._last_names
        if names is not None and self._value.startswith(names.spelled, start):
            self._at += len(names.spelled)
            return names
        for _ in range(3):
            self._pass_bytes()
        spelled = self._value[start : self._at]
        names = self._names.get(spelled)
        if names is None:
            if len(self._names) >= _MOST_NAMES:
                self._names.clear()
            self._at = start
            names = self._names[spelled] = _Names(spelled, self._text(), self._text(), self._text())
        self._last_names = names
        return names

    def _optional_image(self, likely: Shape | None, scans: bool) -> Image | None:
        if not self._flag(_PRESENT):
            return None
        start = self._pass_bytes()
        image = Image.__new__(Image)
        image.fill(self._value[start : self._at], likely, False)
        # Now, while it is in the CPU's cache. Who reads a bad one will meet the error again.
        try:
            if scans:
                image.scan()
        except ValueError:
            pass
        return image

    def _byte(self) -> int:
        self._at += 1
        return self._value[self._at - 1]

    def _flag(self, true: int) -> bool:
        byte = self._byte()
        if byte != 0 and byte != true:
            raise ValueError("a flag is neither set nor clear")
        return byte == true

    def _long(self) -> int:
        byte = self._byte()
        is_negative, number, shift = byte & 1, (byte & 127) >> 1, 6
        while byte > 127:
            byte = self._byte()
            if shift == 62 and byte > 1:
                raise ValueError("a number is too long")
            bits = byte & 127
            number, shift = number | bits << shift, shift + 7
        return ~number if is_negative else number

    def _pass_bytes(self) -> int:
        """Returns where they start."""
        size = self._long()
        if not 0 <= size <= len(self._value) - self._at:
            raise ValueError("a length does not fit the message")
        self._at += size
        return self._at - size

    def _text(self) -> str:
        start = self._pass_bytes()
        return self._value[start : self._at].decode("utf-8")

    def _optional_text(self) -> str | None:
        return self._text() if self._flag(_PRESENT) else None
