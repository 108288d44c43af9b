"""A connection to the primary server, in the database's own locale."""

import ssl
import struct
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import informix_db

from oni_shared.informix import driver
from oni_shared.informix.errors import (
    CodeSetError,
    ConnectionLostError,
    InformixError,
    LockedError,
    LoginRefusedError,
)
from oni_shared.informix.login import Login, Modes
from oni_shared.informix.sqlhosts import Endpoint
from oni_shared.locales import codec_for

__all__ = ["Connection", "ConnectionLostError", "InformixError", "Login", "connect"]

_CONNECT_SECONDS = 10
_SYSTEM_LOCALE = "en_US.819"
# The server's own words for a broken connection, and for being in no state to serve.
_LOST_CODES = {-908, -1803, -25580, -25582, -25588, -27001, -27002, -27010}
# ISAM's: in use, record locked, table locked, deadlock, key locked, and a wait that timed out.
_LOCKED = {106, 107, 113, 143, 144, 154}
# Of HDR, with shared disks, and remote standalone.
_SECONDARIES = {2, 3, 4}
_DATABASE = (
    "SELECT l.dbs_collate, d.is_logging, d.is_buff_log, d.is_ansi "
    "FROM sysdbslocale l, sysdatabases d WHERE l.dbs_dbsname = ? AND d.name = l.dbs_dbsname"
)
_NO_ACCESS = {-329, -387}
_WIRE_ERRORS = (driver.ProtocolError, struct.error, OSError)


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
        self._ends_each_statement = autocommit and modes.is_ansi
        driver.set_encoding(raw, encoding)
        if modes.is_ansi:
            driver.expect_implicit_transactions(raw)

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        with self._cursor() as cursor:
            cursor.execute(self._on_wire(sql), values)
            return list(cursor.fetchall())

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
        except (informix_db.Error, *_WIRE_ERRORS) as error:
            raise _translated(error, self.server) from None
        except AttributeError:
            # Another thread has closed the socket under a read.
            if not self._raw.closed:
                raise
            raise ConnectionLostError(f"The connection to {self.server} was closed") from None


def _translated(error: Exception, server: str) -> InformixError:
    code, isam = getattr(error, "sqlcode", None) or 0, getattr(error, "isamcode", None) or 0
    broken = (informix_db.OperationalError, informix_db.InterfaceError, *_WIRE_ERRORS)
    if code in _LOST_CODES or (not code and isinstance(error, broken)):
        return ConnectionLostError(f"No connection to Informix server {server}: {error}", code)
    if abs(isam) in _LOCKED:
        return LockedError(f"Another session holds a lock on {server}: {error}", code, isam)
    return InformixError(str(error), code, isam)


def connect(
    login: Login,
    database: str | None = None,
    *,
    read_timeout: float = 60,
    autocommit: bool = True,
    in_own_locale: bool = False,
) -> Connection:
    """Opens `database`, by default the login's. DB_LOCALE is that of the login's, or its own."""
    name = database or login.database
    endpoint, locale, modes = _primary(login, name)
    locale = locale if in_own_locale else login.locale
    try:
        connection = _open(login, endpoint, name, locale, modes, read_timeout, autocommit)
    except InformixError as error:
        if error.code not in _NO_ACCESS or name != login.database:
            raise
        raise InformixError(
            f"{login.user} may not open the database {name}: {error}. "
            f"As its owner, run: GRANT CONNECT TO {login.user}",
            error.code,
        ) from None
    if modes.is_ansi:
        # The default there keeps a lock on every row that is read.
        connection.execute("SET ISOLATION TO COMMITTED READ")
    return connection


def _primary(login: Login, database: str) -> tuple[Endpoint, str, Modes]:
    """With a database's locale and modes. The login learns those of its own."""
    faults: list[InformixError] = []
    for endpoint in login.endpoints:
        try:
            with closing(_open(login, endpoint, "sysmaster", _SYSTEM_LOCALE, Modes())) as system:
                roles = system.query("SELECT ha_type FROM sysha_type")
                if any(role in _SECONDARIES for (role,) in roles):
                    raise ConnectionLostError(f"{endpoint.server} is a secondary, not the primary")
                login.locale, login.modes = _described(system, login, login.database)
                if database == login.database:
                    return endpoint, login.locale, login.modes
                return endpoint, *_described(system, login, database)
        except (ConnectionLostError, LoginRefusedError) as error:
            faults.append(error)
    refusal = next((fault for fault in faults if isinstance(fault, LoginRefusedError)), None)
    # A server that is starting or stopping also refuses a login that has worked.
    if refusal is not None and not login.locale:
        raise refusal
    raise ConnectionLostError("; ".join(map(str, faults)))


def _described(system: Connection, login: Login, database: str) -> tuple[str, Modes]:
    rows = system.query(_DATABASE, [database.lower()])
    if not rows:
        remedy = f". Correct {login.section}.database." if database == login.database else ""
        raise InformixError(
            f"Informix server {system.server} has no database {database!r}{remedy}", -329
        )
    locale, *modes = rows[0]
    return str(locale).strip(), Modes(*map(bool, modes))


def _open(
    login: Login,
    endpoint: Endpoint,
    database: str,
    locale: str,
    modes: Modes,
    read_timeout: float = _CONNECT_SECONDS,
    autocommit: bool = True,
) -> Connection:
    encoding = (locale == login.locale and login.encoding) or codec_for(locale)
    try:
        raw = informix_db.connect(
            endpoint.host,
            endpoint.port,
            user=login.user,
            password=login.password,
            database=database,
            server=endpoint.server,
            connect_timeout=_CONNECT_SECONDS,
            read_timeout=read_timeout,
            keepalive=True,
            # The same on both sides, so that the server converts nothing.
            client_locale=locale,
            env={"DB_LOCALE": locale, "DELIMIDENT": "y", "DBMONEY": "$."},
            autocommit=autocommit,
            tls=login.tls_for(endpoint) or False,
        )
    except UnicodeError:
        raise InformixError(
            f"{login.section}: the user, password and database must be Latin-1 text."
        ) from None
    except (informix_db.Error, *_WIRE_ERRORS) as error:
        raise _login_error(login, endpoint, error) from None
    return Connection(raw, endpoint.server, locale, encoding, modes, autocommit)


def _login_error(login: Login, endpoint: Endpoint, error: Exception) -> InformixError:
    where = f"Informix server {endpoint.server} ({endpoint.host}:{endpoint.port})"
    section = login.section
    if "TLS handshake" in str(error):
        kind = ssl.SSLCertVerificationError
        return (InformixError if isinstance(error.__cause__, kind) else LoginRefusedError)(
            f"{where}: {error}. oni never falls back to plain text. "
            f"Check {section}.tls, and that this port is an onsocssl one."
        )
    # The driver gives a rejection no code.
    if "rejected the connection" in str(error):
        return LoginRefusedError(
            f"{where} refused the login of {login.user}. Check {section}.user and "
            f"{section}.password, and that {section}.server is the server's own name ({error})."
        )
    return _translated(error, endpoint.server)
