"""Spells a target's value as a row image would, so that equal values have equal spellings.

Nothing is rounded. A value that the source's type cannot hold keeps all of its digits, and so
equals no image.
"""

import math
import re
from base64 import b64encode
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from types import NoneType
from typing import Any

from oni_shared.temporal import interval_amount, interval_text, missing_fields
from oni_shared.types import (
    INTEGER_BITS,
    NUMBERS,
    ColumnType,
    Family,
    Kind,
    Unit,
    parse_type,
)
from oni_sinks.dialects.base import Dialect
from oni_sinks.dialects.floats import as_single
from oni_sinks.dialects.informix_values import InformixStorage
from oni_sinks.dialects.storage import Converter, Storage

_BOOLEANS = {"t": True, "f": False, "1": True, "0": False, "True": True, "False": False}
_INGRES_MONTHS = parse_type("interval year(9) to month")
_INGRES_DAYS = parse_type("interval day(9) to fraction(5)")


def source_speller(type_: ColumnType) -> Converter | None:
    """For the types of which an image, or a transform's result, has more than one spelling."""
    if type_.family is Family.FLOAT:
        return _float
    if type_.family is Family.DECIMAL:
        return partial(_decimal, type_.scale or 0)
    return None


def column_speller(
    dialect: Dialect, type_: ColumnType, storage: Storage
) -> Callable[[Sequence[Any]], Sequence[Any]]:
    """Takes a column of what `reading.selected` makes the driver return."""
    spell, is_spelled = _target_speller(dialect, type_, storage), _test_of(dialect, type_, storage)

    def spell_all(values: Sequence[Any]) -> Sequence[Any]:
        if is_spelled(values):
            return values
        return [None if value is None else spell(value) for value in values]

    return spell_all


def _test_of(
    dialect: Dialect, type_: ColumnType, storage: Storage
) -> Callable[[Sequence[Any]], bool]:
    """Tells at one look that spelling would change none of a column's values."""
    if type_.family is not storage.family:
        return lambda values: False
    if type_.family is Family.INTEGER and INTEGER_BITS[type_.kind] < 64:
        return lambda values: {*map(type, values)} <= {int, NoneType}
    if type_.family is Family.TEXT and not storage.padded and dialect.holds_empty_text:
        return lambda values: {*map(type, values)} <= {str, NoneType}
    fraction = rf"\.\d{{{type_.scale}}}" if type_.scale else ""
    shapes = {Family.DATE: r"\d{4}-\d\d-\d\d"}
    if type_.family is Family.DECIMAL and type_.scale is not None:
        shapes[Family.DECIMAL] = rf"(?!-[0.]*,)-?(?:0|[1-9]\d*){fraction}"
    if type_.family not in shapes:
        return lambda values: False
    fits = re.compile(rf"(?:{shapes[type_.family]},)*+", re.ASCII).fullmatch
    return lambda values: (
        {*map(type, values)} <= {str, NoneType}
        and fits(",".join([*filter(None, values), ""])) is not None
    )


def _target_speller(dialect: Dialect, type_: ColumnType, storage: Storage) -> Converter:
    steps = _steps(dialect, type_, storage)

    def spell(value: Any) -> Any:
        try:
            result = value
            for step in steps:
                result = step(result)
        except (ValueError, TypeError, KeyError, ArithmeticError):
            # Such as a word in a text column that stands for a number.
            return f"{value} (no {type_})"
        return result

    return spell


def _steps(dialect: Dialect, type_: ColumnType, storage: Storage) -> list[Converter]:
    steps: list[Converter] = []
    if storage.family is Family.TEXT and storage.padded:
        steps.append(lambda text: text.rstrip(" "))
    if storage.family is Family.FLOAT and storage.precision == 32:
        steps.append(_single if type_.family is Family.FLOAT else _six_digits)
    match type_.family:
        case Family.INTEGER:
            steps.append(partial(_integer, INTEGER_BITS[type_.kind] == 64))
        case Family.DECIMAL | Family.FLOAT if spell := source_speller(type_):
            steps.append(spell)
        case Family.BOOLEAN:
            plain = partial(_decimal, 0) if storage.family in NUMBERS else str
            steps.append(lambda value: _BOOLEANS[plain(value)])
        case Family.BINARY:
            steps.append(lambda value: b64encode(value).decode())
        case Family.DATE | Family.DATETIME if storage.family in (Family.DATE, Family.DATETIME):
            steps.append(_moment(type_, storage))
        case Family.INTERVAL if storage.family is Family.INTERVAL:
            steps.append(partial(_interval, type_, _read_as(dialect, type_, storage)))
        case Family.TEXT if type_.kind in (Kind.CHAR, Kind.NCHAR) and not dialect.holds_empty_text:
            steps.append(lambda text: "" if text == " " else text)
        case _:
            steps.append(partial(_text, getattr(dialect, "encoding", "utf-8")))
    return steps


def _text(encoding: str, value: Any) -> str:
    return value.decode(encoding) if isinstance(value, bytes) else str(value)


def _single(value: Any) -> float:
    return as_single(float(value))


def _six_digits(value: Any) -> Any:
    """A sink puts no longer number in a four-byte float."""
    short = f"{float(value):.6g}"
    return short if _single(short) == _single(value) else value


def _float(value: Any) -> float | str:
    number = float(value)
    # Adding zero drops the sign of a negative zero, which SQL takes for equal.
    return number + 0.0 if math.isfinite(number) else str(Decimal(number))


def _integer(is_text: bool, value: Any) -> int | str:
    digits = str(value) if type(value) is int else _decimal(0, value)
    return digits if is_text or len(digits) > 18 or "." in digits else int(digits)


def _decimal(scale: int, value: Any) -> str:
    whole, _, fraction = format(Decimal(str(value)), "f").partition(".")
    fraction = fraction.rstrip("0")
    if whole == "-0" and not fraction:
        whole = "0"
    return f"{whole}.{fraction.ljust(scale, '0')}" if fraction or scale else whole


def _moment(type_: ColumnType, storage: Storage) -> Converter:
    if storage.family is Family.DATE:
        unstored = " 00:00:00"
    else:
        unstored = missing_fields(storage.column) if isinstance(storage, InformixStorage) else ""
    is_date = type_.family is Family.DATE
    lacking, scale = (" 00:00:00", 0) if is_date else (missing_fields(type_), type_.scale or 0)

    def spell(value: Any) -> str:
        # The offset is the session's, in which the sink wrote the value.
        text = str(value).strip(' "').replace("T", " ")
        if text[-6:-5] in ("+", "-") and text[-3:-2] == ":":
            text = text[:-6]
        whole, _, fraction = text.partition(".")
        if len(whole) <= 10 or storage.family is not Family.DATE:
            whole += unstored
        fraction = fraction.rstrip("0")
        if len(fraction) > scale or not whole.endswith(lacking):
            if lacking:
                raise ValueError
            return f"{whole}.{fraction}"
        whole = whole.removesuffix(lacking) if is_date or type_.units else ""
        return f"{whole}.{fraction.ljust(scale, '0')}" if scale else whole

    return spell


def _read_as(dialect: Dialect, type_: ColumnType, storage: Storage) -> ColumnType | None:
    """The type of an interval's text as it is read. None for its months and its microseconds."""
    if dialect.name == "ingres":
        return _INGRES_MONTHS if type_.first <= Unit.MONTH else _INGRES_DAYS
    return storage.column if isinstance(storage, InformixStorage) else None


def _interval(type_: ColumnType, read_as: ColumnType | None, value: str) -> str:
    if read_as is None:
        months, microseconds = (int(Decimal(number)) for number in value.split())
    else:
        amount = interval_amount(value.strip(), read_as)
        months, microseconds = (amount, 0) if read_as.first <= Unit.MONTH else (0, amount)
    own, other = (months, microseconds) if type_.first <= Unit.MONTH else (microseconds, months)
    text = interval_text(own, type_)
    if other or interval_amount(text, type_) != own:
        return f"{months} months {Decimal(microseconds).scaleb(-6):f} seconds"
    return text
