# cython: wraparound=False, overflowcheck=False
"""Collects bytes, with no object made for each piece."""

# From this length on, one call into Python costs less than a loop.
_LONG = 2048


class Buffer:
    def __init__(self) -> None:
        self.data = bytearray(64)
        self.size = 0

    def reserve(self, count: int) -> None:
        if self.size + count > len(self.data):
            self._grow(count)

    def put(self, byte: int) -> None:
        self.reserve(1)
        self.data[self.size] = byte
        self.size += 1

    def add(self, text: bytes) -> None:
        if text:
            self.add_part(text, 0, len(text))

    def add_part(self, text: bytes, start: int, end: int) -> None:
        self.reserve(end - start)
        data, size = self.data, self.size
        if end - start >= _LONG:
            data[size : size + end - start] = text[start:end]
        else:
            for at in range(start, end):
                data[size + at - start] = text[at]
        self.size = size + end - start

    def add_until(self, text: bytes, start: int, end: int, stops: bytes) -> int:
        """Up to the first byte whose place in `stops` is not 0. Returns where that is."""
        self.reserve(end - start)
        data, size = self.data, self.size
        while start < end and not stops[text[start]]:
            data[size] = text[start]
            size, start = size + 1, start + 1
        self.size = size
        return start

    def add_digits(self, number: int, width: int) -> None:
        """Of a number that is not negative, with zeros before it up to the width."""
        count, rest = 1, number // 10
        while rest or count < width:
            count, rest = count + 1, rest // 10
        self.reserve(count)
        for at in range(self.size + count - 1, self.size - 1, -1):
            self.data[at] = ord("0") + number % 10
            number //= 10
        self.size += count

    def take(self) -> bytes:
        """Empties it."""
        size, self.size = self.size, 0
        # Compiled, these are two plain copies. A slice would make several objects.
        return self.data[:size].decode("latin-1").encode("latin-1")

    def _grow(self, count: int) -> None:
        self.data.extend(bytes(max(count, len(self.data))))
