"""What each `op` does to a column and to its values. A bad setting raises ValueError."""

import hashlib
import hmac
import logging
import re
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from oni_producer.stages.transforms.casts import Convert, as_text, converter, text_type, text_width
from oni_shared.config.source import TransformConfig
from oni_shared.schema import Column
from oni_shared.sql.images import image_value
from oni_shared.sql.literals import Form, Literal, read_literal
from oni_shared.sql.tokens import Cursor, SqlError, tokenize
from oni_shared.types import LARGE_OBJECTS, Family, parse_type

log = logging.getLogger(__name__)

_HASH_WIDTH = 64
_GROUP = re.compile(r"\$\{([0-9]{1,3})\}")
# Python would read these as sets of letters.
_POSIX_CLASSES = {
    "digit": "0-9",
    "xdigit": "0-9A-Fa-f",
    "lower": "a-z",
    "upper": "A-Z",
    "alpha": "A-Za-z",
    "alnum": "0-9A-Za-z",
    "blank": r" \t",
    "space": r"\s",
    "punct": r"!-/:-@\[-`{-~",
    "graph": "!-~",
    "print": " -~",
    "cntrl": r"\x00-\x1f\x7f",
}


class Operation(NamedTuple):
    result: Column
    convert: Convert
    """Takes NULL too."""
    keeps_apart: bool
    """Values that differ give results that differ."""


def operation(rule: TransformConfig, column: Column, where: str) -> Operation:
    if rule.op == "mask":
        return _mask(rule, column, where)
    return {"redact": _redact, "hash": _hash, "cast": _cast}[rule.op](rule, column)


def sharing(before: Column, after: Column) -> tuple[Column, Convert, Convert]:
    """One column for the values that `when` passes over and those that it picks.

    Returns it, and what puts each kind of value into it.
    """
    nullable = before.nullable or after.nullable
    if Family.TEXT in (before.type.family, after.type.family) and before.type != after.type:
        type_ = text_type(text_width(before.type), text_width(after.type))
        return Column(before.name, type_, nullable), _past_null(as_text), _past_null(as_text)
    # Between other types only a cast gets here, and it is exact in both directions.
    type_ = before.type.plain
    back = _same if after.type == type_ else _past_null(converter(after.type, type_))
    return Column(before.name, type_, nullable), _same, back


def _redact(rule: TransformConfig, column: Column) -> Operation:
    literal, type_ = _literal("value", rule.value or "NULL"), column.type.plain
    if type_.family is Family.TEXT and literal.form is Form.NUMBER:
        literal = literal._replace(form=Form.STRING)
    try:
        value = image_value(literal, type_)
    except SqlError as error:
        if literal.form is not Form.STRING or type_.family is Family.BINARY:
            raise ValueError(f"{error.reason}. Correct `value`") from None
        value, type_ = literal.value, text_type(_width(literal.value))
    if type_.family is Family.TEXT and 0 < type_.length < _width(value):
        type_ = text_type(_width(value))
    return Operation(
        Column(column.name, type_, column.nullable or value is None), lambda _: value, False
    )


def _hash(rule: TransformConfig, column: Column) -> Operation:
    key = rule.key and rule.key.get_secret_value().encode()

    def digest(data: bytes) -> bytes:
        return hmac.digest(key, data, "sha256") if key else hashlib.sha256(data).digest()

    def convert(value: Any) -> str:
        if column.type.family is Family.BINARY:
            return b64encode(digest(b64decode(value))).decode()
        return digest(as_text(value).encode()).hex()

    type_ = column.type if column.type.kind in LARGE_OBJECTS else text_type(_HASH_WIDTH)
    return Operation(replace(column, type=type_), _past_null(convert), True)


def _mask(rule: TransformConfig, column: Column, where: str) -> Operation:
    if column.type.family is Family.BINARY:
        raise ValueError(f"{column.type} is not text. Use redact or hash")
    expression = _expression(rule.match or "")
    pattern = _literal("pattern", rule.pattern or "")
    fallback = _literal("value", rule.value or "NULL")
    if pattern.form is not Form.STRING or fallback.form not in (Form.STRING, Form.NULL):
        raise ValueError("a mask makes text. Put its `pattern` and `value` in single quotes")
    pieces = _GROUP.split(pattern.value)
    texts, groups = pieces[::2], [int(number) for number in pieces[1::2]]
    if max(groups, default=0) > expression.groups:
        raise ValueError(f"`match` has no group {max(groups)}. Put that part in parentheses")
    misses = count(1)

    def convert(value: Any) -> Any:
        # The result is the pattern alone, so nothing around the match comes through.
        if found := expression.search(as_text(value)):
            parts = [*(found[number] or "" for number in groups), ""]
            return "".join(text + part for text, part in zip(texts, parts, strict=True))
        if str(missed := next(misses)).rstrip("0") == "1":
            log.warning(
                "%s: %d value(s) so far did not match the mask, and became %s.",
                where,
                missed,
                rule.value or "NULL",
            )
        return fallback.value

    width = text_width(column.type)
    longest = width and _width("".join(texts)) + width * len(groups)
    type_ = text_type(longest, _width(fallback.value))
    nullable = column.nullable or fallback.value is None
    return Operation(Column(column.name, type_, nullable), _past_null(convert), False)


def _cast(rule: TransformConfig, column: Column) -> Operation:
    type_ = parse_type(rule.to or "").plain
    # '1' and '01' are one number.
    keeps_apart = column.type.family is not Family.TEXT or type_.family is Family.TEXT
    convert = _past_null(converter(column.type, type_))
    return Operation(replace(column, type=type_), convert, keeps_apart)


def _literal(setting: str, text: str) -> Literal:
    with suppress(SqlError):
        cursor = Cursor(tokenize(text))
        if (literal := read_literal(cursor)) and cursor.done:
            return literal
    raise ValueError(
        f"`{setting}` is not a SQL literal. Text needs SQL's quotes inside YAML's, "
        f"""as in {setting}: "'hidden'\""""
    )


def _expression(text: str) -> re.Pattern[str]:
    try:
        return re.compile(re.sub(r"\[:(\w+):\]", lambda m: _POSIX_CLASSES.get(m[1], m[0]), text))
    except (re.error, OverflowError) as error:
        raise ValueError(f"`match` is not a regular expression: {error}") from None


def _width(text: str | None) -> int:
    return len((text or "").encode())


def _same(value: Any) -> Any:
    return value


def _past_null(convert: Convert) -> Convert:
    return lambda value: None if value is None else convert(value)
