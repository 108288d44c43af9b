"""The functions of the CDC API, and the one session that reads all tables."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from typing import Any, Self

from oni_producer.model.catalog import CatalogTable
from oni_producer.model.position import SessionId
from oni_producer.watching.channels import CDC
from oni_shared.config.model import ThreadingConfig
from oni_shared.informix.connection import ConnectionLostError, InformixError, Login, connect

log = logging.getLogger(__name__)

_READ_BYTES = 2**18
_MOST_RECORDS = 256
_RENEWED_WAIT_SECONDS = 5
_NO_DATABASE = -329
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


@dataclass(frozen=True)
class Pace:
    """How a read waits.

    A server may hold a read until it has `max_records`, so only a limit of 1 is prompt while the
    server does the waiting, and that is slow in a backlog. A read that does not wait is both.
    """

    wait_seconds: int = 0
    max_records: int = _MOST_RECORDS

    @classmethod
    def of(cls, threading: ThreadingConfig) -> Self:
        if "cdc_timeout" not in threading.model_fields_set:
            return cls(0, threading.max_recs_per_read or _MOST_RECORDS)
        # An endless wait is renewed: only TIMEOUT records tell a quiet server from a dead one.
        return cls(threading.cdc_timeout or _RENEWED_WAIT_SECONDS, threading.max_recs_per_read or 1)

    @property
    def longest_read(self) -> int:
        return self.wait_seconds * self.max_records


class CdcApi:
    """A connection to syscdcv1."""

    def __init__(self, login: Login, read_timeout: float) -> None:
        self._login = login
        try:
            self.connection = connect(login, "syscdcv1", read_timeout=read_timeout)
        except InformixError as error:
            raise self._explained(error) from None
        # The numbers may differ between releases, and only the names are fixed.
        try:
            rows = self._query("SELECT errcode, errname, errdesc FROM informix.syscdcerrcodes")
        except BaseException:
            self.connection.close()
            raise
        self._errors = {code: (name.strip(), (text or "").strip()) for code, name, text in rows}

    def describe(self, code: int) -> str:
        if code not in self._errors:
            return f"CDC error {code}"
        name, text = self._errors[code]
        return f"{name} ({code}): {text.rstrip('.')}"

    def call(self, function: str, *values: str | int, about: str = "") -> int:
        marks = ", ".join("?" * len(values))
        [(result,)] = self._query(f"EXECUTE FUNCTION informix.{function}({marks})", values)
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
        return f"{self._login.database.lower()}:{table.full_name}"

    def set_full_row_logging(self, table: CatalogTable, on: bool) -> None:
        try:
            self.call(
                "cdc_set_fullrowlogging", self.qualified(table), int(on), about=table.full_name
            )
        except (CdcError, ConnectionLostError):
            raise
        except InformixError as error:
            if error.code in _NO_PRIVILEGE:
                raise
            raise InformixError(
                f"Full row logging cannot be turned {'on' if on else 'off'} for {table.full_name}: "
                f"{error}. Try again when nothing captures or locks the table. If the producer "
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

    def _query(self, sql: str, values: Sequence[str | int] = ()) -> list[tuple[Any, ...]]:
        try:
            return self.connection.query(sql, values)
        except InformixError as error:
            raise self._explained(error) from None

    def _explained(self, error: InformixError) -> InformixError:
        if error.code == _NO_DATABASE:
            return InformixError(
                f"The database syscdcv1, which holds the CDC API, cannot be opened: {error}. "
                "To create it, run as informix: dbaccess - $INFORMIXDIR/etc/syscdcv1.sql",
                error.code,
            )
        if error.code in _NO_PRIVILEGE:
            return InformixError(
                f"{self._login.user} lacks the privilege to use the CDC API in syscdcv1: {error}. "
                "Informix reserves it for one user: set source.user to informix.",
                error.code,
            )
        return error


class Session:
    def __init__(self, api: CdcApi, pace: Pace) -> None:
        self._api = api
        self.number = api.call(
            "cdc_opensess", api.server_name(), 0, pace.wait_seconds, pace.max_records, 1, 1
        )
        self._reader = api.connection.reader_of(self.number, _READ_BYTES)

    def activate(self, columns: Mapping[CatalogTable, Sequence[str]], lsn: int) -> None:
        """Capture these columns from a position on. Position 0 is now."""
        api = self._api
        for table, names in columns.items():
            arguments = (self.number, 0, api.qualified(table), ",".join(names), table.id)
            api.call("cdc_startcapture", *arguments, about=table.full_name)
        api.call("cdc_activatesess", self.number, lsn, about=f"LSN {lsn:#x}")

    def ask(self) -> None:
        with self._api.connection.translating():
            self._reader.ask()

    def read(self, seconds: float = inf) -> bytes | None:
        """None if the server has not answered by then."""
        with self._api.connection.translating():
            return self._reader.read(seconds)

    def close(self) -> None:
        """Ends its captures too. Full row logging stays on, or updates could go unlogged."""
        with suppress(InformixError):
            if self._reader.is_asked:
                self.read()
            self._api.call("cdc_closesess", self.number)
