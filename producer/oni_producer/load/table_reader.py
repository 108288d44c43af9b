"""Reads a table's committed rows, as the images that CDC would give. It locks no table."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import orjson

from oni_producer.informix.committed import CommittedReader
from oni_producer.informix.database import SourceDatabase
from oni_producer.informix.images import select_images
from oni_producer.informix.locks import LOCK_SECONDS
from oni_producer.informix.query_text import comparison, matching_any
from oni_producer.load.rows import CHUNK_BYTES, Chunk, NotNowError
from oni_producer.model.roles import OutputInterruptedError
from oni_producer.stages.large_objects import LargeObjects
from oni_shared.core.image import AnyRow, Image, image_of
from oni_shared.core.sqltext import identifier
from oni_shared.errors import DataError, TableError
from oni_shared.informix.errors import InformixError, LockedError, TransientError
from oni_shared.schema import Table
from oni_shared.types import LARGE_OBJECTS, Kind

_ROWS_WITH_LARGE_OBJECTS = 200
_TERMS_IN_A_QUERY = 100
# No such table, no such column, and altered since the statement was prepared.
_ALTERED = {-206, -217, -710}


class TableReader(CommittedReader):
    """A locked row or a lost connection raises NotNowError, and the call may be repeated."""

    def __init__(self, database: SourceDatabase) -> None:
        super().__init__(database, LOCK_SECONDS)
        self._large_objects = LargeObjects(database, LOCK_SECONDS)

    def chunk(self, table: Table, token: str, most_rows: int) -> Chunk:
        """In the server's order of the key. A token is the key of the first row not given."""
        if _has_large_objects(table):
            most_rows = min(most_rows, _ROWS_WITH_LARGE_OBJECTS)
        rows: list[Image] = []
        size, previous, following = 0, None, None
        with (
            self.translating(table),
            closing(self._in_order(table, token, most_rows + 1)) as found,
        ):
            for number, row in enumerate(found):
                if previous is not None and _key(table, row) == _key(table, previous):
                    found.close()
                    raise self._repeated(table, row)
                if number == most_rows or size >= CHUNK_BYTES:
                    following = orjson.dumps([row[name] for name in table.key]).decode()
                    # The server's collation may take different text for equal.
                    if following == token:
                        found.close()
                        raise self._repeated(table, row)
                    break
                previous = row
                if whole := self._completed(table, row):
                    rows.append(whole)
                    size += len(whole.text)
        return Chunk(rows, following)

    def scan(self, table: Table) -> Iterator[Image]:
        """In one query, and so in any order."""
        with self.translating(table), closing(self.database.connect()) as connection:
            yield from filter(
                None, (self._completed(table, r) for r in select_images(connection, table))
            )

    def by_keys(self, table: Table, keys: Iterable[AnyRow]) -> list[Image]:
        """The rows with these keys, in any order. A table without a key matches whole rows."""
        names = table.key or tuple(table.types)
        wanted = list({_key(table, key): key for key in keys}.values())
        step, rows = max(_TERMS_IN_A_QUERY // len(names), 1), list[Image]()
        with self.translating(table):
            for start in range(0, len(wanted), step):
                bound: list[Any] = []
                matches = matching_any(table, names, wanted[start : start + step], bound)
                rows += select_images(self.connection, table, f"WHERE {matches}", bound)
            return [whole for row in rows if (whole := self._completed(table, row))]

    def close(self) -> None:
        super().close()
        self._large_objects.close()

    @contextmanager
    def translating(self, table: Table | None = None) -> Iterator[None]:
        """Tells the server's errors that pass from those that stay."""
        try:
            yield
        except OutputInterruptedError as error:
            raise NotNowError(str(error)) from None
        except InformixError as error:
            self.close()
            if isinstance(error, LockedError):
                raise NotNowError("another session keeps the table or a row locked") from None
            if isinstance(error, TransientError) or error.code in _ALTERED:
                raise NotNowError(str(error)) from None
            if table is None:
                raise
            raise TableError(
                table.full_name,
                f"Table {table.full_name} cannot be read: {error}. "
                "See that source.user may SELECT from it.",
            ) from None
        except DataError:
            self.close()
            raise

    def _in_order(self, table: Table, token: str, count: int) -> Generator[Image, None, None]:
        order = "ORDER BY " + ", ".join(f"t.{identifier(name)}" for name in table.key)
        for conditions, bound in _ranges(table, orjson.loads(token)) if token else [([], [])]:
            where = f"WHERE {' AND '.join(conditions)} " if conditions else ""
            yield from select_images(self.connection, table, where + order, bound, count)

    def _completed(self, table: Table, row: Image) -> Image | None:
        """None if the row has gone or changed since it was selected."""
        whole = self._large_objects.completed(table, row)
        return image_of(whole) if len(whole) == len(table.types) else None

    def _repeated(self, table: Table, row: Image) -> Exception:
        if len(self.by_keys(table, [row])) < 2:
            return NotNowError("a row moved while it was read")
        return TableError(
            table.full_name,
            f"Table {table.full_name}: several rows have the same ({', '.join(table.key)}), and a "
            "target would keep only one. Give the table a `key` that is unique in source.tables, "
            "or none.",
        )


def _has_large_objects(table: Table) -> bool:
    return any(type_.kind in LARGE_OBJECTS for type_ in table.types.values())


def _key(table: Table, row: AnyRow) -> tuple[Any, ...]:
    """Informix ignores blanks at the end of text when it compares."""
    values = map(row.__getitem__, table.key or table.types)
    return tuple(value.rstrip(" ") if isinstance(value, str) else value for value in values)


def _ranges(table: Table, start: list[Any]) -> Iterator[tuple[list[str], list[Any]]]:
    """The keys from `start` on, as ranges of the index in order. One OR would scan all of it.

    NULL sorts first, and a BOOLEAN has no operator but equality.
    """
    pairs = list(zip(table.key, start, strict=True))
    for at in reversed(range(len(pairs))):
        bound: list[Any] = []
        conditions = [comparison(table, name, value, bound) for name, value in pairs[:at]]
        (name, value), is_last = pairs[at], at == len(pairs) - 1
        is_boolean = table.types[name].kind is Kind.BOOLEAN
        if value is None and is_last:
            pass
        elif value is None or (is_boolean and is_last and not value):
            conditions.append(f"t.{identifier(name)} IS NOT NULL")
        elif not is_boolean:
            conditions.append(comparison(table, name, value, bound, ">=" if is_last else ">"))
        elif is_last or not value:
            conditions.append(comparison(table, name, True, bound))
        else:
            continue
        yield conditions, bound
