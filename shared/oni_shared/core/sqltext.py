# cython: wraparound=False, overflowcheck=False
"""Writes a change as an Informix statement."""

import re
from base64 import b64decode
from typing import Any

from oni_shared.core.buffer import Buffer
from oni_shared.core.image import AnyRow, Image, Shape, image_of
from oni_shared.core.notation import Notation
from oni_shared.record import Op
from oni_shared.schema import Table
from oni_shared.types import LARGE_OBJECTS, ColumnType, Family

_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_$]*")
_WITHOUT_ROWS = (Op.TRUNCATE, Op.LOAD_BEGIN)
_INSERT, _UPDATE, _DELETE, _WHERE = range(4)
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
    _Clause([_Term(0, type_, "", "NULL")], "").add(out, image_of({"": value}))
    return out.take().decode()


class _Term:
    """One column's part of a clause: the words before its value, or else those for NULL."""

    def __init__(self, place: int, type_: ColumnType, label: str, null: str) -> None:
        self.place, self.label, self.null = place, label.encode(), null.encode()
        self.notation = _BARE if type_.family in (Family.INTEGER, Family.DECIMAL) else _QUOTED
        self.writer: Any = _WRITERS.get(type_.family)
        self.qualifier = type_.qualifier.upper() if type_.family is Family.INTERVAL else ""


class _Clause:
    def __init__(self, terms: list[_Term], opening: str, closing: str = "") -> None:
        self._terms, self._opening, self._closing = terms, opening.encode(), closing.encode()

    def add(self, out: Buffer, row: Image) -> None:
        out.add(self._opening)
        for term in self._terms:
            start = row.seek(term.place)
            if row.text[start] == ord("n"):
                out.add(term.null)
                continue
            out.add(term.label)
            if term.writer is None:
                row.passed(term.notation.add_json(out, row.text, start))
            else:
                out.add(term.writer(row.value(term.place), term.qualifier).encode())
        out.add(self._closing)


class StatementWriter:
    """Spells one table's changes. UPDATE and DELETE name the whole old row."""

    def __init__(self, table: Table) -> None:
        self._table = identifier(table.name)
        self._types = table.types
        self._clauses: dict[Shape, tuple[_Clause, ...]] = {}
        self._out = Buffer()

    def statement(self, op: str, before: AnyRow | None, after: AnyRow | None) -> str | None:
        old = None if before is None else image_of(before)
        text = self.encoded(op, old, None if after is None else image_of(after))
        return None if text is None else text.decode()

    def encoded(self, op: str, before: Image | None, after: Image | None) -> bytes | None:
        """In UTF-8."""
        if before is None and after is None:
            return f"TRUNCATE TABLE {self._table}".encode() if op in _WITHOUT_ROWS else None
        self._out.size = 0
        if after is not None:
            self._add(after, _INSERT if before is None else _UPDATE)
        if before is not None:
            self._add(before, _DELETE if after is None else _WHERE)
        return self._out.take()

    def _add(self, row: Image, kind: int) -> None:
        row.scan()
        clauses = self._clauses.get(row.shape)
        if clauses is None:
            clauses = self._clauses[row.shape] = self._clauses_for(row.shape.names)
        clause: _Clause = clauses[kind]
        clause.add(self._out, row)

    def _clauses_for(self, names: tuple[str, ...]) -> tuple[_Clause, ...]:
        values, assignments, conditions = [], [], list[_Term]()
        for place, name in enumerate(names):
            type_, comma = self._types[name], ", " * bool(place)
            values.append(_Term(place, type_, comma, f"{comma}NULL"))
            label = f"{comma}{identifier(name)} = "
            assignments.append(_Term(place, type_, label, f"{label}NULL"))
            # Informix cannot compare large objects.
            if type_.kind not in LARGE_OBJECTS:
                label = " AND " * bool(conditions) + identifier(name)
                conditions.append(_Term(place, type_, f"{label} = ", f"{label} IS NULL"))
        columns, where = ", ".join(map(identifier, names)), " WHERE " + "1 = 1" * (not conditions)
        return (
            _Clause(values, f"INSERT INTO {self._table} ({columns}) VALUES (", ")"),
            _Clause(assignments, f"UPDATE {self._table} SET "),
            _Clause(conditions, f"DELETE FROM {self._table}{where}"),
            _Clause(conditions, where),
        )
