"""What an Informix column holds, and the form in which the driver sends it a value exactly."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from oni_shared.temporal import interval_amount, interval_text, missing_fields
from oni_shared.types import INTEGER_BITS, LARGE_OBJECTS, SERIALS, ColumnType, Family, Kind, Unit
from oni_sinks.dialects.floats import finite, finite_single
from oni_sinks.dialects.storage import Converter, MisfitError, Storage

_DECIMAL_EXPONENTS = range(-130, 126)


class SmartObject(NamedTuple):
    """The content of a BLOB or CLOB, which reaches the server as a file and not as a parameter."""

    function: str
    content: bytes


NULL_OBJECT = object()
"""A server may refuse a bound NULL for a large object, so this one is written out."""


@dataclass(frozen=True, slots=True, kw_only=True)
class InformixStorage(Storage):
    column: ColumnType


def storage_of(column: ColumnType, encoding: str) -> InformixStorage:
    stored = partial(InformixStorage, column.family, column=column)
    match column.family:
        case Family.INTEGER:
            return stored(precision=INTEGER_BITS[column.kind], scale=0)
        case Family.FLOAT:
            return stored(precision=32 if column.kind is Kind.SMALLFLOAT else 64)
        case Family.DECIMAL if column.scale is not None:
            return stored(precision=column.precision, scale=column.scale)
        case Family.DATE:
            return stored(last=Unit.DAY)
        case Family.DATETIME | Family.INTERVAL:
            return stored(scale=column.scale, first=column.first, last=column.last)
        case Family.TEXT:
            return stored(
                length=column.length or None,
                encoding=None if encoding == "utf-8" else encoding,
                counts_in=encoding,
                padded=column.kind in (Kind.CHAR, Kind.NCHAR),
                is_large=column.kind in LARGE_OBJECTS,
            )
    return stored(is_large=column.kind in LARGE_OBJECTS)


def adapter_for(source: ColumnType, column: ColumnType, encoding: str) -> Converter | None:
    match column.kind:
        case Kind.TEXT:
            return lambda text: text.encode(encoding)
        case Kind.CLOB:
            return lambda text: SmartObject("FILETOCLOB", text.encode(encoding))
        case Kind.BLOB:
            return partial(SmartObject, "FILETOBLOB")
        case Kind.DATE:
            # Text would be read by DBDATE.
            return date.fromisoformat
        case Kind.DATETIME:
            return partial(_datetime, column)
        case Kind.INTERVAL:
            if (source.first <= Unit.MONTH) != (column.first <= Unit.MONTH):
                raise MisfitError("counts days, not months")
            return partial(_interval, source, column)
        case Kind.FLOAT | Kind.SMALLFLOAT:
            return finite_single if column.kind is Kind.SMALLFLOAT else finite
        case Kind.DECIMAL | Kind.MONEY:
            return str if column.scale is not None else partial(_floating_decimal, column)
    return partial(_integer, column) if column.family is Family.INTEGER else None


def _integer(column: ColumnType, number: int) -> int | str:
    if number == 0 and column.kind in SERIALS:
        raise MisfitError("would put a number of its own in place of 0")
    if number == -(2 ** (INTEGER_BITS[column.kind] - 1)):
        raise MisfitError("is too small for the value")
    # The driver would send this one in four bytes, where it means NULL.
    return str(number) if number == -(2**31) else number


def _floating_decimal(column: ColumnType, value: Any) -> str:
    text = str(value)
    number = Decimal(text)
    if not number.is_finite() or (number and number.adjusted() not in _DECIMAL_EXPONENTS):
        raise MisfitError("is too small for the value")
    if len(text.replace(".", "").strip("-0")) > column.precision:
        raise MisfitError("would round the value")
    return text


def _datetime(column: ColumnType, text: str) -> str:
    """`text` runs to SECOND at least. Informix wants the column's fields, no more and no fewer."""
    whole, _, fraction = text.partition(".")
    lacking, scale = missing_fields(column), column.scale or 0
    if not whole.endswith(lacking):
        raise MisfitError(f"would drop what follows the {column.last.name.lower()}")
    whole = whole.removesuffix(lacking) if column.units else ""
    return f"{whole}.{fraction.ljust(scale, '0')[:scale]}" if scale else whole


def _interval(source: ColumnType, column: ColumnType, text: str) -> str:
    try:
        return interval_text(interval_amount(text, source), column)
    except OverflowError:
        raise MisfitError("is too small for the value") from None
