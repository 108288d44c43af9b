# cython: wraparound=False, overflowcheck=False
"""Reads each type's stored bytes, and writes the value's JSON.

A reader raises ValueError for bytes that no value has. Its message never shows them.
"""

from math import isfinite, isnan
from struct import Struct

from orjson import dumps

from oni_shared.core import framing
from oni_shared.core.buffer import Buffer

_BAD_PREFIX = "its length prefix disagrees with the record's size array"
_TOO_LONG = "it is longer than the type allows"
_ASCII = bytes(range(128))
_ESCAPES = tuple([dumps(character)[1:].removesuffix(b'"') for character in _ASCII.decode()])
_NEEDS_ESCAPE = bytes([len(escape) > 1 for escape in _ESCAPES]) + bytes(128)
_SIGN = 0x80000000
# Informix counts days from 1899-12-31. These are counted from 0000-03-01.
_DAY_ZERO, _FIRST_DAY, _LAST_DAY = 693_900, 306, 3_652_364


class ValueReader:
    def __init__(self, width: int = 0) -> None:
        self.width = width
        """0 if it varies."""

    def write(self, out: Buffer, data: bytes, start: int, end: int) -> bool:
        """False, with nothing written, for NULL."""
        raise NotImplementedError


class Integer(ValueReader):
    def write(self, out: Buffer, data: bytes, start: int, end: int) -> bool:
        number = data[start] - (256 if data[start] > 127 else 0)
        rest = framing.unsigned_at(data, start + 1, end - start - 1)
        if number == -128 and not rest:
            return False
        for _ in range(start + 1, end):
            number *= 256
        _add_integer(out, number + rest, end - start == 8)
        return True


class Int8(ValueReader):
    def write(self, out: Buffer, data: bytes, start: int, end: int) -> bool:
        sign, high = framing.unsigned_at(data, start, 2), framing.unsigned_at(data, start + 6, 4)
        if sign == 0:
            return False
        if sign not in (1, 0xFFFF) or high >> 31:
            raise ValueError("its sign or magnitude is impossible")
        number = high << 32 | framing.unsigned_at(data, start + 2, 4)
        _add_integer(out, number if sign == 1 else -number, True)
        return True


def _add_integer(out: Buffer, number: int, is_long: bool) -> None:
    """JSON readers round numbers above 2**53, so a type that can hold one is text."""
    if is_long:
        out.put(ord('"'))
    if number < 0:
        out.put(ord("-"))
    out.add_digits(-number if number < 0 else number, 1)
    if is_long:
        out.put(ord('"'))


class Float(ValueReader):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self._unpack = Struct(">d" if width == 8 else ">f").unpack_from

    def write(self, out: Buffer, data: bytes, start: int, end: int) -> bool:
        number = self._unpack(data, start)[0]
        if isfinite(number):
            out.add(dumps(number))
        elif not isnan(number):
            out.add(b'"Infinity"' if number > 0 else b'"-Infinity"')
        elif data[start:end].strip(b"\xff"):
            out.add(b'"NaN"')
        else:
            return False
        return True


class Boolean(ValueReader):
    def write(self, out: Buffer, data: bytes, start: int, end: int) -> bool:
        if data[start] == 1:
            return False
        if data[start] or data[start + 1] > 1:
            raise ValueError("it is not true, false or NULL")
        out.add(b"true" if data[start + 1] else b"false")
        return True


class Date(ValueReader):
    def write(self, out: Buffer, data: bytes, start: int, end: int) -> bool:
        day = framing.unsigned_at(data, start, 4)
        if day == _SIGN:
            return False
        day += _DAY_ZERO - (2 * _SIGN if day > _SIGN else 0)
        if not _FIRST_DAY <= day <= _LAST_DAY:
            raise ValueError("it lies outside the years 1 to 9999")
        # Years that begin in March end with their leap day, and repeat after 146,097 days.
        era, day = day // 146_097, day % 146_097
        year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
        day -= 365 * year + year // 4 - year // 100
        month = (5 * day + 2) // 153
        out.put(ord('"'))
        out.add_digits(400 * era + year + month // 10, 4)
        out.put(ord("-"))
        out.add_digits((month + 2) % 12 + 1, 2)
        out.put(ord("-"))
        out.add_digits(day - (153 * month + 2) // 5 + 1, 2)
        out.put(ord('"'))
        return True


class Text(ValueReader):
    """Bare text, as a query gives an LVARCHAR."""

    def __init__(self, width: int, length: int, encoding: str, errors: str = "strict") -> None:
        super().__init__(width)
        self._length = length
        self._encoding, self._errors = encoding, errors
        self._keeps_ascii = _ASCII.decode(encoding, "replace") == _ASCII.decode()

    def write(self, out: Buffer, data: bytes, start: int, end: int) -> bool:
        return self._add_text(out, data, start, end)

    def _add_text(self, out: Buffer, data: bytes, start: int, end: int) -> bool:
        if end - start > self._length:
            raise ValueError(_TOO_LONG)
        if not (self._keeps_ascii and _is_ascii(data, start, end)):
            data = str(data[start:end], self._encoding, self._errors).encode()
            start, end = 0, len(data)
        out.put(ord('"'))
        start = out.add_until(data, start, end, _NEEDS_ESCAPE)
        while start < end:
            out.add(_ESCAPES[data[start]])
            start = out.add_until(data, start + 1, end, _NEEDS_ESCAPE)
        out.put(ord('"'))
        return True


def _is_ascii(data: bytes, start: int, end: int) -> bool:
    bits = 0
    for at in range(start, end):
        bits |= data[at]
    return bits < 128


class Char(Text):
    def write(self, out: Buffer, data: bytes, start: int, end: int) -> bool:
        if data[start] == 0 and not data[start:end].strip(b"\0 "):
            return False
        while end > start and data[end - 1] == ord(" "):
            end -= 1
        return self._add_text(out, data, start, end)


class Varchar(Text):
    def write(self, out: Buffer, data: bytes, start: int, end: int) -> bool:
        if end == start or data[start] != end - start - 1:
            raise ValueError(_BAD_PREFIX)
        if end - start == 2 and data[start + 1] == 0:
            return False
        return self._add_text(out, data, start + 1, end)


class Lvarchar(Text):
    def write(self, out: Buffer, data: bytes, start: int, end: int) -> bool:
        if end - start < 3 or framing.unsigned_at(data, start, 2) != end - start - 2:
            raise ValueError(_BAD_PREFIX)
        if data[start + 2] == 0:
            return self._add_text(out, data, start + 3, end)
        if data[start + 2] != 1 or end - start > 3:
            raise ValueError("its NULL flag is impossible")
        return False
