"""Makes the value that CDC would give from a field of an unload file.

A converter raises ValueError with the cause and the remedy. Its message never shows the value.
"""

import re
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from typing import Any

from oni_producer.sources.dbexport.settings import Money, Notation
from oni_shared.sql.images import text_value
from oni_shared.types import INTEGER_BITS, ColumnType, Family, Kind, Unit

Converter = Callable[[str], Any]

_REMEMBERED = 2**14
_DATE = re.compile(r"([0-9]{1,4})[-/.]([0-9]{1,4})[-/.]([0-9]{1,4})")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}(?:[.,][0-9]{3})+")
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "infinity": "Infinity"}
_NOT_FINITE |= {"-nan": "NaN", "-inf": "-Infinity", "-infinity": "-Infinity"}
_SET_DBDATE = "Set source.dbdate to the export's DBDATE, such as DMY4. or MDY4/"
_CORRECT = "Correct the row, or the schema"


def converter(type_: ColumnType, notation: Notation) -> Converter:
    """For a field that is not NULL. BLOB and CLOB fields only point to their values."""
    match type_.family:
        case Family.TEXT:
            return _text(type_)
        case Family.BINARY:
            return _hexadecimal
        case Family.INTEGER:
            return _integer(type_)
        case Family.DECIMAL:
            return _decimal(type_, notation.money)
        case Family.FLOAT:
            number = _number(type_, notation.money)
            return lambda field: _NOT_FINITE.get(field.lower()) or number(field)
        case Family.DATE:
            return lru_cache(_REMEMBERED)(lambda field: _date(field.strip(), notation.date_order))
        case Family.DATETIME:
            return _datetime(type_)
    return lru_cache(_REMEMBERED)(lambda field: _exact(field.strip().replace(",", "."), type_))


def _exact(text: str, type_: ColumnType, remedy: str = _CORRECT) -> Any:
    try:
        return text_value(text, type_)
    except OverflowError:
        reason = "it is too large"
    except ValueError as error:
        reason = str(error)
    raise ValueError(f"the value does not fit {type_}: {reason}. {remedy}")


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


def _integer(type_: ColumnType) -> Converter:
    bits = INTEGER_BITS[type_.kind]
    safe_digits = len(str(2 ** (bits - 1))) - 1

    def convert(field: str) -> Any:
        digits = field.removeprefix("-")
        if len(digits) <= safe_digits and digits.isdigit() and digits.isascii():
            return str(int(field)) if bits == 64 else int(field)
        if "." in field or "," in field:
            raise ValueError(f"a value of {type_} has no point or comma. {_CORRECT}")
        return _exact(field, type_)

    return convert


def _number(type_: ColumnType, money: Money) -> Converter:
    other = "," if money.point == "." else "."

    def convert(field: str) -> Any:
        text = field.strip()
        if type_.kind is Kind.MONEY:
            text = text.replace(money.front, "", 1).removesuffix(money.back).strip()
        if other in text and (money.point in text or _THOUSANDS.fullmatch(text)):
            raise ValueError(
                f"the {other!r} in the number may separate thousands or decimals. If decimals, "
                f'set source.dbmoney to "{other}". If thousands, remove it'
            )
        return _exact(text.replace(",", "."), type_, "Check source.dbmoney, or correct the row")

    return convert


def _decimal(type_: ColumnType, money: Money) -> Converter:
    careful, scale = _number(type_, money), type_.scale
    if not scale or scale == type_.precision:
        return careful
    whole = f"-?[1-9][0-9]{{0,{type_.precision - scale - 1}}}|0"
    plain = re.compile(f"({whole})[{money.point}]([0-9]{{1,{scale}}})").fullmatch

    def convert(field: str) -> Any:
        if found := plain(field):
            return f"{found[1]}.{found[2].ljust(scale, '0')}"
        return careful(field)

    return convert


def _datetime(type_: ColumnType) -> Converter:
    def careful(field: str) -> Any:
        remedy = "Correct the row, or export again without DBTIME and GL_DATETIME"
        return _exact(field.replace(",", "."), type_, remedy)

    if type_.first is not Unit.YEAR or type_.last < Unit.MINUTE:
        return lru_cache(_REMEMBERED)(careful)
    form = r"\d{4}-\d\d-\d\d (?:[01]\d|2[0-3]):\d\d" + r":\d\d" * (type_.last >= Unit.SECOND)
    plain = re.compile(form + (rf"\.\d{{{type_.scale}}}" if type_.scale else ""), re.ASCII)

    def convert(field: str) -> Any:
        try:
            if plain.fullmatch(field) and datetime.fromisoformat(field):
                return field
        except ValueError:
            pass
        return careful(field)

    return convert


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
