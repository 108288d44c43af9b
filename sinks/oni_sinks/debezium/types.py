"""Each Informix type as a field of Kafka Connect, and its values in that field's form."""

from binascii import b2a_base64
from collections.abc import Callable
from datetime import date, datetime
from functools import lru_cache, partial
from typing import Any, NamedTuple

from oni_shared.temporal import missing_fields
from oni_shared.types import INTEGER_BITS, ColumnType, Family, Kind, Unit

Schema = dict[str, Any]
"""As Connect's JsonConverter writes one."""

DECIMAL = "org.apache.kafka.connect.data.Decimal"
_EPOCH, _EPOCH_DAY = datetime(1970, 1, 1), date(1970, 1, 1).toordinal()
_VARIABLE_DECIMAL = {
    "type": "struct",
    "fields": [
        {"type": "int32", "optional": False, "field": "scale"},
        {"type": "bytes", "optional": False, "field": "value"},
    ],
    "name": "io.debezium.data.VariableScaleDecimal",
    "version": 1,
}


class FieldType(NamedTuple):
    schema: Schema
    convert: Callable[[Any], Any] | None = None
    """From an image's value, which is not NULL, to JSON's."""


def field_type(type_: ColumnType, as_text: bool) -> FieldType:
    """`as_text` is for decimals, dates and times."""
    match type_.family:
        case Family.INTEGER:
            bits = INTEGER_BITS[type_.kind]
            return FieldType({"type": f"int{bits}"}, int if bits == 64 else None)
        case Family.FLOAT:
            return FieldType({"type": "float" if type_.kind is Kind.SMALLFLOAT else "double"})
        case Family.BOOLEAN:
            return FieldType({"type": "boolean"})
        case Family.BINARY:
            return FieldType({"type": "bytes"})
        case Family.DECIMAL if not as_text:
            return _decimal(type_)
        case Family.DATE if not as_text:
            return FieldType(_named("int32", "io.debezium.time.Date"), _days)
        case Family.DATETIME if type_.first in (Unit.YEAR, Unit.HOUR):
            return _moment(type_, as_text)
    return FieldType({"type": "string"})


def _named(type_: str, name: str) -> Schema:
    return {"type": type_, "name": name, "version": 1}


def _decimal(type_: ColumnType) -> FieldType:
    if type_.scale is None:
        return FieldType(_VARIABLE_DECIMAL, _variable)
    parameters = {"scale": str(type_.scale), "connect.decimal.precision": str(type_.precision)}
    return FieldType(
        _named("bytes", DECIMAL) | {"parameters": parameters}, partial(_unscaled, type_.scale)
    )


def _unscaled(scale: int, digits: str) -> str:
    """An image shows all the digits of its scale."""
    if scale and digits.find(".") != len(digits) - scale - 1:
        raise ValueError("its digits do not fit its scale")
    number = int(digits.replace(".", "") if scale else digits)
    size = (number + (number < 0)).bit_length() // 8 + 1
    return b2a_base64(number.to_bytes(size, "big", signed=True), newline=False).decode()


def _variable(digits: str) -> dict[str, Any]:
    scale = len(digits.partition(".")[2])
    return {"scale": scale, "value": _unscaled(scale, digits)}


@lru_cache(maxsize=2**14)
def _days(text: str) -> int:
    return date.fromisoformat(text).toordinal() - _EPOCH_DAY


def _moment(type_: ColumnType, as_text: bool) -> FieldType:
    is_time, lacking = type_.first is Unit.HOUR, missing_fields(type_)
    if as_text:
        return FieldType({"type": "string"}, (lambda text: text + lacking) if lacking else None)
    is_fine = (type_.scale or 0) > 3
    name = f"io.debezium.time.{'Micro' * is_fine}{'Time' if is_time else 'Timestamp'}"
    day, unit = "1970-01-01 " * is_time, 1 if is_fine else 1000
    return FieldType(
        _named("int32" if is_time and not is_fine else "int64", name),
        partial(_since_epoch, day, lacking, unit),
    )


def _since_epoch(day: str, lacking: str, unit: int, text: str) -> int:
    span = datetime.fromisoformat(day + text + lacking) - _EPOCH
    return ((span.days * 86_400 + span.seconds) * 1_000_000 + span.microseconds) // unit
