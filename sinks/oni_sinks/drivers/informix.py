"""Informix, through informix-driver."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import groupby
from operator import add

from oni_shared.config import Config
from oni_shared.core.cells import Values
from oni_shared.errors import ConfigError
from oni_shared.informix.connection import Connection
from oni_shared.informix.errors import CodeSetError, ConnectionLostError, InformixError, LockedError
from oni_shared.informix.login import Login
from oni_shared.informix.opening import connect
from oni_shared.locales import codec_for
from oni_sinks.dialects.base import PARAM, TableName
from oni_sinks.dialects.informix import Informix
from oni_sinks.dialects.informix_values import NULL_OBJECT, SmartObject
from oni_sinks.drivers.base import Fault, Target, TargetError

# Long enough to empty a large table. TCP keep-alive finds a dead server sooner.
_READ_SECONDS = 3600
_LONGEST_OBJECT = 2**31
_LOCALE = "SELECT site FROM informix.systables WHERE tabname = ' GL_CTYPE'"

_ISAM_FAULTS = {
    -100: Fault.DATA,
    # A full dbspace.
    -131: Fault.OFFLINE,
}
_FAULTS = {
    **dict.fromkeys((-232, -239, -268, -391, -530, -691, -692, -703, -746), Fault.DATA),
    # Values that do not convert.
    **dict.fromkeys((*range(-1299, -1199), -23103), Fault.DATA),
    # A table was altered under a prepared statement.
    -710: Fault.TRANSIENT,
    # The server has become a secondary.
    -26097: Fault.OFFLINE,
}
_EXPLANATIONS = {
    -232: "a SERIAL column cannot be updated, so make it a plain integer",
    -310: "a table of this name exists. If another user owns it, name the owner in sink.schemas",
    -458: "the transaction is too long for the logical logs, so add logs",
    -530: "a CHECK constraint refuses the row",
    -550: "the key is too long for an index on this page size, so create the table yourself",
    -691: "the row refers to a parent row that is missing",
    -692: "other rows still refer to this one",
    -857: "a fragmented table without a key needs ALTER TABLE ... ADD ROWIDS",
}


class InformixTarget(Target):
    driver_errors = (InformixError,)
    dialect: Informix
    _connection: Connection

    def __init__(self, name: str, config: Config) -> None:
        super().__init__(name, config)
        assert config.target.informix is not None
        self.dialect = Informix()
        self._login = Login.of_target(config.target.informix, self.tls)
        if self._login.is_source(config.source):
            raise ConfigError(
                f"target.informix names the source's own database, {self._login.database}, so "
                "every change would be applied to it again. Name another database."
            )

    def connect(self) -> None:
        self.close()
        with self._driver():
            self._connection = self._connect()

    def _connect(self) -> Connection:
        connection = connect(self._login, read_timeout=_READ_SECONDS, autocommit=False)
        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            if not connection.modes.is_logged:
                raise TargetError(
                    Fault.CONFIGURATION,
                    f"the database {self._login.database} has no logging, and so no transactions. "
                    f"Turn it on with `ondblog unbuf {self._login.database}` and a level-0 backup",
                )
            for statement in self.dialect.session:
                connection.execute(statement)
            connection.commit()
            on_failure.pop_all()
        self.dialect.encoding, self.dialect.is_ansi = connection.encoding, connection.modes.is_ansi
        return connection

    def charset_fault(self) -> str | None:
        """Any code set will do if it is the database's own: what it lacks is refused by column."""
        locale = str(self.query(_LOCALE)[0][0]).strip()
        if codec_for(locale) == self.dialect.encoding:
            return None
        return f"the session is in {self.dialect.encoding}, but the database is in {locale}"

    def _classify(self, error: Exception) -> TargetError:
        assert isinstance(error, InformixError)
        if isinstance(error, ConnectionLostError):
            return TargetError(Fault.OFFLINE, str(error))
        if isinstance(error, LockedError):
            return TargetError(Fault.TRANSIENT, str(error))
        if isinstance(error, CodeSetError):
            return TargetError(Fault.DATA, str(error))
        fault = _ISAM_FAULTS.get(-abs(error.isam)) or _FAULTS.get(error.code, Fault.CONFIGURATION)
        explanation = _EXPLANATIONS.get(error.code)
        message = f"{explanation} (SQL {error.code})" if explanation else str(error)
        return TargetError(fault, message, error.code in (-691, -692))

    def execute(self, statement: str, values: Values = ()) -> int:
        if not statement:
            return 0
        sql, *rests = statement.split(PARAM)
        bound, files = [], {}
        for number, (value, rest) in enumerate(zip(values, rests, strict=True)):
            if isinstance(value, SmartObject):
                files[f"oni{number}"] = value.content
                sql += f"{value.function}('oni{number}', 'client'){rest}"
            elif value is NULL_OBJECT:
                sql += f"NULL{rest}"
            else:
                bound.append(value)
                sql += f"?{rest}"
        with self._driver():
            return self._connection.execute(sql, bound, files)

    def query(self, statement: str, values: Values = ()) -> list[Values]:
        with self._driver():
            return list(self._connection.query(self._with_marks(statement), values))

    def scan(self, table: TableName, selected: str, batch: int) -> Iterator[Values]:
        """On a second connection, so that other statements may come between the rows."""
        query = f"SELECT {selected} FROM {self.dialect.qualify(table)}"
        with (
            self.aside() as other,
            self._driver(),
            closing(other._connection.query_lazily(query)) as rows,
        ):
            yield from rows

    def smart_object(
        self, table: TableName, column: str, where: str, values: Values
    ) -> bytes | None:
        """The content of a BLOB or CLOB. None if the row has gone."""
        tail = self._with_marks(f"FROM {self.dialect.qualify(table)} WHERE {where}")
        with self._driver():
            found = self._connection.query_smart_objects(
                self.dialect.quote(column), tail, values, _LONGEST_OBJECT
            )
        return next(iter(found), None)

    def execute_many(self, statement: str, rows: Sequence[Values]) -> int:
        if any(isinstance(value, SmartObject) for row in rows for value in row):
            return sum(self.execute(statement, row) for row in rows)
        (first, *rests), matched = statement.split(PARAM), 0
        for nulls, alike in groupby(rows, lambda row: [value is NULL_OBJECT for value in row]):
            marks = ("NULL" if is_null else "?" for is_null in nulls)
            sql = first + "".join(map(add, marks, rests))
            bound = [[value for value in row if value is not NULL_OBJECT] for row in alike]
            with self._driver():
                matched += self._connection.execute_many(sql, bound)
        return matched
