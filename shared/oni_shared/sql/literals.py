"""Reads Informix literals, without knowing their columns."""

import re
from collections.abc import Iterable
from datetime import date
from enum import Enum
from typing import Any, NamedTuple

from oni_shared.sql.tokens import Cursor, SqlError, Token, TokenKind, spell
from oni_shared.types import ColumnType, Unit, parse_type

_TRUNCATED = re.compile(r"/\*\s*truncated\s*\*/", re.IGNORECASE)
_STRINGS = (TokenKind.STRING, TokenKind.QUOTED)
_LAST_ASCII = 127


class Form(Enum):
    """How a literal is written. The value is for messages."""

    NULL = "NULL"
    NUMBER = "a number"
    STRING = "a string"
    BYTES = "a hex literal"
    TEMPORAL = "a date, a time or an interval"


class Literal(NamedTuple):
    form: Form
    value: Any
    """Bytes, None, or text: a number and a temporal stay as written."""
    line: int
    type: ColumnType | None = None
    """The type that a temporal declares."""


def refuse_truncated(tokens: Iterable[Token]) -> None:
    """The Log Ripper cuts a large object short, and says so only in a comment."""
    for token in tokens:
        if token.kind is TokenKind.COMMENT and _TRUNCATED.fullmatch(token.text):
            raise SqlError(
                token.line,
                "a value is marked /* truncated */, so part of it is missing. "
                "Copy this row from the source",
            )


def read_literal(cursor: Cursor) -> Literal | None:
    """Takes the literal that comes next, if one does. Double quotes make a string here."""
    token = cursor.peek()
    line, word = token.line, token.text.lower() if token.kind is TokenKind.WORD else ""
    if token.kind is TokenKind.NUMBER:
        return Literal(Form.NUMBER, cursor.take().text, line)
    if token.text in ("-", "+") and cursor.peek(1).kind is TokenKind.NUMBER:
        return Literal(Form.NUMBER, cursor.take().text.strip("+") + cursor.take().text, line)
    if token.kind is TokenKind.HEX:
        try:
            return Literal(Form.BYTES, bytes.fromhex(cursor.take().text[2:-1]), line)
        except ValueError:
            raise SqlError(line, "a hex literal must hold pairs of hex digits") from None
    if word == "null":
        cursor.take()
        return Literal(Form.NULL, None, line)
    if word in ("datetime", "interval") and cursor.peek(1).text == "(":
        return _temporal(cursor)
    if word == "mdy":
        return _mdy(cursor)
    return _spliced(cursor) if _starts_piece(cursor, 0) else None


def read_qualifier(cursor: Cursor, kind: str) -> ColumnType:
    """Reads `DAY(3) TO SECOND` and the like. The kind is `datetime` or `interval`."""
    line, qualifier = cursor.peek().line, qualifier_text(cursor)
    try:
        return parse_type(f"{kind} {qualifier}")
    except ValueError:
        raise SqlError(line, f"no {kind.upper()} runs from {qualifier}") from None


def qualifier_text(cursor: Cursor) -> str:
    def unit() -> str:
        if cursor.peek().text.upper() not in Unit.__members__:
            raise cursor.expected("a field from YEAR to FRACTION")
        return cursor.name() + (f"({spell(cursor.group())})" if cursor.at("(") else "")

    first = unit()
    cursor.expect("to")
    return f"{first} to {unit()}"


def _temporal(cursor: Cursor) -> Literal:
    keyword = cursor.take()
    text = spell(cursor.group())
    return Literal(Form.TEMPORAL, text, keyword.line, read_qualifier(cursor, keyword.name))


def _mdy(cursor: Cursor) -> Literal | None:
    """MDY is a literal only if its arguments are."""
    line = cursor.peek().line
    call = "".join(cursor.peek(ahead).text for ahead in range(1, 8))
    if (match := re.fullmatch(r"\(([0-9]{1,9}),([0-9]{1,9}),([0-9]{1,9})\)", call)) is None:
        return None
    cursor.position += 8
    month, day, year = map(int, match.groups())
    try:
        return Literal(Form.TEMPORAL, date(year, month, day).isoformat(), line, parse_type("date"))
    except ValueError:
        raise SqlError(line, "MDY() names a day that does not exist") from None


def _starts_piece(cursor: Cursor, ahead: int) -> bool:
    token = cursor.peek(ahead)
    return token.kind in _STRINGS or (
        token.text.lower() == "chr" and cursor.peek(ahead + 1).text == "("
    )


def _spliced(cursor: Cursor) -> Literal:
    line, pieces = cursor.peek().line, [_piece(cursor)]
    while cursor.peek().text == "||" and _starts_piece(cursor, 1):
        cursor.take()
        pieces.append(_piece(cursor))
    return Literal(Form.STRING, "".join(pieces), line)


def _piece(cursor: Cursor) -> str:
    token = cursor.take()
    if token.kind in _STRINGS:
        return token.unquoted
    code = " ".join(argument.text for argument in cursor.group())
    if not re.fullmatch("[0-9]{1,3}", code) or int(code) > _LAST_ASCII:
        raise SqlError(
            token.line,
            "CHR() needs a number from 0 to 127: others depend on the locale. "
            "Write the character itself",
        )
    return chr(int(code))
