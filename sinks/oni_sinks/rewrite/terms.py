"""Typed pieces of a default, a check or a view, and the operators that combine them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from oni_shared.sql.images import image_value
from oni_shared.sql.literals import Form, Literal
from oni_shared.temporal import interval_amount
from oni_shared.types import MOMENTS, NUMBERS, ColumnType, Family, Kind, Unit, parse_type
from oni_sinks.dialects.base import Dialect
from oni_sinks.rewrite import agreement
from oni_sinks.rewrite.constants import Constants
from oni_sinks.rewrite.forms import form

TEXT, WHOLE, DATE = map(parse_type, ("lvarchar(32739)", "bigint", "date"))
_PADDED_KINDS = (Kind.CHAR, Kind.NCHAR)
_LOCAL_DATE = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d{4})")


class InexactError(ValueError):
    """The target would not do just what Informix does. The text says why."""


class Term(NamedTuple):
    sql: str = ""
    type: ColumnType | None = None
    """None for a condition, for NULL, and for a string whose meaning is still open."""
    literal: Literal | None = None
    """It waits to be spelled until it meets another term."""
    is_padded: bool = False
    """Text in the target's type that ignores trailing blanks."""
    name: str = ""
    """Of a column."""
    is_condition: bool = False
    conjuncts: tuple["Term", ...] = ()
    aliases: frozenset[str] = frozenset()
    """The tables that a conjunct mentions."""

    @property
    def family(self) -> Family | None:
        return self.type.family if self.type else None


def condition(sql: str) -> Term:
    return Term(f"({sql})", is_condition=True)


def literal_term(literal: Literal) -> Term:
    is_number = literal.form is Form.NUMBER
    return Term("", agreement.number_type(literal.value) if is_number else literal.type, literal)


class Terms:
    def __init__(self, dialect: Dialect, encoding: str) -> None:
        """`encoding` is the source's, whose bytes Informix counts."""
        self.dialect, self.encoding = dialect, encoding
        self._constants = Constants(dialect, encoding)

    def form(self, name: str, *operands: object) -> str:
        return form(self.dialect, name, *operands)

    def stored(self, literal: Literal, type_: ColumnType, column_type: str | None = None) -> str:
        if type_.family is Family.DATE and literal.form is Form.STRING:
            literal = literal._replace(value=_iso_date(literal.value))
        if literal.value == "" and not self.dialect.holds_empty_text:
            raise InexactError(f"{self.dialect.name} takes empty text for NULL")
        return self._constants.spell(literal, type_, column_type)

    def value(self, term: Term, like: ColumnType | None = None) -> Term:
        """With its literal spelled, as a value that meets one of that type."""
        if term.is_condition:
            raise InexactError("a condition stands for a value")
        if (literal := term.literal) is None:
            return term
        if literal.form is Form.NULL:
            return Term("NULL", like)
        type_ = like or term.type or TEXT
        is_plain = type_.family is not Family.FLOAT and not self._is_text_there(type_)
        if literal.form is Form.NUMBER and type_.family in NUMBERS and is_plain:
            digits = format(Decimal(literal.value), "f")
            return Term(self.dialect.number_literal(digits), agreement.number_type(digits))
        if type_.family is Family.TEXT:
            type_ = TEXT
        elif term.type and term.family in MOMENTS and not self._is_text_there(type_):
            type_ = term.type
        return Term(self.stored(literal, type_), type_)

    def of_family(self, term: Term, *families: Family) -> Term:
        """As an operand to compute with."""
        term = self.value(term)
        if term.type is None or term.family not in families:
            raise InexactError(f"Informix would convert {term.type or 'NULL'} by its own rules")
        self._refuse_text_there(term.type)
        return term

    def text(self, term: Term) -> Term:
        """With the trailing blanks that a VARCHAR holds."""
        term = self.of_family(term, Family.TEXT)
        assert term.type is not None
        if not term.is_padded or term.type.kind in _PADDED_KINDS:
            return Term(term.sql, term.type)
        return Term(self.form("verbatim", term.sql), term.type)

    def comparable(self, term: Term, orders: bool = False) -> str:
        if orders and term.type:
            if term.type.kind in (Kind.NCHAR, Kind.NVARCHAR, Kind.BOOLEAN):
                raise InexactError(f"the order of {term.type} is Informix's own")
            if term.family is not Family.DATETIME:
                self._refuse_text_there(term.type)
        if term.family is not Family.TEXT:
            return term.sql
        return self.form("ordered" if orders else "padded", term.sql)

    def compared(self, terms: Sequence[Term], orders: bool = False) -> list[str]:
        """Each as it must be spelled to compare with the others."""
        trimmed = [_without_padding(term, self.dialect) for term in terms]
        values = self._met(trimmed)
        # A literal takes its manner of comparing from what it meets.
        has_other = any(term.literal is None for term in terms)
        return [
            value.sql if term.literal and has_other else self.comparable(value, orders)
            for term, value in zip(terms, values, strict=True)
        ]

    def alike(self, terms: Sequence[Term]) -> list[Term]:
        """In one type, as the results of a CASE or the columns of a UNION are."""
        values = self._met(terms)
        types = [value.type for value in values if value.type]
        if not types or types[0].family is not Family.TEXT:
            if len({type_.family for type_ in types} & {*MOMENTS}) > 1:
                raise InexactError("a DATE and a DATETIME stand for one value")
            is_number = types and types[0].family in NUMBERS and len(set(types)) > 1
            common = agreement.result_type(types, False) if is_number else next(iter(types), None)
            return [Term(value.sql, common) for value in values]
        is_char = any(type_.kind in _PADDED_KINDS for type_ in types)
        common = types[0] if len(set(types)) == 1 else ColumnType(Kind.CHAR) if is_char else TEXT
        return [
            Term(self.comparable(v) if v.sql != "NULL" else v.sql, common, None, True)
            for v in values
        ]

    def arithmetic(self, left: Term, symbol: str, right: Term) -> Term:
        if symbol == "||":
            return Term(self.form("concat", self._filled_out(left), self._filled_out(right)), TEXT)
        if symbol == "+" and right.family in MOMENTS:
            left, right = right, left
        if left.family in MOMENTS and symbol in "+-":
            return self._shifted(self.of_family(left, *MOMENTS), symbol, right)
        if symbol == "/" and (power := _power_of_ten(right)) is not None:
            symbol, right = "*", literal_term(Literal(Form.NUMBER, f"{Decimal(10) ** -power:f}", 0))
        one, other = (self.of_family(term, *NUMBERS) for term in (left, right))
        assert one.type is not None
        assert other.type is not None
        type_ = agreement.result_type([one.type, other.type], symbol == "*")
        if symbol == "/" and type_.family is not Family.FLOAT:
            raise InexactError("each engine rounds a quotient at a digit of its own")
        is_whole = one.family is other.family is Family.INTEGER
        return Term(
            f"({self.form('wide', one.sql) if is_whole else one.sql} {symbol} {other.sql})", type_
        )

    def clock(self, type_: ColumnType) -> Term:
        """CURRENT, with these fields."""
        if self.dialect.name == "informix":
            return Term(f"CURRENT {type_.qualifier.upper()}", type_)
        if self._is_text_there(type_):
            raise InexactError(f"{self.dialect.name} keeps {type_} as text")
        now = self.form("now", type_.scale)
        if type_.last is not Unit.FRACTION:
            now = self.form(f"cut to {type_.last.name.lower()}", now)
        is_time = type_.first is Unit.HOUR
        return Term(self.form("time of day", now, type_.scale) if is_time else now, type_)

    def _met(self, terms: Sequence[Term]) -> list[Term]:
        known = [t.type for t in sorted(terms, key=lambda t: t.literal is not None) if t.type]
        values = [self.value(term, next(iter(known), None)) for term in terms]
        types = [value.type for value in values if value.type]
        for type_ in types:
            if type_.family is Family.BINARY or not agreement.compare_alike(
                self.dialect, types[0], type_
            ):
                raise InexactError(
                    f"{self.dialect.name} compares {types[0]} with {type_} otherwise than Informix"
                )
        return values

    def _shifted(self, moment: Term, symbol: str, by: Term) -> Term:
        assert moment.type is not None
        if moment.family is by.family is Family.DATE and symbol == "-":
            return Term(self.form("days between", moment.sql, self.value(by).sql), WHOLE)
        if moment.family is Family.DATE and by.family is Family.INTEGER:
            return Term(self.form("add days", moment.sql, symbol, self.value(by).sql), DATE)
        is_fixed = by.type and by.family is Family.INTERVAL and by.type.first > Unit.MONTH
        if not (is_fixed and by.type and by.literal and moment.type.first is Unit.YEAR):
            raise InexactError(f"arithmetic on {moment.type} and {by.type} is Informix's own")
        seconds = Decimal(interval_amount(image_value(by.literal, by.type), by.type)).scaleb(-6)
        type_ = parse_type("datetime year to day") if moment.family is Family.DATE else moment.type
        if by.type.last > type_.last:
            raise InexactError(f"{by.type} is finer than {moment.type}")
        return Term(self.form("add seconds", moment.sql, symbol, f"{seconds.normalize():f}"), type_)

    def _filled_out(self, term: Term) -> str:
        """The target's CHAR has lost its padding."""
        term = self.text(term)
        assert term.type is not None
        if term.type.kind not in _PADDED_KINDS:
            return term.sql
        if not term.type.length:
            raise InexactError("the padding of a computed CHAR is unknown. TRIM it")
        self.require_single_bytes("a CHAR is padded")
        return self.form("rpad", term.sql, term.type.length)

    def require_single_bytes(self, what: str) -> None:
        if (
            len(bytes(range(256)).decode(self.encoding, "replace")) < 256
            or self.encoding == "utf-8"
        ):
            raise InexactError(f"{what} by bytes, of which {self.encoding} has several to a letter")

    def _is_text_there(self, type_: ColumnType) -> bool:
        return agreement.is_kept_as_text(self.dialect, type_)

    def _refuse_text_there(self, type_: ColumnType) -> None:
        if self._is_text_there(type_):
            raise InexactError(f"{self.dialect.name} keeps {type_} as text")


def _without_padding(term: Term, dialect: Dialect) -> Term:
    if term.literal is None or term.literal.form is not Form.STRING:
        return term
    text = term.literal.value
    trimmed = text.rstrip(" ") or text[: not dialect.holds_empty_text]
    return term._replace(literal=term.literal._replace(value=trimmed))


def _power_of_ten(term: Term) -> int | None:
    is_number = term.literal is not None and term.literal.form is Form.NUMBER
    found = (
        re.fullmatch(r"1(0{0,9})(\.0*)?", term.literal.value)
        if is_number and term.literal
        else None
    )
    return len(found[1]) if found else None


def _iso_date(text: str) -> str:
    """It was read by the DBDATE of whoever wrote it, so it must be one day under any."""
    if (found := _LOCAL_DATE.fullmatch(text.strip())) is None:
        return text
    days = set()
    for month, day in ((found[1], found[3]), (found[3], found[1])):
        with suppress(ValueError):
            days.add(date(int(found[4]), int(month), int(day)).isoformat())
    if len(days) != 1:
        raise InexactError(f"the day that {text!r} means depends on DBDATE")
    return days.pop()
