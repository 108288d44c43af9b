# cython: wraparound=False, overflowcheck=False
"""Collects bytes, with no object made for each piece."""

# From this length on, one call into Python costs less than a loop.
_LONG = 64


class Buffer:
    def __init__(self) -> None:
        self.data = bytearray(64)
        self._view = memoryview(self.data)
        self.size, self._room = 0, len(self.data)

    def put(self, byte: int) -> None:
        if self.size >= self._room:
            self._grow(self.size + 1)
        self.data[self.size] = byte
        self.size += 1

    def add(self, text: bytes) -> None:
        size, data = self.claim(len(text)), self.data
        if len(text) >= _LONG:
            self._view[size : self.size] = text
        else:
            for byte in text:
                data[size], size = byte, size + 1

    def add_until(self, text: bytes, start: int, end: int, stops: bytes) -> int:
        """Up to the first byte whose place in `stops` is not 0. Returns where that is."""
        data, size = self.data, self.size
        # It may stop long before `end`, so the buffer grows only when it is full.
        last = min(end, len(text), start + len(data) - size)
        while start < last:
            byte = text[start]
            if stops[byte]:
                break
            data[size], size, start = byte, size + 1, start + 1
        self.size = size
        if size == len(data) and start < end:
            self._grow(size + 1)
            return self.add_until(text, start, end, stops)
        return start

    def add_digits(self, number: int, width: int) -> None:
        """Of a number that is not negative, with zeros before it up to the width."""
        count, rest = 1, number // 10
        while rest or count < width:
            count, rest = count + 1, rest // 10
        size, data = self.claim(count), self.data
        for at in range(size + count - 1, size - 1, -1):
            data[at], number = ord("0") + number % 10, number // 10

    def take(self) -> bytes:
        """Empties it."""
        size, self.size = self.size, 0
        # Compiled, these are two plain copies. A slice would make several objects.
        return self.data[:size].decode("latin-1").encode("latin-1")

    def claim(self, count: int) -> int:
        """Makes room for so many more bytes, and returns where they go."""
        if self.size + count > self._room:
            self._grow(self.size + count)
        self.size += count
        return self.size - count

    def _grow(self, size: int) -> None:
        self._view.release()
        self.data.extend(bytes(max(size - self._room, self._room)))
        self._view, self._room = memoryview(self.data), len(self.data)
