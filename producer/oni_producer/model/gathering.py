"""Gathers changes into transactions, and those into batches, in bounded memory."""

from collections.abc import Iterable, Iterator

from oni_producer.model.events import Batch, Event, Transaction
from oni_shared.changes import Change, Changes, Spool
from oni_shared.core import image
from oni_shared.core.image import AnyRow
from oni_shared.spill import Spill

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
            spool = spool or Spool(spill)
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
