"""The Avro encoding of record.v1.avsc, written out field by field.

This is the hottest code in both programs, and a general library takes three times as long. The
tests hold it to fastavro, byte for byte. Bad bytes raise ValueError or IndexError.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from oni_shared.record import Body, Header

_Read = Callable[[bytes, int], tuple[Any, int]]

_PRESENT = 2
_SMALL = [bytes([n << 1]) for n in range(64)]
_SMALL += [bytes([n << 1 & 127 | 128, n >> 6]) for n in range(64, 8192)]
_SMALL_PRESENT = [b"\2" + number for number in _SMALL]
_SMALL_OR_NULL = [b"\0", *_SMALL_PRESENT[1:]]
_MOST_NAMES = 50_000
_names: dict[bytes, tuple[str, str, str]] = {}
_spelled_names: dict[tuple[str, str, str], bytes] = {}


def _long(number: int) -> bytes:
    if 0 <= number < 8192:
        return _SMALL[number]
    rest, spelled = number << 1 ^ number >> 63, bytearray()
    while rest > 127:
        spelled.append(rest & 127 | 128)
        rest >>= 7
    spelled.append(rest)
    return bytes(spelled)


def _string(text: str) -> bytes:
    encoded = text.encode()
    return _long(len(encoded)) + encoded


def _optional(value: int | str | None) -> bytes:
    if value is None:
        return b"\0"
    return b"\2" + (_string(value) if isinstance(value, str) else _long(value))


def _optional_text(text: str | None) -> bytes:
    if text is None:
        return b"\0"
    size = len(encoded := text.encode())
    return (_SMALL_PRESENT[size] if size < 8192 else b"\2" + _long(size)) + encoded


@lru_cache(maxsize=16)
def _stream_fields(version: int, database: str, epoch: int) -> bytes:
    return _long(version) + _string(database) + _long(epoch)


@lru_cache(maxsize=256)
def _who_and_when(*fields: int | str | None) -> bytes:
    return b"".join(map(_optional, fields))


def write_header(header: Header) -> bytes:
    version, database, epoch, seq, count, txid = header[:6]
    begin_lsn, commit_lsn, overlap, load = header[10:]
    pieces = (
        _stream_fields(version, database, epoch),
        _long(seq),
        _long(count),
        b"\0" if txid is None else b"\2" + _long(txid),
        _who_and_when(*header[6:10]),
        _optional_text(begin_lsn),
        _optional_text(commit_lsn),
        b"\1" if overlap else b"\0",
        _optional_text(load),
    )
    return b"".join(pieces)


def write_names(op: str, owner: str, table: str) -> bytes:
    return _string(op) + _string(owner) + _string(table)


def write_change(
    opening: bytes,
    index: int,
    lsn: int,
    names: bytes,
    before: bytes,
    after: bytes,
    schema: str | None,
    sql: bytes,
) -> bytes:
    """`write_body` for the usual record: one with an LSN, and with no detail.

    An empty image or statement stands for null.
    """
    lsn_text = b"%x" % lsn
    pieces = (
        opening,
        _SMALL[index] if index < 8192 else _long(index),
        _SMALL_PRESENT[len(lsn_text)],
        lsn_text,
        names,
        _SMALL_OR_NULL[size] if (size := len(before)) < 8192 else b"\2" + _long(size),
        before,
        _SMALL_OR_NULL[size] if (size := len(after)) < 8192 else b"\2" + _long(size),
        after,
        b"\0\0" if schema is None else _optional_text(schema) + b"\0",
        _SMALL_OR_NULL[size] if (size := len(sql)) < 8192 else b"\2" + _long(size),
        sql,
    )
    return b"".join(pieces)


def write_body(opening: bytes, body: Body) -> bytes:
    """The body, after the bytes that open its message."""
    names = body["op"], body["owner"], body["table"]
    if (spelled := _spelled_names.get(names)) is None:
        spelled = _spelled_names[names] = write_names(*names)
    pieces = [opening, _long(body["index"]), _optional_text(body["lsn"]), spelled]
    for text in (body["before"], body["after"], body["schema"], body["detail"], body["sql"]):
        if text is None:
            pieces.append(b"\0")
        else:
            encoded = text.encode()
            size = len(encoded)
            pieces += _SMALL_PRESENT[size] if size < 8192 else b"\2" + _long(size), encoded
    return b"".join(pieces)


def _read_long(value: bytes, at: int) -> tuple[int, int]:
    if (byte := value[at]) < 128:
        return byte >> 1 ^ -(byte & 1), at + 1
    number, shift = 0, 0
    while (byte := value[at]) > 127:
        number |= (byte & 127) << shift
        shift += 7
        at += 1
        if shift > 63:
            raise ValueError("a number is too long")
    number |= byte << shift
    return number >> 1 ^ -(number & 1), at + 1


def _read_string(value: bytes, at: int) -> tuple[str, int]:
    if (size := value[at]) < 128 and not size & 1:
        size, at = size >> 1, at + 1
    else:
        size, at = _read_long(value, at)
        if size < 0:
            raise ValueError("a length is negative")
    return value[at : at + size].decode(), at + size


def _read_optional_long(value: bytes, at: int) -> tuple[int | None, int]:
    if not (branch := value[at]):
        return None, at + 1
    if branch != _PRESENT:
        raise ValueError("a union has no such branch")
    return _read_long(value, at + 1)


def _read_optional_text(value: bytes, at: int) -> tuple[str | None, int]:
    if not (branch := value[at]):
        return None, at + 1
    if branch != _PRESENT:
        raise ValueError("a union has no such branch")
    if (size := value[at + 1]) & 129:
        return _read_string(value, at + 1)
    end = at + 2 + (size >> 1)
    return value[at + 2 : end].decode(), end


class _Run:
    """Fields that one transaction after another repeats."""

    def __init__(self, *reads: _Read) -> None:
        self._reads = reads
        self._spelled = b""
        self._fields: list[Any] = []

    def read(self, value: bytes, start: int) -> tuple[list[Any], int]:
        if not (self._spelled and value.startswith(self._spelled, start)):
            fields, at = [], start
            for read in self._reads:
                field, at = read(value, at)
                fields.append(field)
            if at > len(value):
                raise ValueError("the header is cut")
            self._fields, self._spelled = fields, value[start:at]
        return self._fields, start + len(self._spelled)


class HeaderReader:
    def __init__(self) -> None:
        self._stream = _Run(_read_long, _read_string, _read_long)
        number, text = _read_optional_long, _read_optional_text
        self._who_and_when = _Run(number, text, number, number)

    def read(self, value: bytes, at: int) -> tuple[Header, int]:
        """Also returns where the body starts."""
        stream, at = self._stream.read(value, at)
        seq, at = _read_long(value, at)
        count, at = _read_long(value, at)
        txid, at = _read_optional_long(value, at)
        who_and_when, at = self._who_and_when.read(value, at)
        begin_lsn, at = _read_optional_text(value, at)
        commit_lsn, at = _read_optional_text(value, at)
        overlap = (False, True)[value[at]]
        load, at = _read_optional_text(value, at + 1)
        fields = *stream, seq, count, txid, *who_and_when, begin_lsn, commit_lsn, overlap, load
        if at > len(value):
            raise ValueError("the header is cut")
        return tuple.__new__(Header, fields), at


def read_body(value: bytes, at: int, with_sql: bool) -> Body:
    """The body must end where the value does."""
    if (index := value[at]) < 128 and not index & 1:
        index, at = index >> 1, at + 1
    elif index & 129 == 128 and (high := value[at + 1]) < 128:
        index, at = (high << 6) + (index >> 1) - 64, at + 2
    else:
        index, at = _read_long(value, at)
    lsn: str | None
    if value[at] == _PRESENT and not (size := value[at + 1]) & 129:
        start = at + 2
        lsn = value[start : (at := start + (size >> 1))].decode()
    else:
        lsn, at = _read_optional_text(value, at)
    # If these are names that were read before, then each of their lengths took one byte.
    try:
        end = at + 1 + (value[at] >> 1)
        end += 1 + (value[end] >> 1)
        end += 1 + (value[end] >> 1)
        op, owner, table = _names[value[at:end]]
        at = end
    except LookupError:
        (op, owner, table), at = _read_names(value, at)
    texts: list[str | None] = [None, None, None, None, None]
    for place in (0, 1, 2, 3, 4):
        if not (branch := value[at]):
            at += 1
        elif branch != _PRESENT:
            raise ValueError("a union has no such branch")
        elif (low := value[at + 1]) & 129 == 128 and (high := value[at + 2]) < 128:
            start = at + 3
            at = start + (high << 6) + (low >> 1) - 64
            if place < 4 or with_sql:
                texts[place] = value[start:at].decode()
        else:
            texts[place], at = _read_string(value, at + 1)
    if at != len(value):
        raise ValueError("the record and its message end apart")
    before, after, schema, detail, sql = texts
    return {
        "index": index,
        "lsn": lsn,
        "op": op,
        "owner": owner,
        "table": table,
        "before": before,
        "after": after,
        "schema": schema,
        "detail": detail,
        "sql": sql,
    }


def _read_names(value: bytes, start: int) -> tuple[tuple[str, str, str], int]:
    op, at = _read_string(value, start)
    owner, at = _read_string(value, at)
    table, at = _read_string(value, at)
    if len(_names) < _MOST_NAMES and at <= len(value):
        _names[value[start:at]] = op, owner, table
    return (op, owner, table), at
