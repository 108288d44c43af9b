"""Converts a row image's values to another type, exactly or not at all.

A conversion raises ValueError, whose message never shows the value. NULL is the caller's.
"""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from oni_shared.sql.images import image_value
from oni_shared.sql.literals import Form, Literal
from oni_shared.sql.tokens import SqlError
from oni_shared.types import INTEGER_BITS, MOMENTS, NUMBERS, ColumnType, Family, Kind, parse_type

Convert = Callable[[Any], Any]

_CONVERTIBLE = (NUMBERS, MOMENTS, (Family.BOOLEAN, Family.INTEGER))
_TEXT_WIDTHS = {
    Family.FLOAT: 24,
    Family.BOOLEAN: 1,
    Family.DATE: 10,
    Family.DATETIME: 25,
    Family.INTERVAL: 25,
}
# A sign, "0.", 130 zeros and 32 digits.
_FLOATING_DECIMAL_WIDTH = 165


def as_text(value: Any) -> str:
    if isinstance(value, bool):
        return "t" if value else "f"
    return str(value)


def text_width(type_: ColumnType) -> int | None:
    """The longest that `as_text` makes a value. None if there is no limit."""
    match type_.family:
        case Family.TEXT | Family.BINARY:
            return type_.length or None
        case Family.INTEGER:
            return len(str(-(2 ** (INTEGER_BITS[type_.kind] - 1))))
        case Family.DECIMAL:
            return _FLOATING_DECIMAL_WIDTH if type_.scale is None else type_.precision + 3
    return _TEXT_WIDTHS[type_.family]


def text_type(*widths: int | None) -> ColumnType:
    """The least type that holds text of each of these widths."""
    width = max(each or 1 for each in widths)
    if None in widths or width > 32739:
        return parse_type("text")
    return parse_type(f"{'varchar' if width <= 255 else 'lvarchar'}({width})")


def converter(source: ColumnType, target: ColumnType) -> Convert:
    families = {source.family, target.family}
    if families == {Family.BINARY}:
        return lambda value: value
    if len(families) > 1 and (
        Family.BINARY in families
        or not (Family.TEXT in families or any(map(families.issubset, _CONVERTIBLE)))
    ):
        raise ValueError(f"{source} cannot be cast to {target}. Choose another type")

    def convert(value: Any) -> Any:
        literal = _literal(value, source, target)
        try:
            result = image_value(literal, target)
        except SqlError as error:
            raise ValueError(error.reason) from None
        if loss := _loss(literal.value, result, target):
            raise ValueError(f"the value does not fit {target}: it would be {loss}")
        return result

    return convert


def _literal(value: Any, source: ColumnType, target: ColumnType) -> Literal:
    if target.family is Family.TEXT:
        return Literal(Form.STRING, as_text(value), 1)
    if source.family in (*MOMENTS, Family.INTERVAL):
        return Literal(Form.TEMPORAL, value, 1, source)
    if isinstance(value, float):
        value = _number(value)
    elif (source.family, target.family) == (Family.BOOLEAN, Family.INTEGER):
        value = int(value)
    elif (source.family, target.family) == (Family.INTEGER, Family.BOOLEAN):
        value = {0: False, 1: True}.get(int(value), value)
    return Literal(Form.STRING, as_text(value), 1)


def _number(value: float) -> Decimal:
    """A fraction counts as its shortest spelling, so 0.1 is 0.1."""
    return Decimal(value) if value.is_integer() else Decimal(repr(value))


def _loss(text: str, result: Any, target: ColumnType) -> str | None:
    """What `image_value` lets pass, because a literal may do it and a cast may not."""
    if target.family is Family.TEXT and 0 < target.length < len(result):
        return "cut"
    if isinstance(result, float) and _number(result) != Decimal(text):
        return "rounded"
    is_floating = target.kind is Kind.DECIMAL and target.scale is None
    if is_floating and len(result.replace(".", "").strip("-0")) > target.precision:
        return "rounded"
    return None
