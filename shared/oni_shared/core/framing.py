"""Cuts a CDC byte stream into records, wherever its reads happen to end."""

from collections.abc import Iterator
from struct import pack

from oni_shared.errors import DataError

BEGINTX, COMMTX, RBTX = 1, 2, 3
INSERT, DELETE, UPDBEF, UPDAFT = 40, 41, 42, 43
DISCARD, TRUNCATE, TABSCHEMA, TIMEOUT, ERROR = 62, 119, 200, 201, 202
ROW_KINDS = frozenset({INSERT, DELETE, UPDBEF, UPDAFT})

ROW_HEADER_BYTES = 36
"""A row record's header, before its array of sizes."""
MAX_RECORD_BYTES = 8 * 2**20
"""Above any row, and above the TABSCHEMA of the widest table."""

_PREFIX_BYTES = 16
_PACKET_SCHEME = 66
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
TIMEOUT_PREFIX = pack(">IIII", TIMEOUT_BYTES, 0, _PACKET_SCHEME, TIMEOUT)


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
        self.remainder = b""
        """The start of a record whose end has not been read."""

    def records(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """Each record that this read completes, as its kind and all of its bytes."""
        data = self.remainder + data
        start, available = 0, len(data)
        while available - start >= _PREFIX_BYTES:
            header, payload = unsigned_at(data, start, 4), unsigned_at(data, start + 4, 4)
            scheme, kind = unsigned_at(data, start + 8, 4), unsigned_at(data, start + 12, 4)
            size = header + payload
            if scheme != _PACKET_SCHEME:
                raise StreamError(
                    f"no CDC record starts here (the packet scheme is not {_PACKET_SCHEME})"
                )
            if kind in ROW_KINDS:
                possible = header >= ROW_HEADER_BYTES and header % 4 == 0
            elif kind in _HEADER_BYTES:
                possible = header == _HEADER_BYTES[kind] and (not payload or kind == TABSCHEMA)
            else:
                raise StreamError(f"the record's type, {kind}, is unknown")
            if not possible or size > MAX_RECORD_BYTES:
                raise StreamError(
                    f"a record of type {kind} cannot have a header of {header} bytes "
                    f"and a payload of {payload}"
                )
            if start + size > available:
                break
            yield kind, data[start : start + size]
            start += size
            self.offset += size
        self.remainder = data[start:]
