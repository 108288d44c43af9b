"""Every use of informix-driver's private parts, which is why its version is pinned."""

import re
import struct
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from informix_db import Connection, DatabaseError, OperationalError, _resultset, cursors
from informix_db._protocol import ProtocolError as ProtocolError

from oni_shared.informix.errors import TooLargeError

_LODATA, _END, _ERROR, _DONE = 97, 12, 13, 15
_READ = 0
_CHUNK_BYTES = 32000
_DONE_BYTES = 14
_NOT_IN_TRANSACTION, _NO_ROWS = -255, 100
_REQUEST = struct.Struct("!hhHiHh")
# The block that IBM's JDBC driver reads the SQL code from.
_REJECTION = re.compile(rb"\0\x66.{6}([\x80-\xff].)", re.DOTALL)
_SHORT_TEXT, _LONG_TEXT, _OPAQUE = (13, 16), 43, (40, 41)

StoredRow = list[bytes | None]

# We mark values only with `?`. The driver would also take the :05 of DATETIME (07:05) for a mark.
cursors._rewrite_numeric_to_qmark = lambda sql: sql


class RejectedError(OperationalError):
    """The server's answer to a login. The driver's own error has no code."""

    def __init__(self, answer: bytes) -> None:
        found = _REJECTION.search(answer)
        self.code = int.from_bytes(found[1], signed=True) if found else 0
        super().__init__(f"rejected with error {self.code}" if found else "rejected with no code")


def _raise_rejection(_: Connection, reader: Any) -> None:
    raise RejectedError(reader._source.read())


Connection._raise_from_rejection = _raise_rejection  # type: ignore[assignment,method-assign]


def set_encoding(connection: Connection, encoding: str) -> None:
    """The driver would read any code set that it does not know as Latin-1."""
    connection._encoding = encoding


def expect_implicit_transactions(connection: Connection) -> None:
    """In an ANSI database the driver's PREPARE begins one, and its BEGIN WORK would then fail."""
    connection._supports_begin_work = False


def end_implicit_transaction(connection: Connection, commit: bool) -> None:
    """The driver ends only those that it has begun."""
    connection._in_transaction = True
    try:
        connection.commit() if commit else connection.rollback()
    except DatabaseError as error:
        if getattr(error, "sqlcode", 0) != _NOT_IN_TRANSACTION:
            raise


@contextmanager
def finding_no_rows() -> Iterator[None]:
    """In an ANSI database, a statement that changes no row has a code of its own."""
    try:
        yield
    except DatabaseError as error:
        if getattr(error, "sqlcode", 0) != _NO_ROWS:
            raise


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
                with finding_no_rows():
                    cursor._drain_to_eot()
                matched += max(cursor._rowcount, 0)
        except Exception:
            cursor._release_after_failure()
            raise
        connection._send_pdu(cursor._build_release_pdu())
        cursor._drain_to_eot()
    return matched


class LargeObjectReader:
    """Of an open smart large object, or a CDC session. The server can answer while we work."""

    def __init__(self, connection: Connection, descriptor: int, size: int) -> None:
        self.is_asked = False
        """Nothing else may be sent until the answer is read."""
        self._connection = connection
        self._wire: Any = connection._sock
        self._request = _REQUEST.pack(_LODATA, _READ, descriptor & 0xFFFF, size, _CHUNK_BYTES, _END)

    def ask(self) -> None:
        if not self.is_asked:
            self._connection._send_pdu(self._request, statement_boundary=True)
            self.is_asked, self._patience = True, self._wire._read_timeout

    def read(self, seconds: float) -> bytes | None:
        """None if nothing comes for so long. What has come of the answer is kept."""
        self.ask()
        self._at, self._seconds = self._wire._recv_pos, min(seconds, self._patience)
        try:
            return self._answer()
        except TimeoutError:
            self._patience -= self._seconds
            if self._patience > 0:
                return None
            self._wire.close()
            raise

    def _answer(self) -> bytes:
        chunks, has_failed = [], False
        while (tag := self._number(2)) not in (_END, _ERROR):
            if tag == _DONE:
                self._take(_DONE_BYTES)
                continue
            if tag != _LODATA:
                raise ProtocolError(f"message {tag} came in answer to a read")
            self._take(2)
            if (remaining := self._number(4)) <= 0:
                has_failed |= remaining < 0
                self._take(2)
            while remaining > 0:
                if not 0 < (length := self._number(2) & 0xFFFF) <= remaining:
                    raise ProtocolError("a read's chunks do not add up to its size")
                chunks.append(self._take(length))
                self._take(length % 2)
                remaining -= length
        del self._wire._recv_buf[: self._at]
        self._wire._recv_pos, self.is_asked = 0, False
        if tag == _ERROR:
            self._connection._raise_sq_err()
        if has_failed:
            raise DatabaseError("the server reported that a read failed")
        return b"".join(chunks)

    def _number(self, width: int) -> int:
        return int.from_bytes(self._take(width), signed=True)

    def _take(self, count: int) -> bytearray:
        wire, self._at = self._wire, self._at + count
        held: bytearray = wire._recv_buf
        while len(held) < self._at:
            wire._sock.settimeout(self._seconds)
            try:
                data = wire._sock.recv(2 * _CHUNK_BYTES)
            finally:
                wire._sock.settimeout(wire._read_timeout)
            if not data:
                raise ConnectionResetError("the server closed the connection")
            held += data
        return held[self._at - count : self._at]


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


class _Undecoded(bytes):
    def decode(self, *_: Any, **__: Any) -> Any:
        return bytes(self)


class _UndecodedTextCursor(cursors.Cursor):
    def _fetch_blob(self, descriptor: bytes) -> bytes:
        return _Undecoded(super()._fetch_blob(descriptor))


def query_undecoded_text(connection: Connection, sql: str, values: Sequence[Any]) -> list[Any]:
    with _UndecodedTextCursor(connection) as cursor:
        cursor.execute(sql, values)
        return list(cursor.fetchall())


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
    return _fetched(connection, sql, values, is_decoded=False)


def query_lazily(connection: Connection, sql: str) -> Generator[tuple[Any, ...], None, None]:
    """As `query_stored`, but decoded by the driver. A TEXT or BYTE is read when its row is due."""
    return _fetched(connection, sql, (), is_decoded=True)


def _fetched(
    connection: Connection, sql: str, values: Sequence[Any], is_decoded: bool
) -> Generator[Any, None, None]:
    cursor: Any = cursors.Cursor(connection)
    with connection._wire_lock:
        connection._send_pdu(cursor._build_prepare_pdu(sql, len(values)), statement_boundary=True)
        cursor._read_describe_response()
        connection._ensure_transaction()
        if values:
            connection._send_pdu(cursor._build_bind_only_pdu(tuple(values)))
            cursor._drain_to_eot()
    if not is_decoded:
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
            yield from _with_simple_objects(cursor) if is_decoded else cursor._rows
            request = cursor._build_nfetch_pdu()
    with connection._wire_lock:
        cursor._release_after_failure(close_cursor=True)


def _with_simple_objects(cursor: Any) -> Iterator[tuple[Any, ...]]:
    for row in cursor._rows:
        cursor._rows = [row]
        with cursor._conn._wire_lock:
            cursor._dereference_blob_columns()
        yield cursor._rows[0]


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
