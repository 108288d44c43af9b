"""Gathers changes into transactions, and those into batches, in bounded memory."""

import marshal
from collections.abc import Iterable, Iterator
from typing import Any

from oni_producer.model.events import Batch, Change, Changes, Event, Transaction
from oni_producer.model.spill import Block, Spill
from oni_shared.core import image
from oni_shared.core.image import AnyRow, Image

_MOST_BYTES = 2**20
# What Python spends on a change beside its text.
_CHANGE_OVERHEAD = 300


class _Held(list[Change]):
    __slots__ = ("size",)
    size: int


def gathered(changes: Iterable[Change], spill: Spill) -> Changes:
    """On disk, if they are many."""
    held, size, spool = [], 0, None
    for change in changes:
        held.append(change)
        size += _CHANGE_OVERHEAD + _size(change.before) + _size(change.after)
        if size >= _MOST_BYTES:
            spool = spool or _Spool(spill)
            spool.extend(held)
            held, size = [], 0
    if spool is None:
        whole = _Held(held)
        whole.size = size
        return whole
    spool.extend(held)
    return spool


def batched(events: Iterable[Event]) -> Iterator[Batch]:
    """What came before an error is sound, and is handed on first."""
    batch: Batch = []
    size = 0
    try:
        for event in events:
            batch.append(event)
            if isinstance(event, Transaction):
                size += getattr(event.changes, "size", _MOST_BYTES)
            if size >= _MOST_BYTES:
                yield batch
                batch, size = [], 0
    except Exception:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def _size(row: AnyRow | None) -> int:
    return 0 if row is None else len(image.image_of(row).text)


class _Spool:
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
