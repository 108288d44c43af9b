"""SQLite, through the standard library."""

import sqlite3

from oni_sinks.dialects.sqlite import Sqlite
from oni_sinks.drivers.base import Fault, Target, TargetError

_FAULTS = {
    sqlite3.SQLITE_BUSY: Fault.TRANSIENT,
    sqlite3.SQLITE_LOCKED: Fault.TRANSIENT,
    sqlite3.SQLITE_FULL: Fault.OFFLINE,
    sqlite3.SQLITE_CONSTRAINT: Fault.DATA,
    sqlite3.SQLITE_MISMATCH: Fault.DATA,
    sqlite3.SQLITE_TOOBIG: Fault.DATA,
}
_PRIMARY_CODE = 0xFF


class SqliteTarget(Target):
    driver_errors = (sqlite3.Error,)
    dialect = Sqlite()

    def _connect(self) -> sqlite3.Connection:
        assert self.config.target.sqlite is not None
        connection = sqlite3.connect(self.config.target.sqlite.path, isolation_level=None)
        # Readers then never wait for the sink, nor it for them.
        connection.execute("PRAGMA journal_mode = WAL")
        return connection

    def _classify(self, error: Exception) -> TargetError:
        code = getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE
        return TargetError(_FAULTS.get(code, Fault.CONFIGURATION), str(error))
