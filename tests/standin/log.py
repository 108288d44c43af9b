"""The logical log: numbered files of which only the newest are kept."""

import time
from array import array
from bisect import bisect_left
from collections import deque

CHECKPOINT = 0
PAGES = 10_000
_FIRST_OFFSET, _RECORD_BYTES = 24, 64
_BUFFER_BYTES = 2**16


class Log:
    def __init__(self, files=10):
        self.files = files
        self.positions = array("Q")
        self.entries = []
        """(record type, transaction id, subject, detail), in step with `positions`."""
        self.oldest = 1
        self.pages_used = {}
        self.flushed = self._readable = 0
        """Records from here on are still in the buffer."""
        self._flushes = deque(maxlen=10_000)
        self._begin(1)

    @property
    def current(self):
        return self.next >> 32

    def append(self, kind, txid=0, subject=None, detail=None):
        position = self.next
        self.positions.append(position)
        self.entries.append((kind, txid, subject, detail))
        self.next += _RECORD_BYTES
        if self.next & 0xFFFFFFFF >= PAGES << 12:
            self.switch()
        elif self.next - self.flushed >= _BUFFER_BYTES:
            self.flush()
        return position

    def flush(self):
        self.flushed = self.next
        self._flushes.append((time.monotonic(), self.flushed))

    def readable(self, late_seconds):
        """The end of what was flushed that long ago."""
        while self._flushes and self._flushes[0][0] + late_seconds <= time.monotonic():
            self._readable = self._flushes.popleft()[1]
        return self._readable

    def used(self, number, with_unflushed=True):
        """Pages, counting the one still being filled."""
        if number == self.current:
            end = self.next if with_unflushed else self.flushed
            return ((end - _RECORD_BYTES & 0xFFFFFFFF) >> 12) + 1
        return self.pages_used[number]

    def switch(self):
        self.pages_used[self.current] = self.used(self.current)
        self._begin(self.current + 1)
        self.oldest = max(self.oldest, self.current - self.files + 1)
        lost = self.index(self.oldest << 32)
        del self.positions[:lost], self.entries[:lost]

    def index(self, position):
        return bisect_left(self.positions, position)

    def cut(self, position):
        """Remove and return the entries from `position` on. New ones will take their positions."""
        kept = max(self.index(position), 1)
        lost = self.entries[kept:]
        del self.positions[kept:], self.entries[kept:]
        self.next = self.positions[-1] + _RECORD_BYTES
        self.flush()
        return lost

    def _begin(self, number):
        self.next = number << 32 | _FIRST_OFFSET
        self.flushed = self.next
        self.append(CHECKPOINT)
        self.flush()
