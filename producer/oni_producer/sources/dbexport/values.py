"""Makes the value that CDC would give from a field of an unload file.

A converter raises ValueError with the cause and the remedy. Its message never shows the value.
"""

import re
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import Any

from oni_producer.sources.dbexport.settings import Money, Notation
from oni_shared.sql.images import text_reader
from oni_shared.types import ColumnType, Family, Kind

Converter = Callable[[str], Any]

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


def converter(type_: ColumnType, notation: Notation) -> Converter:
    """For a field that is not NULL. BLOB and CLOB fields only point to their values."""
    if type_.family is Family.TEXT:
        return _text(type_)
    if type_.family is Family.BINARY:
        return _hexadecimal
    if type_.family is Family.DATE:
        return lru_cache(_REMEMBERED)(lambda field: _date(field.strip(), notation.date_order))
    return _Exact(type_, notation.money).read


class _Exact:
    """A number, a time, an interval or a BOOLEAN."""

    def __init__(self, type_: ColumnType, money: Money) -> None:
        self._type, self._money, self._read = type_, money, text_reader(type_)
        self._is_whole, self._is_float = (
            type_.family is Family.INTEGER,
            type_.family is Family.FLOAT,
        )
        self._is_money = type_.kind is Kind.MONEY
        self._other_point = ""
        if type_.family in (Family.DECIMAL, Family.FLOAT):
            self._other_point = "," if money.point == "." else "."

    def read(self, field: str) -> Any:
        text, other = field.strip(), self._other_point
        if self._is_float and field.lower() in _NOT_FINITE:
            return _NOT_FINITE[field.lower()]
        if self._is_money:
            text = text.replace(self._money.front, "", 1).removesuffix(self._money.back).strip()
        if self._is_whole and ("." in text or "," in text):
            raise ValueError(f"a value of {self._type} has no point or comma. {_CORRECT}")
        if other and other in text and (self._money.point in text or _THOUSANDS.fullmatch(text)):
            raise ValueError(
                f"the {other!r} in the number may separate thousands or decimals. If decimals, "
                f'set source.dbmoney to "{other}". If thousands, remove it'
            )
        try:
            return self._read(text.replace(",", ".") if "," in text else text)
        except OverflowError:
            reason = "it is too large"
        except ValueError as error:
            reason = str(error)
        remedy = _REMEDIES.get(self._type.family, _CORRECT)
        raise ValueError(f"the value does not fit {self._type}: {reason}. {remedy}")


def _text(type_: ColumnType) -> Converter:
    length, is_padded = type_.length, type_.kind in (Kind.CHAR, Kind.NCHAR)

    def convert(field: str) -> str:
        text = field.rstrip(" ") if is_padded else field
        if len(text) > length:
            raise ValueError(
                f"the text has {len(text)} characters, more than {type_} holds. "
                "Check source.encoding, or correct the row"
            )
        return text

    return convert if length else str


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
