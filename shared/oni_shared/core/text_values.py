"""Reads numbers, moments and intervals from text, as an image holds them. Nothing is rounded.

A reader raises OverflowError, or ValueError with a cause that does not show the value.
"""

import re
from collections.abc import Callable
from typing import Any

from orjson import dumps, loads

from oni_shared.core import packed
from oni_shared.core.buffer import Buffer
from oni_shared.temporal import INTERVAL_STEPS, interval_text
from oni_shared.types import INTEGER_BITS, ColumnType, Family, Kind, Unit

_EXPONENT = re.compile(rb"[eE]([-+]?[0-9]{1,3})")
_NO_NUMBER = "it is not a number in Informix's range"
_WOULD_ROUND = "it would be rounded"
_WOULD_CUT = "its last fields would be cut"
_OUT_OF_RANGE = "a field is out of range"
# By unit. A leap year and a long month stand in for the fields that a DATETIME lacks.
_EARLIEST = (2000, 1, 1, 0, 0, 0)
_PER_LARGER_UNIT = (1, 12, 1, 24, 60, 60)
_SEPARATORS = "".join([unit.separator or " " for unit in Unit]).encode()


class TextReader:
    def write(self, out: Buffer, text: bytes) -> None:
        """Adds the JSON of a value whose UTF-8 text has no blanks around it."""
        raise NotImplementedError

    def read(self, text: str) -> Any:
        out = Buffer()
        self.write(out, text.strip().encode(errors="replace"))
        return loads(out.take())


class Converted(TextReader):
    def __init__(self, convert: Callable[[str], Any]) -> None:
        self._convert = convert

    def write(self, out: Buffer, text: bytes) -> None:
        out.add(dumps(self._convert(text.decode())))


class Number(TextReader):
    """Without a scale, every number fits."""

    def __init__(self, type_: ColumnType) -> None:
        self._bits = INTEGER_BITS.get(type_.kind, 0)
        self._floats = type_.scale is None or type_.family is Family.FLOAT
        self._scale = type_.scale or 0
        self._whole = 19 if self._bits else type_.precision - self._scale
        self._most = (1 << INTEGER_BITS.get(type_.kind, 1) - 1) - 1

    def write(self, out: Buffer, text: bytes) -> None:
        start = _sign_length(text)
        # Where the point is, and between which characters all digits but zeros lie.
        point, first, last, end, shift = -1, 0, 0, len(text), 0
        for at in range(start, len(text)):
            if ord("1") <= text[at] <= ord("9"):
                first, last = first if last else at, at + 1
            elif text[at] == ord(".") and point < 0:
                point = at
            elif text[at] != ord("0"):
                if (exponent := _EXPONENT.fullmatch(text, at)) is None:
                    raise ValueError(_NO_NUMBER)
                end, shift = at, int(exponent[1])
                break
        if end - start == (point >= 0):
            raise ValueError(_NO_NUMBER)
        point = end if point < 0 else point
        whole = point - first + (first > point) + shift if last else 0
        places = last - point - (last > point) - shift if last else 0
        if not self._floats and places > self._scale:
            raise ValueError(_WOULD_ROUND)
        if not self._floats and whole > self._whole:
            raise OverflowError
        quote, number = b"" if 0 < self._bits < 64 else b'"', 0
        out.add(quote)
        out.add(b"-" if last and text[0] == ord("-") else b"")
        for place in range(-max(whole, 1), places if self._floats and places > 0 else self._scale):
            if place == 0:
                out.put(ord("."))
            at = point + place + shift + (place + shift >= 0)
            digit = text[at] - ord("0") if first <= at < last else 0
            out.put(ord("0") + digit)
            number = 10 * number + digit if self._bits else 0
        if number > self._most:
            raise OverflowError
        out.add(quote)


def _sign_length(text: bytes) -> int:
    return len(text) > 0 and text[0] in b"+-"


class Temporal(TextReader):
    """Reads text that has the fields of one type, for a column of another."""

    def __init__(self, written: ColumnType, wanted: ColumnType) -> None:
        self._types, self._is_interval = (written, wanted), wanted.kind is Kind.INTERVAL
        self._written_first, self._written_end = written.first, written.first + len(written.units)
        self._first, self._end = wanted.first, wanted.first + len(wanted.units)
        self._scale = wanted.scale or 0

    def write(self, out: Buffer, text: bytes) -> None:
        fields = list(_EARLIEST)
        fraction = self._parse(text, fields)
        if len(fraction) > self._scale:
            raise ValueError(_WOULD_ROUND)
        out.put(ord('"'))
        if self._is_interval:
            out.add(self._interval(text, fields, fraction).encode())
        else:
            self._check_moment(text, fields)
            for unit in range(self._first, self._end):
                out.add_part(_SEPARATORS, unit, unit + (unit > self._first))
                out.add_digits(fields[unit], 2 if unit else 4)
            out.add(b"." if self._scale else b"")
            for at in range(self._scale):
                out.put(fraction[at] if at < len(fraction) else ord("0"))
        out.put(ord('"'))

    def _parse(self, text: bytes, fields: list[int]) -> bytes:
        """Fills the fields, and returns the fraction without its last zeros."""
        at, is_sound = 0, len(text) > 0
        if _sign_length(text):
            text = text[1:].lstrip(b" ")
        for unit in range(self._written_first, self._written_end):
            if unit > self._written_first:
                is_sound, at = is_sound and at < len(text) and text[at] == _SEPARATORS[unit], at + 1
            start, number = at, 0
            while at < len(text) and at < start + 9 and ord("0") <= text[at] <= ord("9"):
                number, at = 10 * number + text[at] - ord("0"), at + 1
            fields[unit], is_sound = number, is_sound and at > start
        rest = text[at:] if at else text.removeprefix(b"0")
        if not is_sound or (rest and (rest[0] != ord(".") or rest[1:].strip(b"0123456789"))):
            written = self._types[0]
            form = "".join([unit.separator + "n" * unit.digits for unit in written.units])
            form = form.lstrip("- :")[max(written.first.digits - 1, 0) * self._is_interval :]
            raise ValueError(
                f"write it in the form {form}.{'n' * (written.scale or 0)}".rstrip(".")
            )
        return rest[1:].rstrip(b"0") if rest else b""

    def _check_moment(self, text: bytes, fields: list[int]) -> None:
        if self._written_first != self._first:
            raise ValueError(f"it starts at {Unit(self._written_first).name}")
        if self._first == 0 and not (len(text) > 3 and text[:4].isdigit()):
            raise ValueError("its year needs four digits")
        for unit in range(self._end, 6):
            if fields[unit] != _EARLIEST[unit]:
                raise ValueError(_WOULD_CUT)
        year, month, day, hour, minute, second = fields
        is_day = 0 < year < 10_000 and 0 < month <= 12 and 0 < day <= packed.days_in(year, month)
        if text.startswith(b"-") or not (is_day and hour < 24 and minute < 60 and second < 60):
            raise ValueError(_OUT_OF_RANGE)

    def _interval(self, text: bytes, fields: list[int], fraction: bytes) -> str:
        """The written precision is not held against it: the Log Ripper leaves that out."""
        written, wanted = self._types
        if (written.first <= Unit.MONTH) != (wanted.first <= Unit.MONTH):
            raise ValueError("months and days do not convert")
        if any(fields[unit] >= _PER_LARGER_UNIT[unit] for unit in written.units[1:]):
            raise ValueError(_OUT_OF_RANGE)
        amount = sum([fields[unit] * INTERVAL_STEPS[unit] for unit in written.units])
        if amount % INTERVAL_STEPS[wanted.last]:
            raise ValueError(_WOULD_CUT)
        amount += int(fraction.ljust(6, b"0"))
        return interval_text(-amount if text.startswith(b"-") else amount, wanted)
