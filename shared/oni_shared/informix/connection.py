"""A connection to Informix, and what its errors become."""

import struct
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import informix_db

from oni_shared.informix import driver
from oni_shared.informix.errors import (
    CodeSetError,
    ConnectionLostError,
    InformixError,
    LockedError,
)
from oni_shared.informix.login import Modes

# The server's own words for a broken connection, and for being in no state to serve.
_LOST_CODES = {-908, -1803, -25580, -25582, -25588, -27001, -27002, -27010}
# ISAM's: in use, record locked, table locked, deadlock, key locked, and a wait that timed out.
_LOCKED = {106, 107, 113, 143, 144, 154}
_WIRE_ERRORS = (driver.ProtocolError, struct.error, OSError)
DRIVER_ERRORS = (informix_db.Error, *_WIRE_ERRORS)


class Connection:
    """With `autocommit`, no transaction outlasts its statement, even in an ANSI database."""

    def __init__(
        self,
        raw: informix_db.Connection,
        server: str,
        locale: str,
        encoding: str,
        modes: Modes,
        autocommit: bool,
    ) -> None:
        self._raw = raw
        self.server = server
        self.locale = locale
        self.encoding = encoding
        self.modes = modes
        self.text_errors = "strict"
        """For those who decode the bytes that it gives."""
        self._ends_each_statement = autocommit and modes.is_ansi
        driver.set_encoding(raw, encoding)
        if modes.is_ansi:
            driver.expect_implicit_transactions(raw)

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        with self._cursor() as cursor:
            cursor.execute(self._on_wire(sql), values)
            return list(cursor.fetchall())

    def query_undecoded_text(self, sql: str, values: Sequence[Any]) -> list[tuple[Any, ...]]:
        """A TEXT comes as its bytes."""
        with self._statement():
            return driver.query_undecoded_text(self._raw, self._on_wire(sql), values)

    def query_stored(
        self, sql: str, values: Sequence[Any] = ()
    ) -> Generator[driver.StoredRow, None, None]:
        """Undecoded rows, in bounded memory."""
        with self._statement():
            yield from driver.query_stored(self._raw, self._on_wire(sql), values)

    def query_lazily(self, sql: str) -> Generator[tuple[Any, ...], None, None]:
        """In bounded memory. Run nothing else on this connection until it is closed."""
        with self._statement():
            yield from driver.query_lazily(self._raw, self._on_wire(sql))

    def execute(
        self, sql: str, values: Sequence[Any] = (), files: Mapping[str, bytes] | None = None
    ) -> int:
        """`files` are what FILETOBLOB and FILETOCLOB find on the client, by name."""
        with self._cursor() as cursor:
            cursor.virtual_files.update(files or {})
            with driver.finding_no_rows():
                cursor.execute(self._on_wire(sql), values)
                return int(cursor.rowcount)
            return 0

    def execute_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> int:
        with self._cursor() as cursor:
            return driver.execute_each(cursor, self._on_wire(sql), rows) if rows else 0

    def reader_of(self, descriptor: int, size: int) -> driver.LargeObjectReader:
        """Use it within `translating`."""
        return driver.LargeObjectReader(self._raw, descriptor, size)

    def query_smart_objects(
        self, column: str, tail: str, values: Sequence[Any], limit: int
    ) -> list[bytes | None]:
        """The content of a BLOB or CLOB column in each row that `tail` (FROM ...) selects.

        One that passes `limit` bytes raises TooLargeError, and ends the connection.
        """
        sql = f"SELECT LOTOFILE({column}, 'oni', 'client') {tail}"
        with self._statement():
            return driver.query_files(self._raw, self._on_wire(sql), values, limit)

    def commit(self) -> None:
        self._end(commit=True)

    def rollback(self) -> None:
        self._end(commit=False)

    def close(self) -> None:
        """May be called from another thread, to end a read that blocks."""
        # The driver has this error when two threads close its socket at once.
        with suppress(AttributeError):
            self._raw.close()

    def _on_wire(self, sql: str) -> str:
        # The driver sends a statement as Latin-1, whatever the locale.
        return sql.encode(self.encoding).decode("latin-1")

    def _end(self, commit: bool) -> None:
        with self.translating():
            if self.modes.is_ansi:
                driver.end_implicit_transaction(self._raw, commit)
            else:
                self._raw.commit() if commit else self._raw.rollback()

    @contextmanager
    def _statement(self) -> Iterator[None]:
        try:
            with self.translating():
                yield
        except (InformixError, GeneratorExit) as error:
            if self._ends_each_statement and not isinstance(error, ConnectionLostError):
                with suppress(InformixError):
                    self.rollback()
            raise
        if self._ends_each_statement:
            self.commit()

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        with self._statement(), self._raw.cursor() as cursor:
            yield cursor

    @contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise CodeSetError(
                f"Some text does not fit the database's code set, {self.encoding}"
            ) from None
        except DRIVER_ERRORS as error:
            raise translated(error, self.server) from None
        except AttributeError:
            # Another thread has closed the socket under a read.
            if not self._raw.closed:
                raise
            raise ConnectionLostError(f"The connection to {self.server} was closed") from None


def translated(error: Exception, server: str) -> InformixError:
    code, isam = getattr(error, "sqlcode", None) or 0, getattr(error, "isamcode", None) or 0
    broken = (informix_db.OperationalError, informix_db.InterfaceError, *_WIRE_ERRORS)
    if code in _LOST_CODES or (not code and isinstance(error, broken)):
        return ConnectionLostError(f"No connection to Informix server {server}: {error}", code)
    if abs(isam) in _LOCKED:
        return LockedError(f"Another session holds a lock on {server}: {error}", code, isam)
    return InformixError(str(error), code, isam)
