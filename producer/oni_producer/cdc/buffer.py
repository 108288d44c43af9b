"""Holds the records of open transactions: in memory up to a shared cap, and on disk past it."""

import marshal
from collections.abc import Iterator
from itertools import chain
from operator import attrgetter
from pathlib import Path

from more_itertools import constrained_batches

from oni_shared.spill import Block, Spill

Entry = tuple[int, int, int, bytes]
"""A record's LSN, its kind, the number of its decoder, and its bytes."""

# What Python spends on an entry beside the record's own bytes.
_ENTRY_OVERHEAD = 160
_BLOCK_BYTES = 2**18


class BufferPool:
    """Counts the memory of all buffers, and spills the largest when they pass the cap."""

    def __init__(self, cap_bytes: int, spill_dir: Path | None) -> None:
        self.cap_bytes = cap_bytes
        self.spill = Spill(spill_dir)
        self.bytes_in_memory = 0
        self.buffers: set[RecordBuffer] = set()
        """Those that hold any."""

    def relieve(self) -> None:
        """By a good part, so that many small buffers are not searched again at once."""
        for buffer in sorted(self.buffers, key=attrgetter("bytes_in_memory"), reverse=True):
            buffer.spill()
            if self.bytes_in_memory <= self.cap_bytes * 3 // 4:
                break


class RecordBuffer:
    """One transaction's records, oldest first. The older ones may lie on disk."""

    def __init__(self, pool: BufferPool) -> None:
        self.bytes_in_memory = 0
        self._pool = pool
        self._entries: list[Entry] = []
        self._blocks: list[Block] = []

    def append(self, entry: Entry) -> None:
        self._entries.append(entry)
        self._count(_cost(entry))
        if self._pool.bytes_in_memory > self._pool.cap_bytes:
            self._pool.relieve()

    def pop_from(self, lsn: int) -> Iterator[Entry]:
        """Remove the entries at and after an LSN, and yield them, newest first."""
        while self._entries or self._blocks:
            if not self._entries:
                self._entries = marshal.loads(self._blocks.pop().read())
                self._count(sum([_cost(entry) for entry in self._entries]))
            if self._entries[-1][0] < lsn:
                break
            self._count(-_cost(self._entries[-1]))
            yield self._entries.pop()
        if self._pool.bytes_in_memory > self._pool.cap_bytes:
            self.spill()

    def __iter__(self) -> Iterator[Entry]:
        stored = (entry for block in self._blocks for entry in marshal.loads(block.read()))
        return chain(stored, self._entries) if self._blocks else iter(self._entries)

    def spill(self) -> None:
        for block in constrained_batches(self._entries, _BLOCK_BYTES, get_len=_cost, strict=False):
            self._blocks.append(self._pool.spill.put(marshal.dumps(list(block))))
        self._entries = []
        self._count(-self.bytes_in_memory)

    def close(self) -> None:
        self._entries, self._blocks = [], []
        self._count(-self.bytes_in_memory)

    def _count(self, cost: int) -> None:
        if not self.bytes_in_memory:
            self._pool.buffers.add(self)
        self.bytes_in_memory += cost
        self._pool.bytes_in_memory += cost
        if not self.bytes_in_memory:
            self._pool.buffers.discard(self)


def _cost(entry: Entry) -> int:
    return len(entry[3]) + _ENTRY_OVERHEAD
