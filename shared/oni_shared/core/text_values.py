# cython: wraparound=False, overflowcheck=False
"""Reads numbers, moments and intervals from text, as an image holds them. Nothing is rounded.

A reader raises OverflowError, or ValueError with a cause that does not show the value.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from orjson import loads

from oni_shared.core import packed
from oni_shared.core.buffer import Buffer
from oni_shared.core.image import json_of
from oni_shared.core.values import ValueReader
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


class TextReader(ValueReader):
    def write(self, out: Buffer, data: bytes, start: int, end: int) -> bool:
        self.spell(out, data if end - start == len(data) else data[start:end])
        return True

    def spell(self, out: Buffer, text: bytes) -> None:
        """Adds the JSON of a value whose UTF-8 text has no blanks around it."""
        raise NotImplementedError

    def read(self, text: str) -> Any:
        out = Buffer()
        self.spell(out, text.strip().encode(errors="replace"))
        return loads(out.take())


class Converted(TextReader):
    def __init__(self, convert: Callable[[str], Any], remembered: int = 0) -> None:
        super().__init__()
        self._json = lru_cache(remembered)(lambda text: json_of(convert(text.decode())))

    def spell(self, out: Buffer, text: bytes) -> None:
        out.add(self._json(text))


class Number(TextReader):
    """Without a scale, every number fits."""

    def __init__(self, type_: ColumnType) -> None:
        super().__init__()
        self._bits = INTEGER_BITS.get(type_.kind, 0)
        self._floats = type_.scale is None or type_.family is Family.FLOAT
        self._scale = type_.scale or 0
        self._whole = 19 if self._bits else type_.precision - self._scale
        self._most = (1 << INTEGER_BITS.get(type_.kind, 1) - 1) - 1

    def spell(self, out: Buffer, text: bytes) -> None:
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
        is_quoted, number = not 0 < self._bits < 64, 0
        if is_quoted:
            out.put(ord('"'))
        if last and text[0] == ord("-"):
            out.put(ord("-"))
        for place in range(-max(whole, 1), places if self._floats and places > 0 else self._scale):
            if place == 0:
                out.put(ord("."))
            at = point + place + shift + (place + shift >= 0)
            digit = text[at] - ord("0") if first <= at < last else 0
            out.put(ord("0") + digit)
            number = 10 * number + digit if self._bits else 0
        if number > self._most:
            raise OverflowError
        if is_quoted:
            out.put(ord('"'))


def _sign_length(text: bytes) -> int:
    return len(text) > 0 and text[0] in b"+-"


def _digits_end(text: bytes, at: int) -> int:
    while at < len(text) and ord("0") <= text[at] <= ord("9"):
        at += 1
    return at


class Temporal(TextReader):
    """Reads text that has the fields of one type, for a column of another."""

    def __init__(self, written: ColumnType, wanted: ColumnType) -> None:
        super().__init__()
        self._types, self._is_interval = (written, wanted), wanted.kind is Kind.INTERVAL
        self._written_first, self._written_end = written.first, written.first + len(written.units)
        self._first, self._end = wanted.first, wanted.first + len(wanted.units)
        self._scale = wanted.scale or 0

    def spell(self, out: Buffer, text: bytes) -> None:
        fields = list(_EARLIEST)
        fraction = self._parse(text, fields)
        for at in range(fraction + self._scale, len(text)):
            if text[at] != ord("0"):
                raise ValueError(_WOULD_ROUND)
        out.put(ord('"'))
        if self._is_interval:
            out.add(self._interval(text, fields, text[fraction : fraction + 6]).encode())
        else:
            self._check_moment(text, fields)
            for unit in range(self._first, self._end):
                if unit > self._first:
                    out.put(_SEPARATORS[unit])
                out.add_digits(fields[unit], 2 if unit else 4)
            out.add(b"." if self._scale else b"")
            for at in range(fraction, fraction + self._scale):
                out.put(text[at] if at < len(text) else ord("0"))
        out.put(ord('"'))

    def _parse(self, text: bytes, fields: list[int]) -> int:
        """Fills the fields, and returns where the fraction's digits would start."""
        at, is_sound = _sign_length(text), len(text) > 0
        while 0 < at < len(text) and text[at] == ord(" "):
            at += 1
        for unit in range(self._written_first, self._written_end):
            if unit > self._written_first:
                is_sound, at = is_sound and at < len(text) and text[at] == _SEPARATORS[unit], at + 1
            end, number = min(_digits_end(text, at), at + 9), 0
            for place in range(at, end):
                number = 10 * number + text[place] - ord("0")
            fields[unit], is_sound, at = number, is_sound and end > at, end
        at += self._written_first == self._written_end and text.startswith(b"0", at)
        end = _digits_end(text, at + 1) if at < len(text) and text[at] == ord(".") else at
        if not is_sound or end < len(text):
            written = self._types[0]
            form = "".join([unit.separator + "n" * unit.digits for unit in written.units])
            form = form.lstrip("- :")[max(written.first.digits - 1, 0) * self._is_interval :]
            raise ValueError(
                f"write it in the form {form}.{'n' * (written.scale or 0)}".rstrip(".")
            )
        return at + 1

    def _check_moment(self, text: bytes, fields: list[int]) -> None:
        if self._written_first != self._first:
            raise ValueError(f"it starts at {Unit(self._written_first).name}")
        if self._first == 0 and _digits_end(text, 0) < 4:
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
