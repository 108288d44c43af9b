"""The contract of a target, and what any DB-API driver does the same way."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import Enum, auto
from time import monotonic
from typing import Any, ClassVar, Self

from oni_shared.config import Config
from oni_shared.config.fields import TlsConfig
from oni_shared.core.cells import Cells, Values
from oni_shared.errors import OniError
from oni_shared.schema import Key
from oni_sinks.dialects.base import PARAM, Dialect, TableName


class Fault(Enum):
    """What the sink does about an error."""

    OFFLINE = auto()
    """Reconnect, for as long as it takes."""
    TRANSIENT = auto()
    """Redo the transaction."""
    DATA = auto()
    """Follow `sink.on_error`."""
    CONFIGURATION = auto()
    """Stop. Unknown errors are of this sort."""


class TargetError(OniError):
    def __new__(cls, fault: Fault, *_: object, **__: object) -> "TargetError":
        """As with OSError, the cause chooses the class."""
        return super().__new__(DataFaultError if fault is Fault.DATA else cls)

    def __init__(self, fault: Fault, message: str, is_foreign_key: bool = False) -> None:
        super().__init__(" ".join(message.split()).rstrip("."))
        self.fault = fault
        self.is_foreign_key = is_foreign_key
        """The cause is a missing parent, or a child that is still there."""


class DataFaultError(TargetError):
    pass


class TransactionEndedError(TargetError):
    """Over a row, the server has undone the whole transaction, savepoints and all."""

    place: int | None = None
    """Of the change at fault among those being written, if that is known."""


class Target(ABC):
    """One connection. Nothing is durable before `commit`; every failure is a TargetError."""

    driver_errors: ClassVar[tuple[type[Exception], ...]]
    mark: ClassVar[str] = "?"
    """The driver's own for a parameter. It may hold the parameter's number."""
    dialect: Dialect

    def __init__(self, name: str, config: Config) -> None:
        self.name = name
        self.config = config
        self._connection: Any = None
        self._cursor: Any = None
        self._asked_at: float | None = None

    @abstractmethod
    def _connect(self) -> Any:
        """A connection with auto-commit off, the session set up, and its TLS confirmed."""

    @abstractmethod
    def _classify(self, error: Exception) -> TargetError: ...

    def charset_fault(self) -> str | None:
        """Reads the session's character set back. Says what is wrong unless it is Unicode."""
        return None

    def waited(self) -> float:
        """Seconds since the call that is still unanswered began. Any thread may ask."""
        asked_at = self._asked_at
        return 0 if asked_at is None else monotonic() - asked_at

    def can_send(self, text: str) -> bool:
        """Whether the driver carries this text unharmed inside a statement."""
        return True

    @property
    def tls(self) -> TlsConfig:
        """This target's own settings, else those of all targets."""
        return self.config.target.tls_of(self.name)

    def _with_marks(self, statement: str) -> str:
        first, *rest = statement.split(PARAM)
        return first + "".join(self.mark.format(n) + text for n, text in enumerate(rest, 1))

    @contextmanager
    def _driver(self) -> Iterator[None]:
        self._asked_at = monotonic()
        try:
            yield
        except self.driver_errors as error:
            raise self._classify(error) from None
        finally:
            self._asked_at = None

    def connect(self) -> None:
        self.close()
        with self._driver():
            self._connection = self._connect()
            self._cursor = self._connection.cursor()

    def close(self) -> None:
        """Drops the connection, and with it any open transaction."""
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(*self.driver_errors):
                connection.rollback()
            with suppress(*self.driver_errors):
                connection.close()

    @contextmanager
    def aside(self) -> Iterator[Self]:
        """A second connection, for work that must not end this one's transaction."""
        other = type(self)(self.name, self.config)
        try:
            other.connect()
            yield other
            other.commit()
        finally:
            other.close()

    def begin(self) -> None:
        for statement in self.dialect.begin:
            self.execute(statement)

    def commit(self) -> None:
        with self._driver():
            self._connection.commit()

    def rollback(self) -> None:
        with self._driver():
            self._connection.rollback()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """After an error it stays open, for the caller to roll back or to drop."""
        self.begin()
        yield
        self.commit()

    @contextmanager
    def savepoint(self, name: str = "oni") -> Iterator[None]:
        """Undoes the block's work if it fails on its data. A nested one needs its own name."""
        self.execute(self.dialect.savepoint.format(name))
        try:
            yield
        except DataFaultError as error:
            if self._has_ended_transaction():
                # Otherwise each later statement would commit by itself.
                self.rollback()
                self.begin()
                raise TransactionEndedError(Fault.CONFIGURATION, str(error)) from None
            self.execute(self.dialect.rollback_to.format(name))
            self.execute(self.dialect.release.format(name))
            raise
        self.execute(self.dialect.release.format(name))

    def _has_ended_transaction(self) -> bool:
        query = self.dialect.transaction_state
        return bool(query) and self.query(query)[0][0] != 1

    def check_deferred(self) -> None:
        for statement in self.dialect.check_deferred:
            self.execute(statement)

    def execute(self, statement: str, values: Values = ()) -> int:
        """Returns the number of rows matched. An empty statement does nothing."""
        if not statement:
            return 0
        with self._driver():
            self._cursor.execute(self._with_marks(statement), values)
            return int(self._cursor.rowcount)

    def query(self, statement: str, values: Values = ()) -> list[Values]:
        self.execute(statement, values)
        with self._driver():
            return list(self._cursor.fetchall())

    def scan(self, table: TableName, selected: str, batch: int) -> Iterator[Values]:
        """Every row, with `batch` in memory. Run nothing else until the last has come."""
        return self._stream(f"SELECT {selected} FROM {self.dialect.qualify(table)}", batch)

    def _stream(self, statement: str, batch: int) -> Iterator[Values]:
        self.execute(statement)
        with self._driver():
            while rows := self._cursor.fetchmany(batch):
                yield from rows

    def execute_many(self, statement: str, rows: Sequence[Values]) -> int:
        """Returns the number of rows matched in all."""
        with self._driver():
            self._cursor.executemany(self._with_marks(statement), rows)
            return int(self._cursor.rowcount)

    @contextmanager
    def giving_identities(self, table: TableName) -> Iterator[None]:
        """Surrounds inserts into a table with an identity column."""
        yield

    def insert_rows(self, table: TableName, columns: Key, rows: Cells) -> int:
        """Like every write, it returns the number of rows that the target says it wrote."""
        return self.execute_many(self.dialect.insert(table, columns), list(rows))

    def find_rows(self, table: TableName, key: Key, rows: Cells, shown: Key) -> list[Values] | None:
        """For each key that the table has: its place in `rows`, then the `shown` columns.

        None if the engine has no one statement for it.
        """
        return None

    def update_rows(self, table: TableName, columns: Key, key: Key, rows: Cells) -> int:
        """Each row is its new values, then its key. The keys are distinct, and none is NULL."""
        return self.execute_many(
            self.dialect.update(table, columns, self.dialect.matching(key)), [*rows]
        )

    def delete_rows(self, table: TableName, key: Key, rows: Cells) -> int:
        return self.execute_many(self.dialect.delete(table, self.dialect.matching(key)), [*rows])

    def delete_equals(self, table: TableName, columns: Key, rows: Cells) -> int | None:
        """Deletes one equal row for each of these, in one scan. None if the engine cannot."""
        return None
