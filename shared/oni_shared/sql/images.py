"""Makes a row image's value from a literal and its column's type. Nothing is rounded or cut."""

import math
import struct
from base64 import b64encode
from functools import lru_cache, partial
from typing import Any

from oni_shared.core.text_values import Converted, Number, Temporal, TextReader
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


@lru_cache(maxsize=1024)
def text_reader(type_: ColumnType, written: ColumnType | None = None) -> TextReader:
    """Of a type that is not text or bytes, in the default locale's form."""
    match type_.family:
        case Family.BOOLEAN:
            return Converted(_boolean)
        case Family.FLOAT:
            return Converted(partial(_float, Number(type_), type_.kind is Kind.SMALLFLOAT))
        case Family.INTEGER | Family.DECIMAL:
            return Number(type_)
    written = written or type_
    if (written.family is Family.INTERVAL) != (type_.family is Family.INTERVAL):
        raise ValueError(f"its type is {written}")
    return Temporal(*(_DAYS if t.kind is Kind.DATE else t for t in (written, type_)))


def _value(literal: Literal, type_: ColumnType, encoding: str) -> Any:
    if type_.family is Family.BINARY:
        return b64encode(literal.value).decode()
    text = literal.value.decode(encoding) if literal.form is Form.BYTES else literal.value
    if type_.family is Family.TEXT:
        return text.rstrip(" ") if type_.kind in (Kind.CHAR, Kind.NCHAR) else text
    return text_reader(type_, literal.type).read(text)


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
