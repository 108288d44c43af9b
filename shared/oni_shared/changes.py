"""A change, and a transaction's changes in memory or on disk."""

import marshal
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from oni_shared.core import image
from oni_shared.core.image import AnyRow, Image
from oni_shared.record import Op
from oni_shared.schema import Table
from oni_shared.spill import Block, Spill


class Change(NamedTuple):
    op: Op
    table: Table
    lsn: int
    """0 for a change that is not in the log."""
    before: AnyRow | None
    after: AnyRow | None
    detail: dict[str, Any] | None = None


class Changes(Protocol):
    """A list, or its like on disk."""

    def __iter__(self) -> Iterator[Change]: ...

    def __len__(self) -> int: ...


class Spool:
    """Changes on disk."""

    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self._blocks: list[Block] = []
        self._count = 0
        self._shared: list[Any] = []
        """The ops, tables and shapes. On disk each is its place here."""
        self._places: dict[int, int] = {}

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Change]:
        shared = self._shared
        for block in self._blocks:
            for op, table, lsn, old, new, detail in marshal.loads(block.read()):
                before = old and Image(old[0], shared[old[1]])
                after = new and Image(new[0], shared[new[1]])
                yield tuple.__new__(Change, (shared[op], shared[table], lsn, before, after, detail))

    def extend(self, changes: list[Change]) -> None:
        stored = [
            (self._place(op), self._place(table), lsn, self._row(old), self._row(new), detail)
            for op, table, lsn, old, new, detail in changes
        ]
        self._blocks.append(self._spill.put(marshal.dumps(stored, 2)))
        self._count += len(changes)

    def _row(self, row: AnyRow | None) -> tuple[bytes, int] | None:
        if row is None:
            return None
        whole = image.image_of(row)
        return whole.text, self._place(whole.shape)

    def _place(self, value: object) -> int:
        place = self._places.setdefault(id(value), len(self._shared))
        if place == len(self._shared):
            self._shared.append(value)
        return place
