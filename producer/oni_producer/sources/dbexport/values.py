# cython: wraparound=False, overflowcheck=False
"""Makes the value that CDC would give from a field of an unload file.

A reader raises ValueError with the cause and the remedy. Its message never shows the value.
"""

import re
from base64 import b64encode
from contextlib import suppress
from datetime import date
from sys import maxsize

from oni_producer.sources.dbexport.settings import Money, Notation
from oni_shared.core.buffer import Buffer
from oni_shared.core.text_values import Converted, TextReader
from oni_shared.core.values import Text
from oni_shared.sql.images import text_reader
from oni_shared.types import ColumnType, Family, Kind

_REMEMBERED = 2**14
_DATE = re.compile(r"([0-9]{1,4})[-/.]([0-9]{1,4})[-/.]([0-9]{1,4})")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}(?:[.,][0-9]{3})+")
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "infinity": "Infinity"}
_NOT_FINITE |= {"-nan": "NaN", "-inf": "-Infinity", "-infinity": "-Infinity"}
_SET_DBDATE = "Set source.dbdate to the export's DBDATE, such as DMY4. or MDY4/"
_CORRECT = "Correct the row, or the schema"
_REMEDIES = {
    **dict.fromkeys((Family.DECIMAL, Family.FLOAT), "Check source.dbmoney, or correct the row"),
    Family.DATETIME: "Correct the row, or export again without DBTIME and GL_DATETIME",
}


def field_reader(type_: ColumnType, notation: Notation) -> TextReader:
    """For a field that is not NULL. BLOB and CLOB fields only point to their values."""
    if type_.family is Family.TEXT:
        return _Text(type_)
    if type_.family is Family.BINARY:
        return Converted(_hexadecimal)
    if type_.family is Family.DATE:
        return Converted(lambda field: _date(field.strip(), notation.date_order), _REMEMBERED)
    return _Exact(type_, notation.money)


class _Exact(TextReader):
    """A number, a time, an interval or a BOOLEAN."""

    def __init__(self, type_: ColumnType, money: Money) -> None:
        super().__init__()
        self._type, self._money, self._reader = type_, money, text_reader(type_)
        has_fraction = type_.family in (Family.DECIMAL, Family.FLOAT)
        self._other_point = ".,".replace(money.point, "") if has_fraction else ""
        has_point = type_.family is not Family.INTEGER and money.point == "."
        own = set("0123456789-: " + "." * has_point) - set(money.front + money.back)
        self._is_own = bytes([chr(byte) in own for byte in range(256)])

    def spell(self, out: Buffer, text: bytes) -> None:
        is_own = len(text) > 0 and text[0] != ord(" ") and text[len(text) - 1] != ord(" ")
        own = self._is_own
        for byte in text:
            is_own &= own[byte] > 0
        if not is_own:
            text = self._in_default_locale(text.decode().strip()).encode()
        try:
            self._reader.spell(out, text)
        except (OverflowError, ValueError) as error:
            reason = "it is too large" if isinstance(error, OverflowError) else error
            remedy = _REMEDIES.get(self._type.family, _CORRECT)
            raise ValueError(f"the value does not fit {self._type}: {reason}. {remedy}") from None

    def _in_default_locale(self, text: str) -> str:
        type_, other = self._type, self._other_point
        if type_.kind is Kind.MONEY:
            text = text.replace(self._money.front, "", 1).removesuffix(self._money.back).strip()
        if type_.family is Family.INTEGER and ("." in text or "," in text):
            raise ValueError(f"a value of {type_} has no point or comma. {_CORRECT}")
        if other and other in text and (self._money.point in text or _THOUSANDS.fullmatch(text)):
            raise ValueError(
                f"the {other!r} in the number may separate thousands or decimals. If decimals, "
                f'set source.dbmoney to "{other}". If thousands, remove it'
            )
        return _NOT_FINITE.get(text.lower()) or text.replace(",", ".")


class _Text(TextReader):
    def __init__(self, type_: ColumnType) -> None:
        super().__init__()
        self._type, self._is_padded = type_, type_.kind in (Kind.CHAR, Kind.NCHAR)
        self._length, self._json = type_.length or maxsize, Text(0, maxsize, "utf-8")

    def spell(self, out: Buffer, text: bytes) -> None:
        text = text.rstrip(b" ") if self._is_padded else text
        if len(text) > self._length and (count := len(text.decode())) > self._length:
            raise ValueError(
                f"the text has {count} characters, more than {self._type} holds. "
                "Check source.encoding, or correct the row"
            )
        self._json.write(out, text, 0, len(text))


def _hexadecimal(field: str) -> str:
    try:
        return b64encode(bytes.fromhex(field)).decode()
    except ValueError:
        raise ValueError(
            "a BYTE value must be pairs of hexadecimal digits. Export again without -d"
        ) from None


def _date(field: str, order: str) -> str:
    if found := _DATE.fullmatch(field):
        parts = found.groups()
    elif order and len(field) == 8 and field.isdigit():
        cut = re.fullmatch("".join("(....)" if unit == "Y" else "(..)" for unit in order), field)
        parts = cut.groups() if cut else ()
    else:
        raise ValueError(f"it is no date in a known form. {_SET_DBDATE}")
    if all(len(part) < 4 for part in parts):
        raise ValueError(
            "the date has no century. Export again with a DBDATE that has Y4, and set "
            "source.dbdate to it"
        )
    readings = set()
    for each in (order,) if order else ("MDY", "DMY", "YMD"):
        year, month, day = (parts[each.index(unit)] for unit in "YMD")
        with suppress(ValueError):
            if len(year) == 4:
                readings.add(date(int(year), int(month), int(day)).isoformat())
    if len(readings) > 1:
        raise ValueError(f"either the day or the month may come first. {_SET_DBDATE}")
    if not readings:
        raise ValueError(f"it is no date{f' in the order {order}' * bool(order)}. {_SET_DBDATE}")
    return readings.pop()
