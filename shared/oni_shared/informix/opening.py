"""Finds the primary server, and opens a database there in the right locale."""

import ssl
from contextlib import closing

import informix_db

from oni_shared.errors import LoginError, OniError
from oni_shared.informix.connection import DRIVER_ERRORS, Connection, translated
from oni_shared.informix.driver import RejectedError
from oni_shared.informix.errors import ConnectionLostError, InformixError, LoginRefusedError
from oni_shared.informix.login import Login, Modes
from oni_shared.informix.sqlhosts import Endpoint
from oni_shared.locales import codec_for

_CONNECT_SECONDS = 10
_WRONG_PASSWORD = (-951, -952)
_SYSTEM_LOCALE = "en_US.819"
# Of HDR, with shared disks, and remote standalone.
_SECONDARIES = {2, 3, 4}
_DATABASE = (
    "SELECT l.dbs_collate, d.is_logging, d.is_buff_log, d.is_ansi "
    "FROM sysdbslocale l, sysdatabases d WHERE l.dbs_dbsname = ? AND d.name = l.dbs_dbsname"
)
_NO_ACCESS = {-329, -387}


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
    connection.text_errors = login.text_errors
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
    except DRIVER_ERRORS as error:
        raise _login_error(login, endpoint, error) from None
    return Connection(raw, endpoint.server, locale, encoding, modes, autocommit)


def _login_error(login: Login, endpoint: Endpoint, error: Exception) -> OniError:
    where = f"Informix server {endpoint.server} ({endpoint.host}:{endpoint.port})"
    section = login.section
    if "TLS handshake" in str(error):
        kind = ssl.SSLCertVerificationError
        return (InformixError if isinstance(error.__cause__, kind) else LoginRefusedError)(
            f"{where}: {error}. oni never falls back to plain text. "
            f"Check {section}.tls, and that this port is an onsocssl one."
        )
    if isinstance(error, RejectedError) and error.code in _WRONG_PASSWORD:
        return LoginError(section, f"{where} refused the login of {login.user} ({error})")
    if isinstance(error, RejectedError):
        return LoginRefusedError(
            f"{where} refused the login of {login.user}. Check {section}.user and "
            f"{section}.password, and that {section}.server is the server's own name ({error})."
        )
    return translated(error, endpoint.server)
