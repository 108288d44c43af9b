"""PostgreSQL, through psycopg."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import pq
from psycopg.conninfo import make_conninfo

from oni_shared.core.cells import Cells, Values
from oni_shared.errors import LoginError
from oni_shared.schema import Key
from oni_sinks.dialects.base import TableName
from oni_sinks.dialects.postgres import Postgres
from oni_sinks.drivers import postgres_bulk as bulk
from oni_sinks.drivers.base import Fault, Target, TargetError
from oni_sinks.drivers.encryption import confirm_encryption
from oni_sinks.drivers.sqlstates import (
    FOREIGN_KEY_STATES,
    POSTGRES_FAULTS,
    POSTGRES_REFUSED_LOGIN,
    fault_of_sqlstate,
)

_COPY_BYTES = 60_000
# COPY refuses row-level security and views, and passes over rules.
_UNFIT_FOR_COPY = """
    SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relhasrules OR (relrowsecurity AND row_security_active(c.oid))"""
_COPY_REFUSALS = {("DoCopy", "0A000"), ("CopyFrom", "42809")}
_LOCK_SETTING = "max_locks_per_transaction"
_TOO_MANY_LOCKS = (
    f"One transaction changes more tables than the server can lock. Raise {_LOCK_SETTING}, or "
    "lower sink.batch_records"
)


class PostgresTarget(Target):
    driver_errors = (psycopg.Error,)
    mark = "${}"
    dialect = Postgres()
    _streaming: Generator[Values, None, None] | None = None
    _unfit_for_copy: set[Values] | None = None
    _settings: str

    def _connect(self) -> psycopg.Connection[Any]:
        address = self._address()
        try:
            connection = self._log_in(address)
        except psycopg.OperationalError:
            # libpq gives no SQLSTATE for a failed login. A server that answers has refused it,
            # unless it came up this instant. The probe leaves out TLS, which may be what failed,
            # and so the login too.
            probe = make_conninfo(address, sslmode="disable", user="oni_probe", password="-")
            if pq.PGconn.ping(probe.encode()) != pq.Ping.OK:
                raise
            try:
                connection = self._log_in(address)
            except psycopg.OperationalError as refusal:
                raise TargetError(Fault.CONFIGURATION, str(refusal)) from None
        try:
            self._confirm_tls(connection)
        except TargetError:
            connection.close()
            raise
        connection.commit()
        connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        settings = {
            "idle_in_transaction_session_timeout": 1000 * self.config.sink.idle_transaction_seconds,
            "statement_timeout": 0,
            **({"transaction_timeout": 0} if connection.info.server_version >= 170_000 else {}),
            "standard_conforming_strings": "on",
            "extra_float_digits": 3,
        }
        self._settings = "; ".join(f"SET LOCAL {name} = {to}" for name, to in settings.items())
        self._unfit_for_copy = None
        return connection

    def _log_in(self, address: str) -> psycopg.Connection[Any]:
        try:
            # A pooler may give the next transaction a session that lacks a prepared statement.
            return psycopg.connect(
                address, cursor_factory=psycopg.RawCursor, prepare_threshold=None
            )
        except psycopg.OperationalError as error:
            if POSTGRES_REFUSED_LOGIN.search(str(error)):
                raise LoginError(f"target.{self.name}", str(error).splitlines()[0]) from None
            raise

    @contextmanager
    def _driver(self) -> Iterator[None]:
        """Each transaction has its own settings, since behind a pooler a session is shared."""
        with super()._driver():
            connection = self._connection
            if connection and connection.pgconn.transaction_status == pq.TransactionStatus.IDLE:
                connection.execute(self._settings)
            yield

    def _confirm_tls(self, connection: psycopg.Connection[Any]) -> None:
        """libpq ignores its mode on a Unix socket, and has no setting for ciphers."""
        query = "SELECT cipher FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
        row = connection.execute(query).fetchone() if self.tls.ciphers else None
        confirm_encryption(self.tls, connection.pgconn.ssl_in_use, row[0] if row else None)

    def _address(self) -> str:
        server = getattr(self.config.target, self.name)
        tls = self.tls
        given = {
            "host": server.host,
            "port": server.port,
            "dbname": server.database,
            "user": server.user,
            "password": server.password.get_secret_value(),
            "sslmode": tls.mode,
            "sslrootcert": tls.ca,
            "sslcert": tls.cert,
            "sslkey": tls.key,
        }
        return make_conninfo(
            client_encoding="UTF8",
            application_name="oni-sink",
            connect_timeout=10,
            keepalives_idle=20,
            keepalives_interval=5,
            keepalives_count=4,
            **{name: str(value) for name, value in given.items() if value},
        )

    def _classify(self, error: Exception) -> TargetError:
        assert isinstance(error, psycopg.Error)
        if error.sqlstate is None:
            lost = isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)
            other = Fault.DATA if isinstance(error, psycopg.DataError) else Fault.CONFIGURATION
            return TargetError(Fault.OFFLINE if lost else other, str(error))
        # Not the error's detail, which can quote a whole row.
        message = f"{error.diag.message_primary} (SQLSTATE {error.sqlstate})"
        if _LOCK_SETTING in (error.diag.message_hint or ""):
            return TargetError(Fault.CONFIGURATION, f"{message}. {_TOO_MANY_LOCKS}")
        if (error.diag.source_function, error.sqlstate) in _COPY_REFUSALS:
            return TargetError(Fault.TRANSIENT, f"{message}. The table has been altered")
        fault = POSTGRES_FAULTS.get(error.sqlstate) or fault_of_sqlstate(error.sqlstate)
        return TargetError(fault, message, error.sqlstate in FOREIGN_KEY_STATES)

    def charset_fault(self) -> str | None:
        [(encoding,)] = self.query("SHOW client_encoding")
        return None if encoding == "UTF8" else f"client_encoding reads back as {encoding}"

    def _stream(self, statement: str, batch: int) -> Iterator[Values]:
        """The server reads on while a batch is worked on."""
        self._streaming = self._cursor.stream(statement, size=batch)
        with self._driver():
            yield from self._streaming

    def close(self) -> None:
        """A stream that was left half read holds the connection's lock."""
        if self._streaming is not None:
            self._streaming.close()
        super().close()

    def execute_many(self, statement: str, rows: Sequence[Values]) -> int:
        matched = super().execute_many(statement, rows)
        # The driver's pipeline can end with a Flush, which stops the server's idle timer. Only
        # a statement starts it again; without it a frozen sink would keep its locks for ever.
        self.execute("SELECT 1")
        return matched

    def insert_rows(self, table: TableName, columns: Key, rows: Cells) -> int:
        if self._unfit_for_copy is None:
            self._unfit_for_copy = set(self.query(_UNFIT_FOR_COPY))
        if table in self._unfit_for_copy:
            return super().insert_rows(table, columns, rows)
        into = f"{self.dialect.qualify(table)} ({self.dialect.column_list(columns)})"
        with self._driver(), self._cursor.copy(f"COPY {into} FROM STDIN") as copy:
            # The server takes in one piece while the next is spelled.
            for piece in rows.lines(bulk.COPY_TEXT, b"\t", b"\n", _COPY_BYTES):
                copy.write(piece + b"\n")
        return int(self._cursor.rowcount)

    def find_rows(self, table: TableName, key: Key, rows: Cells, shown: Key) -> list[Values]:
        self._execute_on_arrays(bulk.find(table, key, shown), rows)
        with self._driver():
            return list(self._cursor.fetchall())

    def update_rows(self, table: TableName, columns: Key, key: Key, rows: Cells) -> int:
        if len(rows) == 1:
            where = self.dialect.matching(key)
            return self.execute(self.dialect.update(table, columns, where), rows[0])
        return self._execute_on_arrays(bulk.update(table, columns, key), rows)

    def delete_rows(self, table: TableName, key: Key, rows: Cells) -> int:
        if len(rows) == 1:
            return self.execute(self.dialect.delete(table, self.dialect.matching(key)), rows[0])
        return self._execute_on_arrays(bulk.delete(table, key), rows)

    def delete_equals(self, table: TableName, columns: Key, rows: Cells) -> int | None:
        nullable = tuple(None in values for values in zip(*rows, strict=True))
        if all(nullable):
            return None
        counted = [(*row, n, count) for n, (row, count) in enumerate(Counter(rows).items())]
        return self._execute_on_arrays(
            bulk.delete_equals(table, columns, nullable), Cells.of(counted)
        )

    def _execute_on_arrays(self, statement: str, rows: Cells) -> int:
        arrays = [f"{{{values.decode()}}}" for values in rows.lists(bulk.ARRAY_TEXT)]
        with self._driver():
            return int(self._cursor.execute(statement, arrays).rowcount)
