# cython: wraparound=False, overflowcheck=False
"""Reads the types that Informix stores as packed numbers: DECIMAL, DATETIME and INTERVAL.

The first byte holds the sign and a base-100 exponent. Each other byte is a base-100 digit, and a
negative number's digits are complemented. All work is on digits, so nothing is rounded.
"""

from oni_shared.core.buffer import Buffer
from oni_shared.core.values import ValueReader
from oni_shared.types import ColumnType, Family, Unit

_RANGES = {
    Unit.YEAR: (1, 9999),
    Unit.MONTH: (1, 12),
    Unit.DAY: (1, 31),
    Unit.HOUR: (0, 23),
    Unit.MINUTE: (0, 59),
    Unit.SECOND: (0, 59),
}
_LEAP_YEAR = 2000
_MOST_UNITS = 999_999_999


class _Packed(ValueReader):
    """A digit's place counts from the point: -1 is the units, and 0 the tenths."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self._digits = bytearray(2 * (width - 1))
        self._is_negative = False
        self._point = self._first = self._last = 0
        """How many digits precede the point, and the places between which all but zeros lie."""

    def _unpack(self, data: bytes, start: int) -> bool:
        """False for NULL."""
        head, digits, borrow, first, last = data[start], self._digits, 0, 0, 0
        for n in range(self.width - 2, -1, -1):
            pair = data[start + 1 + n]
            if pair > 99:
                raise ValueError("a digit byte is above 99")
            if head < 128 and (pair or borrow):
                pair, borrow = 100 - pair - borrow, 1
            digits[2 * n], digits[2 * n + 1] = pair // 10, pair % 10
            if pair:
                first, last = 2 * n + (pair < 10), last or 2 * n + 1 + (pair % 10 > 0)
        if head < 128 and not borrow:
            if head:
                raise ValueError("a negative number has no digits")
            return False
        self._is_negative = head < 128
        self._point = 2 * (63 - head if head < 128 else head - 192) if last else 0
        self._first, self._last = first - self._point, last - self._point
        return True

    def _check_within(self, first: int, last: int) -> None:
        if self._first < self._last and (self._first < first or self._last > last):
            raise ValueError("the number has more digits than the type holds")

    def _digit(self, place: int) -> int:
        return self._digits[self._point + place] if self._first <= place < self._last else 0

    def _add_digits(self, out: Buffer, first: int, end: int) -> None:
        shift, data = out.claim(end - first) - first, out.data
        for place in range(first, end):
            data[place + shift] = ord("0") + self._digit(place)

    def _open(self, out: Buffer) -> None:
        out.put(ord('"'))
        if self._is_negative:
            out.put(ord("-"))

    def _close(self, out: Buffer, scale: int) -> None:
        if scale > 0:
            out.put(ord("."))
            self._add_digits(out, 0, scale)
        out.put(ord('"'))


class Decimal(_Packed):
    def __init__(self, type_: ColumnType) -> None:
        super().__init__(
            (type_.precision + (1 if type_.scale is None else type_.scale % 2) + 3) // 2
        )
        self._floats = type_.scale is None
        self._scale = type_.scale or 0
        self._whole = type_.precision - self._scale

    def write(self, out: Buffer, data: bytes, start: int, end: int) -> bool:
        if not self._unpack(data, start):
            return False
        if not self._floats:
            self._check_within(-self._whole, self._scale)
        self._open(out)
        self._add_digits(out, min(self._first, -1), 0)
        self._close(out, self._last if self._floats else self._scale)
        return True


class _Field:
    def __init__(self, type_: ColumnType, unit: Unit) -> None:
        is_first, is_interval = unit is type_.first, type_.family is Family.INTERVAL
        self.unit = int(unit)
        self.separator = 0 if is_first else ord(unit.separator)
        self.digits = type_.precision if is_first else 2
        self.shown_digits = 1 if is_first and is_interval else self.digits
        self.least, self.most = _RANGES[unit]
        if is_interval:
            self.least, self.most = 0, _MOST_UNITS if is_first else self.most - self.least


class Temporal(_Packed):
    def __init__(self, type_: ColumnType) -> None:
        self._fields = [_Field(type_, unit) for unit in type_.units]
        whole = sum([field.digits for field in self._fields])
        self._scale = type_.scale or 0
        super().__init__(1 + (whole + 1) // 2 + (self._scale + 1) // 2)
        # The point follows SECOND even when the type stops earlier.
        self._end = -2 * max(Unit.SECOND - type_.last, 0)
        self._start = self._end - whole
        self._is_moment = type_.family is Family.DATETIME

    def write(self, out: Buffer, data: bytes, start: int, end: int) -> bool:
        if not self._unpack(data, start):
            return False
        self._check_within(self._start, self._end + self._scale)
        if self._is_moment and self._is_negative:
            raise ValueError("it is negative")
        self._open(out)
        place, year, month = self._start, _LEAP_YEAR, 1
        for field in self._fields:
            number = 0
            for _ in range(field.digits):
                number, place = 10 * number + self._digit(place), place + 1
            if not field.least <= number <= field.most:
                raise ValueError("a field is out of range")
            if field.unit == 0:
                year = number
            elif field.unit == 1:
                month = number
            elif field.unit == 2 and self._is_moment and number > days_in(year, month):
                raise ValueError("the month has no such day")
            if field.separator:
                out.put(field.separator)
            out.add_digits(number, field.shown_digits)
        self._close(out, self._scale)
        return True


def days_in(year: int, month: int) -> int:
    if month == 2:
        return 29 if year % 4 == 0 and (year % 100 or year % 400 == 0) else 28
    return 30 if month in (4, 6, 9, 11) else 31
