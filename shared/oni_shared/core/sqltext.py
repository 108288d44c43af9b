"""Writes a change as an Informix statement."""

import re
from base64 import b64decode
from typing import Any

from oni_shared.core.buffer import Buffer
from oni_shared.core.image import AnyRow, Image, image_of
from oni_shared.core.notation import Notation
from oni_shared.record import Op
from oni_shared.schema import Table
from oni_shared.types import LARGE_OBJECTS, ColumnType, Family

_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_$]*")
_WITHOUT_ROWS = (Op.TRUNCATE, Op.LOAD_BEGIN)
_BARE = Notation(b"NULL", b"", {})
_QUOTED = Notation(b"NULL", b"'", {b"'": b"''", b"\0": b"' || CHR(0) || '"})
# For the families whose literal is not their JSON in other quotes.
_WRITERS = {
    Family.FLOAT: lambda value, _: f"'{value}'" if isinstance(value, str) else repr(value),
    Family.BOOLEAN: lambda value, _: "'t'" if value else "'f'",
    Family.INTERVAL: lambda value, qualifier: f"INTERVAL ( {value} ) {qualifier}",
    Family.BINARY: lambda value, _: f"X'{b64decode(value).hex().upper()}'",
}


def identifier(name: str) -> str:
    """Informix reserves no word, so only an odd spelling needs quotes (and DELIMIDENT)."""
    return name if _PLAIN_NAME.fullmatch(name) else '"' + name.replace('"', '""') + '"'


def literal(value: Any, type_: ColumnType) -> str:
    out = Buffer()
    _Column("", type_).add_value(out, image_of({"": value}), 0)
    return out.take().decode()


class _Column:
    def __init__(self, name: str, type_: ColumnType) -> None:
        self.name = identifier(name).encode()
        # Informix cannot compare large objects.
        self.is_comparable = type_.kind not in LARGE_OBJECTS
        self._notation = _BARE if type_.family in (Family.INTEGER, Family.DECIMAL) else _QUOTED
        self._writer: Any = _WRITERS.get(type_.family)
        self._qualifier = type_.qualifier.upper() if type_.family is Family.INTERVAL else ""

    def add_value(self, out: Buffer, image: Image, place: int) -> None:
        image.scan()
        start = image.start(place)
        if self._writer is None or image.text[start] == ord("n"):
            self._notation.add_json(out, image.text, start, image.end(place))
        else:
            out.add(self._writer(image.value(place), self._qualifier).encode())


class StatementWriter:
    """Spells one table's changes. UPDATE and DELETE name the whole old row."""

    def __init__(self, table: Table) -> None:
        self._table = identifier(table.name).encode()
        self._columns = {name: _Column(name, type_) for name, type_ in table.types.items()}
        self._out = Buffer()

    def statement(self, op: str, before: AnyRow | None, after: AnyRow | None) -> str | None:
        old = None if before is None else image_of(before)
        text = self.encoded(op, old, None if after is None else image_of(after))
        return None if text is None else text.decode()

    def encoded(self, op: str, before: Image | None, after: Image | None) -> bytes | None:
        """In UTF-8."""
        out = self._out
        out.size = 0
        if after is not None and before is None:
            self._add_insert(out, after)
        elif before is not None:
            out.add(b"DELETE FROM " if after is None else b"UPDATE ")
            out.add(self._table)
            if after is not None:
                self._add_assignments(out, after)
            self._add_conditions(out, before)
        else:
            return b"TRUNCATE TABLE " + self._table if op in _WITHOUT_ROWS else None
        return out.take()

    def _column(self, image: Image, place: int) -> _Column:
        return self._columns[image.shape.names[place]]

    def _add_insert(self, out: Buffer, row: Image) -> None:
        out.add(b"INSERT INTO ")
        out.add(self._table)
        out.add(b" (")
        for place in range(len(row)):
            out.add(b", " if place else b"")
            out.add(self._column(row, place).name)
        out.add(b") VALUES (")
        for place in range(len(row)):
            out.add(b", " if place else b"")
            self._column(row, place).add_value(out, row, place)
        out.add(b")")

    def _add_assignments(self, out: Buffer, row: Image) -> None:
        out.add(b" SET ")
        for place in range(len(row)):
            column = self._column(row, place)
            out.add(b", " if place else b"")
            out.add(column.name)
            out.add(b" = ")
            column.add_value(out, row, place)

    def _add_conditions(self, out: Buffer, row: Image) -> None:
        out.add(b" WHERE ")
        start = out.size
        for place in range(len(row)):
            column = self._column(row, place)
            if column.is_comparable:
                out.add(b" AND " if out.size > start else b"")
                out.add(column.name)
                out.add(b" IS " if row.text[row.start(place)] == ord("n") else b" = ")
                column.add_value(out, row, place)
        if out.size == start:
            out.add(b"1 = 1")
