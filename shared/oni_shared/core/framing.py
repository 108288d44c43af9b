# cython: wraparound=False, overflowcheck=False
"""Cuts a CDC byte stream into records, wherever its reads happen to end."""

from collections.abc import Iterator
from struct import pack

from oni_shared.errors import DataError

BEGINTX, COMMTX, RBTX = 1, 2, 3
INSERT, DELETE, UPDBEF, UPDAFT = 40, 41, 42, 43
DISCARD, TRUNCATE, TABSCHEMA, TIMEOUT, ERROR = 62, 119, 200, 201, 202

ROW_HEADER_BYTES = 36
"""A row record's header, before its array of sizes."""
MAX_RECORD_BYTES = 8 * 2**20
"""Above any row, and above the TABSCHEMA of the widest table."""

_PREFIX_BYTES = 16
PACKET_SCHEME = 66
_HEADER_BYTES = {
    BEGINTX: 40,
    COMMTX: 36,
    RBTX: 28,
    DISCARD: 28,
    TRUNCATE: 32,
    TABSCHEMA: 36,
    TIMEOUT: 24,
    ERROR: 24,
}
TIMEOUT_BYTES = _HEADER_BYTES[TIMEOUT]
TIMEOUT_PREFIX = pack(">IIII", TIMEOUT_BYTES, 0, PACKET_SCHEME, TIMEOUT)


class StreamError(DataError):
    """The stream cannot be followed past this record. The source adds where, and what to do."""


def unsigned_at(data: bytes, start: int, width: int) -> int:
    """A big-endian number of at most seven bytes."""
    number = 0
    for at in range(start, start + width):
        number = number * 256 + data[at]
    return number


class Framer:
    def __init__(self) -> None:
        self.offset = 0
        """Where in the stream the record in hand, or else the next one, starts."""
        self.kind = 0
        """Of the record in hand."""
        self._data = b""
        self._start = self._size = 0

    @property
    def remainder(self) -> bytes:
        """The start of a record whose end has not been read."""
        return self._data[self._start :]

    def records(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """Each record that this read completes, as its kind and all of its bytes."""
        self.add(data)
        while (record := self.take()) is not None:
            yield self.kind, record

    def add(self, data: bytes) -> None:
        self._data, self._start = self._data[self._start :] + data, 0

    def take(self) -> bytes | None:
        data, start = self._data, self._start
        self.offset, self._size = self.offset + self._size, 0
        if len(data) - start < _PREFIX_BYTES:
            return None
        header, payload = unsigned_at(data, start, 4), unsigned_at(data, start + 4, 4)
        self.kind = kind = unsigned_at(data, start + 12, 4)
        if unsigned_at(data, start + 8, 4) != PACKET_SCHEME:
            raise StreamError(
                f"no CDC record starts here (the packet scheme is not {PACKET_SCHEME})"
            )
        if INSERT <= kind <= UPDAFT:
            possible = header >= ROW_HEADER_BYTES and header % 4 == 0
        elif kind in _HEADER_BYTES:
            possible = header == _HEADER_BYTES[kind] and (not payload or kind == TABSCHEMA)
        else:
            raise StreamError(f"the record's type, {kind}, is unknown")
        if not possible or header + payload > MAX_RECORD_BYTES:
            raise StreamError(
                f"a record of type {kind} cannot have a header of {header} bytes "
                f"and a payload of {payload}"
            )
        if start + header + payload > len(data):
            return None
        self._start, self._size = start + header + payload, header + payload
        return data[start : self._start]
