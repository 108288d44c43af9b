"""The checksummed pieces that a buffer is made of, in memory and on disk alike."""

from collections.abc import Callable, Iterator
from struct import Struct
from typing import NamedTuple
from zlib import crc32

HEADER, DEFINITION, BEGIN, CHANGES, END, PROGRESS = b"HDBCEP"

# The head has a checksum of its own, so that a damaged length does not pass for a torn tail.
_HEAD = Struct(">BII")
_HEAD_CHECKSUM = Struct(">I")
_HEAD_BYTES = _HEAD.size + _HEAD_CHECKSUM.size

Read = Callable[[int, int], bytes]
"""Gives that many bytes from that offset."""


class Frame(NamedTuple):
    kind: int
    payload: bytes
    end: int


class BadFrameError(Exception):
    def __init__(self, start: int, end: int) -> None:
        self.start = start
        self.end = end


def frame(kind: int, payload: bytes = b"") -> bytes:
    head = _HEAD.pack(kind, len(payload), crc32(payload))
    return head + _HEAD_CHECKSUM.pack(crc32(head)) + payload


def frames(read: Read, start: int, stop: int) -> Iterator[Frame]:
    while start < stop:
        head, body = read(_HEAD_BYTES, start), start + _HEAD_BYTES
        if head[_HEAD.size :] != _HEAD_CHECKSUM.pack(crc32(head[: _HEAD.size])):
            raise BadFrameError(start, body)
        kind, size, checksum = _HEAD.unpack_from(head)
        payload = read(size, body)
        if len(payload) != size or crc32(payload) != checksum:
            raise BadFrameError(start, body + size)
        start = body + size
        yield Frame(kind, payload, start)


def reader_of(data: bytes) -> Read:
    return lambda size, offset: data[offset : offset + size]
