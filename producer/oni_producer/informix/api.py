"""The functions of the CDC API, in syscdcv1."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any

from oni_producer.informix.locks import outwaiting_locks
from oni_producer.informix.query_text import quoted_owner
from oni_producer.model.catalog import CatalogTable
from oni_producer.model.position import SessionId
from oni_producer.watching.channels import CDC
from oni_shared.core.sqltext import identifier
from oni_shared.informix.connection import Connection
from oni_shared.informix.errors import InformixError, LockedError, TransientError
from oni_shared.informix.login import Login
from oni_shared.informix.opening import connect

log = logging.getLogger(__name__)

PROBED_TABLE, PROBED_BEACON = 0x6F6E6900, 0x6F6E6901
"""The user data of a probe's tables, by which one that was left open is known."""
_NO_DATABASE, _STILL_CAPTURED, _OTHER_LOCALE, _NOT_ANSI = -329, -19816, -23197, -571
# No such routine as far as this user can see; no right to connect, to select, or to execute.
_NO_PRIVILEGE = {-674, -387, -272, -389}
_REMEDIES = {
    "CDC_E_TABPROPERTIES": "Make it a standard, logged table, or exclude it in source.tables",
    "CDC_E_NOTAB": "If it was dropped or renamed, correct source.tables and start again",
    "CDC_E_NOCOL": "If the table was altered, start again to read its new columns",
    "CDC_E_LSN": "Give a position that is in the logical log with -l, or capture from now with -R",
}


class CdcError(InformixError):
    """A function of the API returned a negative number."""


class CdcApi:
    def __init__(self, login: Login, read_timeout: float) -> None:
        self._login = login
        self.patience = read_timeout
        """How long it tries to get a table to itself."""
        self._database = login.database.lower()
        with self._explaining(), ExitStack() as opened:

            def open_(database: str | None, **options: bool) -> Connection:
                connection = connect(login, database, read_timeout=read_timeout, **options)
                return opened.enter_context(closing(connection))

            # The functions need the source's locale, in which syscdcv1 may refuse to be opened.
            try:
                self.connection = self._tables = open_("syscdcv1")
                self._functions = "informix"
            except InformixError as error:
                if error.code != _OTHER_LOCALE:
                    raise
                self.connection, self._tables = open_(None), open_("syscdcv1", in_own_locale=True)
                self._functions = "syscdcv1:informix"
            # The numbers may differ between releases, and only the names are fixed.
            query = "SELECT errcode, errname, errdesc FROM informix.syscdcerrcodes"
            rows = self._tables.query(query)
            self._errors = {code: (name.strip(), (text or "").strip()) for code, name, text in rows}
            opened.pop_all()

    def describe(self, code: int) -> str:
        if code not in self._errors:
            return f"CDC error {code}"
        name, text = self._errors[code]
        return f"{name} ({code}): {text.rstrip('.')}"

    def call(self, function: str, *values: str | int, about: str = "") -> int:
        marks = ", ".join("?" * len(values))
        with self._explaining():
            sql = f"EXECUTE FUNCTION {self._functions}.{function}({marks})"
            [(result,)] = self.connection.query(sql, values)
        CDC.log("%s%r returned %d.", function, values, result)
        if result < 0:
            name, _ = self._errors.get(result, ("", ""))
            remedy = _REMEDIES.get(name, "The server's message log may say more")
            subject = f" for {about}" if about else ""
            raise CdcError(
                f"{function} failed{subject}: {self.describe(result)}. {remedy}.", result
            )
        return int(result)

    def server_name(self) -> str:
        """Its own, which need not be the one that it was reached by."""
        [(name,)] = self._query("SELECT DBSERVERNAME FROM informix.systables WHERE tabid = 1")
        return str(name).strip()

    def qualified(self, table: CatalogTable) -> str:
        is_shifted = self._login.modes.is_ansi and table.owner != "informix"
        owner = quoted_owner(table) if is_shifted else identifier(table.owner)
        return f"{self._database}:{owner}.{identifier(table.name)}"

    def set_full_row_logging(self, table: CatalogTable, on: bool) -> None:
        """It may need the table to itself. It never queues for that, ahead of writers."""
        name = table.full_name
        call = partial(
            self.call, "cdc_set_fullrowlogging", self.qualified(table), int(on), about=name
        )
        failure = f"Full row logging cannot be turned {'on' if on else 'off'} for {name}"
        try:
            try:
                outwaiting_locks(self.patience, call)
            except InformixError as error:
                if abs(error.code) != -_STILL_CAPTURED or not self._close_probes():
                    raise
                outwaiting_locks(self.patience, call)
        except LockedError as error:
            raise LockedError(f"{failure} while other sessions use it", error.code) from None
        except (CdcError, TransientError):
            raise
        except InformixError as error:
            if error.code in _NO_PRIVILEGE:
                raise
            raise InformixError(
                f"{failure}: {error}. Try again when nothing captures the table. If the producer "
                "was killed, start and stop it once, to close its session.",
                error.code,
            ) from None

    def identify(self, number: int) -> SessionId | None:
        rows = self._query("SELECT createtime FROM informix.syscdcsess WHERE sessid = ?", [number])
        return SessionId(self.connection.server, number, rows[0][0]) if rows else None

    def close_orphan(self, orphan: SessionId) -> None:
        """A server gives a number out again, so the session must also be of the same second."""
        if self.identify(orphan.number) == orphan:
            # It may have ended by itself meanwhile.
            with suppress(CdcError):
                self.call("cdc_closesess", orphan.number)
                log.info("Closed CDC session %d, which an earlier run left.", orphan.number)

    def close(self) -> None:
        self.connection.close()
        self._tables.close()

    def _close_probes(self) -> bool:
        """One that is still in use fails, and its owner tries again."""
        query = (
            "SELECT sessid FROM informix.syscdctabs "
            f"WHERE dbname = ? AND userdata IN ({PROBED_TABLE}, {PROBED_BEACON})"
        )
        numbers = {number for (number,) in self._query(query, [self._database])}
        for number in numbers:
            with suppress(CdcError):
                self.call("cdc_closesess", number)
        return bool(numbers)

    def _query(self, sql: str, values: Sequence[str | int] = ()) -> list[tuple[Any, ...]]:
        with self._explaining():
            return self._tables.query(sql, values)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except InformixError as error:
            create = "run as informix: dbaccess - $INFORMIXDIR/etc/syscdcv1.sql"
            if error.code == _NO_DATABASE:
                cause = f"The database syscdcv1, which holds the CDC API, cannot be opened: {error}"
                remedy = f"To create it, {create}"
            elif error.code in (_OTHER_LOCALE, _NOT_ANSI):
                cause = f"The CDC API in syscdcv1 cannot be used for {self._database}: {error}"
                remedy = f"Drop syscdcv1, set DB_LOCALE={self._login.locale}, and {create}"
            elif error.code in _NO_PRIVILEGE:
                cause = f"{self._login.user} lacks the privilege to use the CDC API: {error}"
                remedy = "Informix reserves it for one user: set source.user to informix."
            else:
                raise
            raise InformixError(f"{cause}. {remedy}", error.code) from None
