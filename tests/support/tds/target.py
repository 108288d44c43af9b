"""A scratch target on the stand-in, read straight from its file."""

from datetime import datetime, time

from tests.support.cdc_values import source_type
from tests.support.odbc_targets import PrivateDsn
from tests.support.targets import Sqlite
from tests.support.tds.engine import in_sqlite
from tests.support.tds.server import TdsServer


class TdsTarget(Sqlite):
    name = "odbc"
    identity = "INTEGER IDENTITY"

    def __init__(self, folder, database):
        super().__init__(folder, database)
        self.query("PRAGMA journal_mode = WAL")
        self.server = TdsServer(self.settings["path"], "tds-secret")
        place = {"Server": "127.0.0.1", "Port": self.server.port, "TDS_Version": "7.4"}
        self._dsn = PrivateDsn(database, Driver="FreeTDS", **place, ClientCharset="ISO-8859-1")
        self.settings = {"dsn": database, "user": "oni", "password": self.server.password}

    def query(self, sql, *parameters):
        return super().query(in_sqlite(sql), *parameters)

    def read(self, spelling, value):
        type_ = source_type(spelling)
        kind = {"year": datetime, "hour": time}.get(type_.units[0]) if type_.units else None
        is_native = kind and type_.name == "datetime"
        return kind.fromisoformat(value) if is_native else super().read(spelling, value)

    def throw(self, table, condition, number=50001, event="INSERT"):
        """A trigger whose error, like any there, ends the transaction."""
        self.query(
            f"CREATE TRIGGER throws BEFORE {event} ON {table} WHEN {condition} "
            f"BEGIN SELECT RAISE(ROLLBACK, '{number}: The books are closed.'); END"
        )

    def close(self):
        self._dsn.close()
        self.server.close()
        super().close()
