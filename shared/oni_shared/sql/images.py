"""Makes a row image's value from a literal and its column's type. Nothing is rounded or cut."""

import math
import struct
from base64 import b64encode
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from oni_shared.core.text_values import Number, Temporal
from oni_shared.sql.literals import Form, Literal
from oni_shared.sql.tokens import SqlError
from oni_shared.types import NUMBERS, ColumnType, Family, Kind, parse_type

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_SINGLE = struct.Struct(">f")
_FORMS = {
    **dict.fromkeys(NUMBERS, (Form.NUMBER, Form.STRING)),
    **dict.fromkeys((Family.DATE, Family.DATETIME, Family.INTERVAL), (Form.TEMPORAL, Form.STRING)),
    Family.BOOLEAN: (Form.STRING,),
    Family.TEXT: (Form.STRING, Form.BYTES),
    Family.BINARY: (Form.BYTES,),
}
_DAYS = parse_type("datetime year to day")


def image_value(literal: Literal, type_: ColumnType, encoding: str = "utf-8") -> Any:
    """`encoding` is that of text written in hex, as the Log Ripper writes a CLOB.

    The error never shows the value.
    """
    if literal.form is Form.NULL:
        return None
    try:
        if literal.form not in _FORMS[type_.family]:
            raise ValueError(f"it is {literal.form.value}")
        return _value(literal, type_, encoding)
    except UnicodeDecodeError:
        reason = f"its bytes are not {encoding}"
    except OverflowError:
        reason = "it is too large"
    except ValueError as error:
        reason = str(error)
    raise SqlError(literal.line, f"the value does not fit {type_}: {reason}")


def text_reader(type_: ColumnType, written: ColumnType | None = None) -> Callable[[str], Any]:
    """Of bare text in the default locale's form. It raises ValueError or OverflowError."""
    match type_.family:
        case Family.TEXT:
            return (lambda text: text.rstrip(" ")) if type_.kind in (Kind.CHAR, Kind.NCHAR) else str
        case Family.BOOLEAN:
            return _boolean
        case Family.FLOAT:
            return partial(_float, Number(type_), type_.kind is Kind.SMALLFLOAT)
        case Family.INTEGER | Family.DECIMAL:
            return Number(type_).read
    written = written or type_
    if (written.family is Family.INTERVAL) != (type_.family is Family.INTERVAL):
        raise ValueError(f"its type is {written}")
    return Temporal(*(_DAYS if t.kind is Kind.DATE else t for t in (written, type_))).read


_known_reader = lru_cache(maxsize=1024)(text_reader)


def _value(literal: Literal, type_: ColumnType, encoding: str) -> Any:
    if type_.family is Family.BINARY:
        return b64encode(literal.value).decode()
    text = literal.value.decode(encoding) if literal.form is Form.BYTES else literal.value
    return _known_reader(type_, literal.type)(text)


def _boolean(text: str) -> bool:
    if text.lower() not in ("t", "f"):
        raise ValueError("it is neither 't' nor 'f'")
    return text.lower() == "t"


def _float(syntax: Number, is_single: bool, text: str) -> float | str:
    if text in _NOT_FINITE:
        return text
    syntax.read(text)
    if math.isinf(number := float(text)):
        raise OverflowError
    return _SINGLE.unpack(_SINGLE.pack(number))[0] if is_single else number
