"""Rewrites one literal of a script, by its column's type if that is known."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import cache

from oni_shared.sql.images import image_value
from oni_shared.sql.literals import Form, Literal
from oni_shared.sql.tokens import SqlError
from oni_shared.types import ColumnType, Family, Unit, parse_type
from oni_sinks.dialects.base import Dialect
from oni_sinks.dialects.storage import MisfitError
from oni_sinks.rewrite.spelling import Speller, bytes_literal, within_limits

NEEDS_SCHEMA = "Give the table's DDL with --schema"

# What a string of the right shape might be meant as.
_DISGUISED = (
    "boolean",
    "date",
    "datetime year to hour",
    "datetime year to minute",
    "datetime year to second",
    "datetime year to fraction(5)",
    "datetime hour to second",
    "datetime hour to fraction(5)",
)
# A date that follows DBDATE, and an interval whose sign covers several fields.
_MISREAD = re.compile(r"\d\d?([/.-])\d\d?\1(\d\d|\d{4})|-\d+( \d+(:[\d:.]+)?|-\d\d?)")
_LONGEST_DISGUISE = 32
_WIDEST_FIELD = 9


class Constants:
    def __init__(self, dialect: Dialect, encoding: str) -> None:
        self._dialect = dialect
        self._encoding = encoding
        self._speller = cache(self._new_speller)

    def spell(self, literal: Literal, type_: ColumnType | None, column_type: str | None) -> str:
        """`column_type` is the target's, if not the usual one for the type."""
        try:
            if literal.form is Form.NULL:
                return "NULL"
            if type_ is not None:
                return self._typed(literal, type_, column_type)
            return self._untyped(literal)
        except MisfitError as misfit:
            raise SqlError(literal.line, f"{self._dialect.name} {misfit}") from None

    def _new_speller(self, type_: ColumnType, column_type: str | None) -> Speller:
        storage = self._dialect.storage(column_type or self._dialect.column_type(type_))
        return Speller(self._dialect, type_, storage)

    def _typed(self, literal: Literal, type_: ColumnType, column_type: str | None = None) -> str:
        value = image_value(literal, type_, self._encoding)
        if type_.family is Family.TEXT and 0 < type_.length < len(value):
            raise SqlError(literal.line, f"the value does not fit {type_}: it would be cut")
        spelled = self._speller(type_, column_type)(value)
        if type_.family is Family.INTERVAL:
            return self._dialect.interval_literal(value, type_)
        return spelled

    def _untyped(self, literal: Literal) -> str:
        dialect, value = self._dialect, literal.value
        if literal.type is not None:
            return self._typed(literal, _holding(literal, literal.type))
        if literal.form is Form.NUMBER:
            return value if "e" in value.lower() else dialect.number_literal(value)
        if literal.form is Form.BYTES:
            if self._is_text(value):
                reason = f"a hex literal may be bytes or the text of a CLOB. {NEEDS_SCHEMA}"
                raise SqlError(literal.line, reason)
            return within_limits(dialect, bytes_literal(dialect, value))
        if value.endswith(" "):
            reason = f"a string ends in blanks, which may be data or padding. {NEEDS_SCHEMA}"
            raise SqlError(literal.line, reason)
        spelled = within_limits(dialect, dialect.string_literal(value))
        if len(value) <= _LONGEST_DISGUISE and (other := self._other_reading(literal, spelled)):
            raise SqlError(literal.line, f"{value!r} may be text or {other}. {NEEDS_SCHEMA}")
        return spelled

    def _is_text(self, data: bytes) -> bool:
        try:
            return bool(data) and "".join(data.decode(self._encoding).split()).isprintable()
        except UnicodeDecodeError:
            return False

    def _other_reading(self, literal: Literal, spelled: str) -> str | None:
        """A type that this string could have, and in which the dialect would spell it otherwise."""
        if _MISREAD.fullmatch(literal.value):
            return "a date or an interval"
        if not self._dialect.infers_strings:
            for type_ in map(parse_type, _DISGUISED):
                with suppress(SqlError):
                    return None if self._typed(literal, type_) == spelled else f"a {type_}"
        return None


def _holding(literal: Literal, type_: ColumnType) -> ColumnType:
    """The Log Ripper leaves out an interval's precision, however large its first field."""
    if type_.family is Family.INTERVAL and type_.first is not Unit.FRACTION:
        digits = re.match(r"[-+ 0]*([0-9]*)", literal.value)
        if digits and len(digits[1]) > type_.precision:
            return replace(type_, precision=_WIDEST_FIELD)
    return type_
