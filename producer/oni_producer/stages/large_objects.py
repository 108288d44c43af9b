"""Reads from the table, by key, the values that CDC records do not hold.

A value is the one at read time. Every insert and update reads all of its row's values, so the
row's last change carries the final ones, even if its key has moved or been reused in between.
A transform's `when` judges the value by the change's image, so the value is taken only from a row
that still agrees with that image. Otherwise a later change brings it.
"""

import logging
from base64 import b64encode
from collections.abc import Sequence
from typing import Any, TypeVar

from oni_producer.informix.committed import CommittedReader
from oni_producer.informix.database import SourceDatabase
from oni_producer.informix.images import select_images
from oni_producer.informix.query_text import comparison, table_name
from oni_producer.model.catalog import CatalogTable
from oni_producer.model.events import Batch, Transaction
from oni_producer.model.roles import OutputInterruptedError, Step
from oni_producer.stages.transforms import Transforms
from oni_shared.changes import Change
from oni_shared.core.image import AnyRow, Row, as_row, image_of
from oni_shared.core.sqltext import identifier
from oni_shared.errors import TableError
from oni_shared.informix.coltypes import COMPOSITES, DOCUMENTS, SMART_OBJECTS
from oni_shared.informix.connection import Connection
from oni_shared.informix.errors import (
    CodeSetError,
    ConnectionLostError,
    InformixError,
    LockedError,
    TooLargeError,
)
from oni_shared.record import Op
from oni_shared.schema import Key, Table
from oni_shared.types import LARGE_OBJECTS, Family

log = logging.getLogger(__name__)

_NO_TABLE = -206
_LVARCHAR_BYTES = 32739
_LONGEST_CHARACTER = 4
_Found = TypeVar("_Found")


class _RowGoneError(Exception):
    """A later change has deleted the row, moved its key, or changed what `when` tests."""


class LargeObjects(CommittedReader):
    def __init__(self, database: SourceDatabase, lock_seconds: int = 5) -> None:
        super().__init__(database, lock_seconds)
        self._session = database.sessions
        self._limit = database.config.source.max_row_bytes
        self._transforms = Transforms(database.config.source.tables)
        self._with_rows_gone: set[str] = set()
        self._catalog: Sequence[CatalogTable] = ()
        self._fetched: dict[str, dict[str, str]] = {}
        """Each table's columns to read, with their types in the source."""

    def stage(self, batch: Batch) -> Step | None:
        """A load has read its own."""
        is_logged = any(isinstance(event, Transaction) and event.is_logged for event in batch)
        return self._with_values if is_logged and self._columns() else None

    def completed(self, table: Table, row: AnyRow, lsn: int = 0) -> AnyRow:
        """The values are absent if the row has gone."""
        if not (columns := self._columns().get(table.full_name)):
            return row
        whole = row | self._values(Change(Op.READ, table, lsn, None, row), as_row(row), columns)
        return image_of({name: whole[name] for name in table.types if name in whole})

    def _columns(self) -> dict[str, dict[str, str]]:
        database = self.database
        if database.sessions != self._session:
            # The server may have been away.
            self._session = database.sessions
            self.close()
        if database.catalog is not self._catalog:
            self._catalog, self._fetched = database.catalog, {}
            for listed in database.catalog:
                types = database.selected[listed.id].types
                large = {name for name, type_ in types.items() if type_.kind in LARGE_OBJECTS}
                if columns := {c.name: c.type for c in listed.columns if c.name in large}:
                    self._fetched[listed.full_name] = columns
        return self._fetched

    def _with_values(self, transaction: Transaction, change: Change) -> Change:
        has_any = transaction.is_logged and change.table.full_name in self._fetched
        if change.after is None or not has_any:
            return change
        return change._replace(after=self.completed(change.table, change.after, change.lsn))

    def _values(self, change: Change, row: Row, columns: dict[str, str]) -> Row:
        values, room = {}, self._limit
        tested = self._transforms.of(change.table).tested_for(columns)
        for name, type_ in columns.items():
            try:
                reader = _RowReader(self.connection, change.table, row, tested)
                content = reader.read(name, type_, room)
                reader.confirm_tested_text()
                room -= len(content or b"")
                if room < 0:
                    raise TooLargeError
                values[name] = self._image_value(content, change.table.types[name].family)
            except _RowGoneError:
                self._note_gone(change, name)
                return {}
            except (InformixError, TooLargeError, ValueError) as error:
                if getattr(error, "code", 0) == _NO_TABLE:
                    self._note_gone(change, name)
                    return {}
                self.close()
                raise self._failure(error, change, name) from None
        return values

    def _note_gone(self, change: Change, column: str) -> None:
        table = change.table.full_name
        log.log(
            logging.DEBUG if table in self._with_rows_gone else logging.INFO,
            "%s: the row has since changed or gone, so this change goes without the value.",
            _where(change, column),
        )
        self._with_rows_gone.add(table)

    def _image_value(self, content: bytes | None, family: Family) -> str | None:
        if content is None:
            return None
        if family is Family.BINARY:
            return b64encode(content).decode()
        return content.decode(self.connection.encoding, self.connection.text_errors)

    def _failure(self, error: Exception, change: Change, column: str) -> Exception:
        where, row = _where(change, column), change.after or {}
        if isinstance(error, ConnectionLostError):
            return OutputInterruptedError(f"{where}: {error}")
        if isinstance(error, LockedError):
            return OutputInterruptedError(f"{where}: another session keeps the row locked")
        if isinstance(error, TooLargeError):
            cause = (
                f"the row's large objects pass the limit of {self._limit} bytes. "
                "Raise source.max_row_bytes"
            )
        elif isinstance(error, UnicodeError | CodeSetError):
            cause = (
                "the text is not valid in the database's code set. "
                "Correct the row, or set source.encoding to the code set that the data is really "
                "in, or set source.invalid_text: replace"
            )
        elif isinstance(error, InformixError):
            cause = f"the value cannot be read: {error}. See that source.user may SELECT it"
        else:
            cause = str(error)
        return TableError(
            change.table.full_name,
            f'{where}: {cause}, or leave the column out with `columns: ["!{column}"]` in '
            "source.tables.",
            {name: row[name] for name in change.table.key},
        )


def _where(change: Change, column: str) -> str:
    position = f", LSN {change.lsn:#x}" if change.lsn else ""
    return f"Table {change.table.full_name}, column {column}{position}"


class _RowReader:
    """Reads the columns of the row that has an image's key, and its values in `tested`."""

    def __init__(self, connection: Connection, table: Table, row: Row, tested: Key) -> None:
        self._connection = connection
        self._table, self._row, self._tested = table, row, tested
        self._values: list[Any] = []
        names = dict.fromkeys((*table.key, *tested))
        matches = " AND ".join(comparison(table, n, row[n], self._values) for n in names)
        self._where = f"WHERE {matches}"
        self._tail = f"FROM {table_name(table)} t {self._where}"

    def confirm_tested_text(self) -> None:
        """The server's equality may ignore case and trailing blanks, which `when` does not."""
        table = self._table
        texts = [
            c for c in table.columns if c.name in self._tested and c.type.family is Family.TEXT
        ]
        if texts:
            narrowed = Table(table.owner, table.name, tuple(texts))
            rows = list(select_images(self._connection, narrowed, self._where, self._values))
            if not self._only(rows).items() <= self._row.items():
                raise _RowGoneError

    def read(self, name: str, type_: str, room: int) -> bytes | None:
        """The value as it is stored. A large object above `room` bytes is not read to its end."""
        column = f"t.{identifier(name)}"
        if type_ in COMPOSITES:
            composite = self._select(column)
            return None if composite is None else bytes(composite.raw)
        if type_ in DOCUMENTS:
            return self._document(f"{column}::json" if type_ == "bson" else column)
        # SQL cannot measure a smart large object without an extension.
        length = "0" if type_ in SMART_OBJECTS else f"LENGTH({column})"
        size = self._select(f"CASE WHEN {column} IS NULL THEN -1 ELSE {length} END")
        if size < 0:
            return None
        if size > room:
            raise TooLargeError
        if type_ in SMART_OBJECTS:
            found = self._connection.query_smart_objects(column, self._tail, self._values, room)
            return self._only(found)
        return self._stored(self._select(column))

    def _document(self, expression: str) -> bytes | None:
        content = self._stored(self._select(f"{expression}::lvarchar({_LVARCHAR_BYTES})"))
        # A cast cuts in silence, so a text that fills it may be longer.
        if content and len(content) > _LVARCHAR_BYTES - _LONGEST_CHARACTER:
            raise ValueError(
                f"the document is longer than the {_LVARCHAR_BYTES - _LONGEST_CHARACTER} bytes "
                "that SQL can return as text. Shorten it at the source"
            )
        return content

    def _stored(self, value: str | bytes | None) -> bytes | None:
        return value.encode(self._connection.encoding) if isinstance(value, str) else value

    def _select(self, expression: str) -> Any:
        sql = f"SELECT FIRST 2 {expression} {self._tail}"
        rows = self._connection.query_undecoded_text(sql, self._values)
        return self._only([value for (value,) in rows])

    def _only(self, found: Sequence[_Found]) -> _Found:
        if not found:
            raise _RowGoneError
        if len(found) > 1:
            raise ValueError(
                f"several rows have the same ({', '.join(self._table.key)}), so the value could be "
                "another row's. Give the table a `key` that is unique"
            )
        return found[0]
