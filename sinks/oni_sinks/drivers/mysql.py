"""MySQL, through mysqlclient. The driver has no bound values: it escapes each into the text."""

import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import MySQLdb
from MySQLdb.constants import CLIENT
from MySQLdb.cursors import SSCursor

from oni_shared.core.cells import Cells, Values
from oni_shared.core.notation import Notation
from oni_shared.errors import LoginError
from oni_shared.schema import Key
from oni_sinks.dialects.base import PARAM, TableName
from oni_sinks.dialects.mysql import Mysql
from oni_sinks.drivers.base import Fault, Target, TargetError
from oni_sinks.drivers.encryption import confirm_encryption
from oni_sinks.drivers.mysql_errors import LOGIN_ERRORS, TLS_ERROR, error_of

_SSL_MODES = {
    None: "PREFERRED",
    "disable": "DISABLED",
    "require": "REQUIRED",
    "verify-ca": "VERIFY_CA",
    "verify-full": "VERIFY_IDENTITY",
}
_NO_TLS = "SSL is required"
_KEEPALIVE = {"TCP_KEEPIDLE": 20, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 4, "TCP_USER_TIMEOUT": 40_000}
_STATEMENT_BYTES = 1 << 16
_ESCAPES = {b"\\": b"\\\\", b"'": b"''", b"\0": b"\\0"}
_PACKET_HEADER = 16


class MysqlTarget(Target):
    driver_errors = (MySQLdb.Error,)
    dialect = Mysql()
    _longest_statement: int
    _notation: Notation

    def _connect(self) -> Any:
        with ExitStack() as on_failure:
            connection = on_failure.enter_context(self._log_in())
            _keep_alive(connection.fileno())
            cursor = connection.cursor()
            cursor.execute("SHOW SESSION STATUS LIKE 'Ssl_cipher'")
            cipher = cursor.fetchone()[1]
            confirm_encryption(self.tls, bool(cipher), cipher)
            cursor.execute("SELECT VERSION(), @@max_allowed_packet")
            version, packet = cursor.fetchone()
            self._check_kind(version)
            self._longest_statement = packet - _PACKET_HEADER
            # Without an exponent, the server would read a float as a decimal.
            self._notation = Notation(b"NULL", b"'", _ESCAPES, connection.literal, b"e0")
            for statement in self._session():
                cursor.execute(statement)
            on_failure.pop_all()
        return connection

    def _session(self) -> tuple[str, ...]:
        return self.dialect.session

    def _log_in(self) -> Any:
        settings = self._settings()
        # Unless it is verifying, MariaDB's client library goes on when a server offers no TLS,
        # and then sends MySQL the password in the clear.
        first = [settings | {"ssl_mode": _SSL_MODES["verify-full"]}] if self.tls.is_wanted else []
        # A handshake also fails when the server is going down, but then not twice.
        for attempt in (*first, settings, settings):
            try:
                return MySQLdb.connect(**attempt)
            except MySQLdb.Error as error:
                if error.args[0] in LOGIN_ERRORS:
                    raise LoginError(f"target.{self.name}", str(error_of(*error.args))) from None
                if error.args[0] != TLS_ERROR:
                    raise
                if attempt is not settings and _NO_TLS in error.args[1]:
                    raise TargetError(Fault.CONFIGURATION, error.args[1]) from None
                reason = f"{error.args[1]}".rstrip(".")
        advice = "Check the server's certificate, and the files that tls names"
        if self.tls.mode == "verify-ca":
            advice += ". MariaDB's client library checks the host name in verify-ca too"
        raise TargetError(Fault.CONFIGURATION, f"{reason}. {advice}")

    def _settings(self) -> dict[str, Any]:
        server, tls = getattr(self.config.target, self.name), self.tls
        files = {"ca": tls.ca, "cert": tls.cert, "key": tls.key, "cipher": tls.ciphers}
        host = server.host or "localhost"
        given = {
            # In lower case this name means the default Unix socket, whatever the port.
            "host": host.upper() if host == "localhost" and server.port else host,
            "port": server.port,
            "user": server.user,
            "password": server.password.get_secret_value(),
            "database": server.database,
            "ssl": tls.mode != "disable" and {k: str(v) for k, v in files.items() if v},
        }
        return {name: value for name, value in given.items() if value} | {
            "ssl_mode": _SSL_MODES[tls.mode],
            "charset": "utf8mb4",
            "client_flag": CLIENT.FOUND_ROWS,
            "multi_statements": False,
            "local_infile": False,
            "binary_prefix": True,
            "connect_timeout": 10,
        }

    def _check_kind(self, version: str) -> None:
        kind = "mariadb" if "mariadb" in version.lower() else "mysql"
        if kind != self.name:
            raise TargetError(
                Fault.CONFIGURATION,
                f"the server is {kind} {version}, not {self.name}. "
                f"Move its settings to target.{kind}, and run oni-sink {kind}",
            )

    def _classify(self, error: Exception) -> TargetError:
        if isinstance(error, MySQLdb.InterfaceError):
            return TargetError(Fault.OFFLINE, "the connection is closed")
        if len(error.args) != 2:
            return TargetError(Fault.CONFIGURATION, str(error))
        return error_of(*error.args)

    def charset_fault(self) -> str | None:
        names = [f"character_set_{part}" for part in ("client", "connection", "results")]
        [found] = self.query("SELECT " + ", ".join(f"@@{name}" for name in names))
        wrong = (
            f"{n} reads back as {v}" for n, v in zip(names, found, strict=True) if v != "utf8mb4"
        )
        return next(wrong, None)

    def begin(self) -> None:
        super().begin()
        self._limit_idling(str(self.config.sink.idle_transaction_seconds))

    def commit(self) -> None:
        super().commit()
        self._limit_idling("DEFAULT")

    def rollback(self) -> None:
        super().rollback()
        self._limit_idling("DEFAULT")

    def _limit_idling(self, seconds: str) -> None:
        """MySQL's one time-out ends any idle session, so it is short only in a transaction."""
        self.execute(f"SET SESSION wait_timeout = {seconds}")

    def execute(self, statement: str, values: Values = ()) -> int:
        if not statement:
            return 0
        first, *rest = statement.encode().split(PARAM.encode())
        with self._driver():
            literals = map(self._connection.literal, values)
            return self._send(first + b"".join(a + b for a, b in zip(literals, rest, strict=True)))

    def _stream(self, statement: str, batch: int) -> Iterator[Values]:
        with self._driver(), self._connection.cursor(SSCursor) as cursor:
            cursor.execute(statement)
            while rows := cursor.fetchmany(batch):
                yield from rows

    def execute_many(self, statement: str, rows: Sequence[Values]) -> int:
        return sum(self.execute(statement, row) for row in rows)

    def insert_rows(self, table: TableName, columns: Key, rows: Cells) -> int:
        into = f"{self.dialect.qualify(table)} ({self.dialect.column_list(columns)})"
        return sum(self._send_rows(f"INSERT INTO {into} VALUES (", rows, b"),(", ")"))

    def find_rows(self, table: TableName, key: Key, rows: Cells, shown: Key) -> list[Values]:
        selected = ", ".join(["given.v0", *(f"t.{self.dialect.quote(name)}" for name in shown)])
        numbered = rows.with_column(list(range(len(rows))))
        sent = self._send_joined(f"SELECT {selected} FROM", table, 1, key, numbered, "")
        return [found for _ in sent for found in self._cursor.fetchall()]

    def update_rows(self, table: TableName, columns: Key, key: Key, rows: Cells) -> int:
        quoted = map(self.dialect.quote, columns)
        assigned = ", ".join(f"t.{name} = given.v{n}" for n, name in enumerate(quoted))
        return sum(self._send_joined("UPDATE", table, len(columns), key, rows, f"SET {assigned}"))

    def delete_rows(self, table: TableName, key: Key, rows: Cells) -> int:
        return sum(self._send_joined("DELETE t FROM", table, 0, key, rows, ""))

    def _send_joined(
        self, verb: str, table: TableName, width: int, key: Key, rows: Cells, rest: str
    ) -> Iterator[int]:
        """Joins the rows, as `given`, to the table, as `t`. Each is `width` values, then a key."""
        name, quoted = self.dialect.qualify(table), list(map(self.dialect.quote, key))
        # This empty SELECT lends the keys their columns' collations, so that the index serves.
        heads = [f"NULL AS v{n}" for n in range(width)]
        heads += [f"{column} AS k{n}" for n, column in enumerate(quoted)]
        on = " AND ".join(f"t.{column} = given.k{n}" for n, column in enumerate(quoted))
        return self._send_rows(
            f"{verb} (SELECT {', '.join(heads)} FROM {name} WHERE FALSE UNION ALL SELECT ",
            rows,
            b" UNION ALL SELECT ",
            f") AS given STRAIGHT_JOIN {name} AS t ON {on} {rest}",
        )

    def _send_rows(self, before: str, rows: Cells, between: bytes, after: str) -> Iterator[int]:
        """Yields the row count of each statement that it takes."""
        head, tail = before.encode(), after.encode()
        room = min(_STATEMENT_BYTES, self._longest_statement) - len(head) - len(tail)
        with self._driver():
            for part in rows.lines(self._notation, b",", between, room):
                yield self._send(head + part + tail)

    def _send(self, statement: bytes) -> int:
        # The server would hang up, and the sink would try again for ever.
        if len(statement) > self._longest_statement:
            raise TargetError(
                Fault.DATA,
                f"the row takes a statement of {len(statement)} bytes. "
                "Raise the server's max_allowed_packet above that",
            )
        return int(self._cursor.execute(statement))


def _keep_alive(descriptor: int) -> None:
    """Notices a server that has vanished. A read time-out would also end a long statement."""
    with socket.socket(fileno=os.dup(descriptor)) as link:
        if link.family is not socket.AF_UNIX:
            link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option in _KEEPALIVE.keys() & vars(socket).keys():
                link.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), _KEEPALIVE[option])
