"""Sets aside the rows that both sides spell alike, in time that is linear in their number.

Each side's rows are dealt into parts by a hash of their text, and each part is compared in memory.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import chain, repeat
from tempfile import TemporaryFile
from typing import IO

Batch = list[bytes]
"""Rows, each as one line of JSON."""

_BITS = 8
_PARTS = 2**_BITS
_DEEPEST = 3
_HELD_BYTES = 16 * 2**20
_ROW_OVERHEAD = 90


class Pile:
    """One side's rows. What does not fit in memory goes to an unnamed file."""

    def __init__(self, depth: int = 0) -> None:
        self.depth, self.rows = depth, 0
        self.sizes = [0] * _PARTS
        """Of what each part has in the file, as it would be in memory."""
        self._held: list[Batch] = [[] for _ in range(_PARTS)]
        self._written: list[list[tuple[int, int]]] = [[] for _ in range(_PARTS)]
        self._files = ExitStack()

    def close(self) -> None:
        self._files.close()

    def __iter__(self) -> Iterator[bytes]:
        return chain.from_iterable(batch for n in range(_PARTS) for batch in self.part(n))

    def fill(self, batches: Iterable[Batch]) -> None:
        """Call once."""
        shift, last, held, size = self.depth * _BITS, _PARTS - 1, self._held, 0
        for batch in batches:
            for text in batch:
                held[hash(text) >> shift & last].append(text)
            self.rows += len(batch)
            if (size := size + _size(batch)) > _HELD_BYTES:
                self._write()
                size = 0

    def part(self, number: int) -> Iterator[Batch]:
        for offset, size in self._written[number]:
            self._file.seek(offset)
            yield self._file.read(size).split(b"\n")
        yield self._held[number]

    @cached_property
    def _file(self) -> IO[bytes]:
        return self._files.enter_context(TemporaryFile(dir=os.environ.get("SQLITE_TMPDIR")))

    def _write(self) -> None:
        for number, batch in enumerate(self._held):
            if lines := b"\n".join(batch):
                self._written[number].append((self._file.tell(), self._file.write(lines)))
                self.sizes[number] += len(lines) + _ROW_OVERHEAD * len(batch)
                batch.clear()


def _size(batch: Batch) -> int:
    return sum(map(len, batch)) + _ROW_OVERHEAD * len(batch)


def unmatched(source: Pile, target: Pile) -> Iterator[tuple[Iterator[bytes], Iterator[bytes]]]:
    """A part at a time, each side's copies of the rows that the other has not as often."""
    for number in range(_PARTS):
        is_large = max(source.sizes[number], target.sizes[number]) > _HELD_BYTES
        if is_large and source.depth < _DEEPEST:
            with closing(Pile(source.depth + 1)) as one, closing(Pile(source.depth + 1)) as other:
                one.fill(source.part(number))
                other.fill(target.part(number))
                yield from unmatched(one, other)
            continue
        own, others = (Counter(chain.from_iterable(s.part(number))) for s in (source, target))
        if odd := {text for text, _ in own.items() ^ others.items()}:
            yield _copies(own, odd), _copies(others, odd)


def _copies(counts: Counter[bytes], texts: set[bytes]) -> Iterator[bytes]:
    return chain.from_iterable(repeat(text, counts[text]) for text in texts)
