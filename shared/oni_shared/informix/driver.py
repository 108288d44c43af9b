"""Every use of informix-driver's private parts, which is why its version is pinned."""

import struct
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from typing import Any

from informix_db import Connection, DatabaseError, _resultset, cursors
from informix_db._protocol import ProtocolError as ProtocolError

from oni_shared.informix.errors import TooLargeError

_LODATA, _END, _ERROR, _DONE = 97, 12, 13, 15
_READ = 0
_CHUNK_BYTES = 32000
_DONE_BYTES = 14
_REQUEST = struct.Struct("!hhHiHh")
_SHORT_TEXT, _LONG_TEXT, _OPAQUE = (13, 16), 43, (40, 41)

StoredRow = list[bytes | None]

# We mark values only with `?`. The driver would also take the :05 of DATETIME (07:05) for a mark.
cursors._rewrite_numeric_to_qmark = lambda sql: sql


def set_encoding(connection: Connection, encoding: str) -> None:
    """The driver would read any code set that it does not know as Latin-1."""
    connection._encoding = encoding


def execute_each(cursor: Any, sql: str, rows: Sequence[Sequence[Any]]) -> int:
    """Prepares once, and stops at the first row that fails. Returns the rows matched in all.

    The driver's executemany sends every row before it reads an answer. Were the server to abort
    the transaction, each later row would commit on its own.
    """
    connection, matched = cursor._conn, 0
    with connection._wire_lock:
        connection._send_pdu(cursor._build_prepare_pdu(sql, len(rows[0])), statement_boundary=True)
        cursor._read_describe_response()
        try:
            connection._ensure_transaction()
            for row in rows:
                cursor._rowcount = 0
                connection._send_pdu(cursor._build_bind_execute_pdu(tuple(row)))
                cursor._drain_to_eot()
                matched += max(cursor._rowcount, 0)
        except Exception:
            cursor._release_after_failure()
            raise
        connection._send_pdu(cursor._build_release_pdu())
        cursor._drain_to_eot()
    return matched


def read_large_object(connection: Connection, descriptor: int, size: int) -> bytes:
    """Up to `size` bytes of an open smart large object, or of a CDC session."""
    wire: Any = connection._sock

    def number(width: int) -> int:
        # This reads ahead. Each call to the socket is one more wait for the interpreter's lock.
        wire.fill_recv_buf(width)
        return int.from_bytes(wire.read_exact(width), "big", signed=True)

    chunks = []
    has_failed = False
    with connection._wire_lock:
        request = _REQUEST.pack(_LODATA, _READ, descriptor & 0xFFFF, size, _CHUNK_BYTES, _END)
        connection._send_pdu(request, statement_boundary=True)
        while (tag := number(2)) != _END:
            if tag == _ERROR:
                connection._raise_sq_err()
            elif tag == _DONE:
                wire.read_exact(_DONE_BYTES)
            elif tag != _LODATA:
                raise ProtocolError(f"message {tag} came in answer to a read")
            else:
                number(2)
                remaining = number(4)
                if remaining < 0:
                    has_failed = True
                    break
                if remaining == 0:
                    number(2)
                while remaining > 0:
                    length = number(2) & 0xFFFF
                    if not 0 < length <= remaining:
                        raise ProtocolError("a read's chunks do not add up to its size")
                    chunks.append(wire.read_exact(length + length % 2)[:length])
                    remaining -= length
    if has_failed:
        raise ProtocolError("the server reported that a read failed")
    return b"".join(chunks)


class _CappedFile(bytearray):
    def __init__(self, wire: Any, limit: int) -> None:
        self._wire = wire
        self._limit = limit

    def extend(self, data: Any) -> None:
        if len(self) + len(data) > self._limit:
            # Nothing else stops the server from sending the rest.
            self._wire.close()
            raise TooLargeError
        super().extend(data)


class _FileCursor(cursors.Cursor):
    """Receives what LOTOFILE writes to the client, in memory and up to a limit."""

    limit = 0

    def _handle_sq_file(self, reader: Any) -> None:
        super()._handle_sq_file(reader)
        if type(self._sqfile_current_buf) is bytearray:
            self._sqfile_current_buf = _CappedFile(self._conn._sock, self.limit)


def query_files(
    connection: Connection, sql: str, values: Sequence[Any], limit: int
) -> list[bytes | None]:
    """Runs a query whose one column is a LOTOFILE call, and gives each row's file."""
    cursor = _FileCursor(connection)
    cursor.limit = limit
    with cursor:
        cursor.execute(sql, values)
        names = [name for (name,) in cursor.fetchall()]
        files = cursor.blob_files
    if any(name is not None and name not in files for name in names):
        raise DatabaseError("the server named a large object, but did not send it")
    return [None if name is None else files[name] for name in names]


def query_stored(
    connection: Connection, sql: str, values: Sequence[Any]
) -> Generator[StoredRow, None, None]:
    """Each row's values as bytes, a fetch at a time. Run nothing else until it is closed.

    The driver's cursor would hold the whole result, and its decoders lose NULs and digits.
    A VARCHAR keeps its length byte. Only an LVARCHAR or a BOOLEAN is None for NULL.
    After an error, close the connection.
    """
    cursor: Any = cursors.Cursor(connection)
    with connection._wire_lock:
        connection._send_pdu(cursor._build_prepare_pdu(sql, len(values)), statement_boundary=True)
        cursor._read_describe_response()
        connection._ensure_transaction()
        if values:
            connection._send_pdu(cursor._build_bind_only_pdu(tuple(values)))
            cursor._drain_to_eot()
    cursor._row_decoder = _cutter(cursor._columns)
    request = cursor._build_curname_nfetch_pdu(cursors._generate_cursor_name())
    with suppress(GeneratorExit):
        while True:
            cursor._rows = []
            with connection._wire_lock:
                connection._send_pdu(request)
                cursor._read_fetch_response()
            if not cursor._rows:
                break
            yield from cursor._rows
            request = cursor._build_nfetch_pdu()
    with connection._wire_lock:
        cursor._release_after_failure(close_cursor=True)


def _cutter(columns: list[Any]) -> Callable[[bytes, int, str], StoredRow]:
    readers = _resultset.compile_column_readers(columns)
    layout = [
        (column.type_code, reader[1]) for column, reader in zip(columns, readers, strict=True)
    ]

    def cut(payload: bytes, at: int, _encoding: str) -> StoredRow:
        fields: StoredRow = []
        for code, width in layout:
            if code in _OPAQUE:
                at, body = _resultset._read_udt_envelope(payload, at)
                fields.append(body)
                continue
            if code in _SHORT_TEXT:
                width = payload[at] + 1
            elif code == _LONG_TEXT:
                at, width = at + 4, int.from_bytes(payload[at : at + 4], "big")
            fields.append(payload[at : at + width])
            at += width
        if at != len(payload):
            raise DatabaseError("a row's size disagrees with the description of its columns")
        return fields

    return cut
