"""Turns events into frames of JSON and back, a bounded piece at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from hashlib import blake2b
from typing import Any

import orjson
from pydantic import TypeAdapter

from oni_producer.model.events import Completeness, Progress, Transaction
from oni_producer.model.position import CatalogNotes, Position
from oni_producer.outputs.buffer.frames import BEGIN, CHANGES, END, PROGRESS, Read, frame, frames
from oni_shared.changes import Change
from oni_shared.core.image import Image
from oni_shared.record import Op
from oni_shared.schema import Table

_CHANGES_BYTES = 2**16
_POSITION = TypeAdapter(Position)
_NOTES = TypeAdapter(CatalogNotes)
_PLAIN_FIELDS = [
    field.name for field in fields(Transaction) if field.name not in ("changes", "before", "after")
]


@dataclass(frozen=True)
class _Stored:
    count: int
    read: Callable[[], Iterator[Change]]

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Change]:
        return self.read()


def _json_of(image: Image) -> orjson.Fragment:
    return orjson.Fragment(image.text)


class Codec:
    """Tables and notes are long and seldom change, so events name them by a digest."""

    def __init__(self) -> None:
        self.definitions: list[bytes] = []
        self._defined: dict[str, Any] = {}
        self._tables: dict[str, Table] = {}
        self._table_digests: dict[str, tuple[Table, str]] = {}
        self._notes: tuple[CatalogNotes | None, str | None] = None, None

    def define(self, definition: bytes) -> str:
        digest = blake2b(definition, digest_size=8).hexdigest()
        if digest not in self._defined:
            self._defined[digest] = orjson.loads(definition)
            self.definitions.append(definition)
        return digest

    def encode(self, event: Transaction | Progress) -> Iterator[bytes]:
        if isinstance(event, Progress):
            yield frame(PROGRESS, orjson.dumps([self._stored(event.position), event.source_time]))
            return
        plain = {name: getattr(event, name) for name in _PLAIN_FIELDS}
        plain["count"] = len(event.changes)
        positions = self._stored(event.before), self._stored(event.after)
        yield frame(BEGIN, orjson.dumps([plain, *positions]))
        lines = bytearray()
        for op, table, *rest in event.changes:
            lines += orjson.dumps([op, self._digest(table), *rest], _json_of) + b"\n"
            if len(lines) >= _CHANGES_BYTES:
                yield frame(CHANGES, bytes(lines))
                lines.clear()
        yield frame(END, bytes(lines))

    def decode(self, read: Read, start: int, stop: int) -> Iterator[Transaction | Progress]:
        """A transaction comes only once all its frames have passed their checksums."""
        begin = b""
        for kind, payload, end in frames(read, start, stop):
            if kind == PROGRESS:
                position, source_time = orjson.loads(payload)
                yield Progress(self._position(position), source_time)
            elif kind == BEGIN:
                begin, start = payload, end
            elif kind == END:
                plain, before, after = orjson.loads(begin)
                changes = _Stored(plain.pop("count"), partial(self._changes, read, start, end))
                plain["status"] = Completeness(plain["status"])
                plain["before"], plain["after"] = self._position(before), self._position(after)
                yield Transaction(changes=changes, **plain)

    def _changes(self, read: Read, start: int, stop: int) -> Iterator[Change]:
        for kind, payload, _ in frames(read, start, stop):
            if kind in (CHANGES, END):
                for op, digest, *rest in map(orjson.loads, payload.splitlines()):
                    yield Change(Op(op), self._tables.get(digest) or self._table(digest), *rest)

    def _digest(self, table: Table) -> str:
        known = self._table_digests.get(table.full_name)
        if known is None or known[0] is not table:
            definition = [table.owner, table.name, table.to_json(), table.configured_key]
            known = table, self.define(orjson.dumps(definition))
            self._table_digests[table.full_name] = known
        return known[1]

    def _table(self, digest: str) -> Table:
        owner, name, schema, key = self._defined[digest]
        table = replace(Table.from_json(owner, name, schema), configured_key=tuple(key))
        self._tables[digest] = table
        return table

    def _stored(self, position: Position) -> dict[str, Any]:
        notes = position.notes
        if notes is not self._notes[0]:
            self._notes = notes, None if notes is None else self.define(orjson.dumps(notes))
        return vars(position) | {"notes": self._notes[1]}

    def _position(self, stored: dict[str, Any]) -> Position:
        if (digest := stored["notes"]) is not None:
            if not isinstance(self._defined[digest], CatalogNotes):
                self._defined[digest] = _NOTES.validate_python(self._defined[digest])
            stored["notes"] = self._defined[digest]
        return _POSITION.validate_python(stored)
