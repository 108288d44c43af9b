"""Any database with an ODBC driver, through pyodbc and unixODBC."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

from more_itertools import constrained_batches

from oni_shared.core.cells import Cells, Values
from oni_shared.errors import ConfigError, LoginError
from oni_shared.schema import Key
from oni_sinks.dialects import dialect_named
from oni_sinks.dialects.base import PARAM, TableName
from oni_sinks.drivers.base import DataFaultError, Fault, Target, TargetError
from oni_sinks.drivers.odbc_dsn import Dsn
from oni_sinks.drivers.odbc_engines import ENGINES, engine_of
from oni_sinks.drivers.odbc_errors import classify, is_refused_login, native_code

try:
    import pyodbc
except ImportError as error:
    if "libodbc" not in str(error):
        raise
    raise ConfigError(
        f"The ODBC driver manager is missing: {error}. Install the package unixodbc."
    ) from None

# The driver manager's pool would hand a broken connection out again.
pyodbc.pooling = False

# SQL Server takes 2,100 parameters and 1,000 rows; MariaDB, packets of 16 MiB by default.
_MOST_PARAMETERS, _MOST_ROWS, _MOST_CHARACTERS = 2000, 1000, 1_000_000
_NO_TRANSACTION_TO_ROLL_BACK = 3903
_LIKE_A_SURROGATE = re.compile(rb"[\xd8-\xdf]")
_PROBE = "é€日本"


class OdbcTarget(Target):
    driver_errors = (pyodbc.Error,)
    _engine_name = ""
    _misreads_text = False

    def _connect(self) -> pyodbc.Connection:
        assert self.config.target.odbc is not None
        dsn = Dsn(self.config.target.odbc, self.tls)
        try:
            with dsn.connection_string() as address:
                connection = pyodbc.connect(address, autocommit=False, timeout=10)
        except pyodbc.Error as error:
            if is_refused_login(error, dsn.usual_engine):
                raise LoginError("target.odbc", str(classify(error, dsn.usual_engine))) from None
            raise classify(error, dsn.usual_engine, connecting=True) from None
        self._connection = connection
        self._misreads_text = dsn.usual_engine == "mariadb"
        self._engine_name = engine_of(connection.getinfo(pyodbc.SQL_DBMS_NAME))
        if not (name := self.config.target.sql_dialect or self._engine_name):
            raise TargetError(
                Fault.CONFIGURATION,
                f"oni has no dialect for {connection.getinfo(pyodbc.SQL_DBMS_NAME)}. "
                "Set target.sql_dialect to the one that it speaks",
            )
        self.dialect = dialect_named(name)
        self._engine = ENGINES[self._engine_name or name]
        # Wide characters both ways, so that no narrow character set has a say.
        connection.setdecoding(pyodbc.SQL_CHAR, "utf-16le", pyodbc.SQL_WCHAR)
        if self._engine.most_bytes_at_once:
            connection.maxwrite = self._engine.most_bytes_at_once
        self._confirm_tls(connection)
        seconds = self.config.sink.idle_transaction_seconds
        own = (statement.format(seconds=seconds) for statement in self._engine.session)
        for statement in (*self.dialect.session, *own):
            # The drivers refuse this one, and take the character set with the login.
            if not statement.startswith("SET NAMES"):
                connection.execute(statement)
        connection.commit()
        return connection

    def _confirm_tls(self, connection: pyodbc.Connection) -> None:
        if (mode := self.tls.mode) is None:
            return
        if not self._engine.encryption:
            raise TargetError(Fault.CONFIGURATION, "oni cannot confirm tls.mode here. Remove it")
        encrypted = any(row[-1] for row in connection.execute(self._engine.encryption).fetchall())
        if encrypted == (mode == "disable"):
            raise TargetError(
                Fault.CONFIGURATION,
                f"tls.mode is {mode}, but the connection is {'' if encrypted else 'not '}"
                "encrypted. Make the server's TLS settings agree with it",
            )

    def _classify(self, error: Exception) -> TargetError:
        return classify(error, self._engine_name)

    def charset_fault(self) -> str | None:
        try:
            echo, length = self.query(self._engine.echo.replace("?", PARAM), [_PROBE] * 2)[0]
        except DataFaultError as error:
            self.rollback()
            return f"the target cannot take Unicode text: {error}"
        if (echo, length) == (_PROBE, len(_PROBE)):
            return None
        return f"the DSN's driver turns {_PROBE!r} into {echo!r}, of {length} characters"

    def rollback(self) -> None:
        with self._driver():
            try:
                self._connection.rollback()
            except pyodbc.Error as error:
                # SQL Server has already rolled back a deadlock's victim.
                if native_code(error) != _NO_TRANSACTION_TO_ROLL_BACK:
                    raise

    def execute(self, statement: str, values: Values = ()) -> int:
        if not self.can_send(statement):
            raise TargetError(
                Fault.CONFIGURATION,
                "MariaDB's ODBC driver misreads a letter in the name of a table or a column. "
                "Use oni-sink mariadb or mysql",
            )
        first, *rest = statement.split(PARAM)
        spelled = list(map(self._spelling, values))
        text = first + "".join(a + b for a, b in zip(spelled, rest, strict=True))
        bound = [value for value, mark in zip(values, spelled, strict=True) if mark == PARAM]
        matched = super().execute(text, bound)
        if statement and self._engine.counts_triggers and not self._cursor.description:
            with self._driver():
                while self._cursor.nextset():
                    matched = self._cursor.rowcount if self._cursor.rowcount >= 0 else matched
        return matched

    def can_send(self, text: str) -> bool:
        """MariaDB's driver takes some wide letters, such as Ø, for half a surrogate pair.

        It then reads past the text's end, and stores what it finds there.
        """
        if not self._misreads_text or text.isascii():
            return True
        return not _LIKE_A_SURROGATE.search(text.encode("utf-16-le")[::2])

    def _spelling(self, value: Any) -> str:
        """The parameter's mark, unless the driver cannot bind this value."""
        if value is None:
            # Through FreeTDS pyodbc binds None as VARCHAR, which a binary column refuses.
            return "NULL"
        if isinstance(value, str) and not self.can_send(value):
            return f"_utf8mb4 X'{value.encode().hex()}'"
        return PARAM

    def _stream_by_declared_cursor(self, statement: str, batch: int) -> Iterator[Values]:
        """For PostgreSQL, whose drivers take in a whole result before they give a row."""
        self.execute(f"DECLARE oni_stream NO SCROLL CURSOR FOR {statement}")
        while rows := self.query(f"FETCH FORWARD {batch:d} FROM oni_stream"):
            yield from rows
        self.execute("CLOSE oni_stream")

    def _stream(self, statement: str, batch: int) -> Iterator[Values]:
        if self._engine_name == "postgres":
            return self._stream_by_declared_cursor(statement, batch)
        return super()._stream(statement, batch)

    def execute_many(self, statement: str, rows: Sequence[Values]) -> int:
        # pyodbc's executemany is this same loop, without the counts.
        return sum(self.execute(statement, row) for row in rows)

    def insert_rows(self, table: TableName, columns: Key, rows: Cells) -> int:
        first = self.dialect.insert(table, columns)
        another = f", ({', '.join(PARAM * len(columns))})"
        most = min(_MOST_ROWS, _MOST_PARAMETERS // len(columns)) if self._engine.many_rows else 1
        return sum(
            self.execute(first + another * (len(chunk) - 1), list(chain.from_iterable(chunk)))
            for chunk in constrained_batches(rows, _MOST_CHARACTERS, most, _width, strict=False)
        )

    @contextmanager
    def giving_identities(self, table: TableName) -> Iterator[None]:
        if not (switch := self._engine.identity_insert):
            yield
            return
        # Without parameters: a prepared statement's SET ends with that statement.
        self.execute(switch.format(self.dialect.qualify(table), "ON"))
        off = switch.format(self.dialect.qualify(table), "OFF")
        try:
            yield
        except TargetError:
            # The setting outlasts a rollback, and only one table may have it.
            with suppress(TargetError):
                self.execute(off)
            raise
        self.execute(off)


def _width(row: Values) -> int:
    return sum(len(value) for value in row if isinstance(value, str | bytes))
