"""Parses `when` into a function of a row image. As in SQL, None is the unknown truth."""

import operator
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from fnmatch import translate
from typing import Any

from oni_producer.model.selection import find_column
from oni_producer.stages.transforms.casts import Convert
from oni_shared.core.image import Row
from oni_shared.schema import Table
from oni_shared.sql.images import image_value
from oni_shared.sql.literals import Form, Literal, read_literal
from oni_shared.sql.tokens import Cursor, SqlError, TokenKind, tokenize
from oni_shared.temporal import interval_amount
from oni_shared.types import LARGE_OBJECTS, ColumnType, Family, parse_type

Predicate = Callable[[Row], bool | None]
_Operand = Callable[[Row], Any]

_COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_EXACT = (Family.INTEGER, Family.DECIMAL)
_ANY_NUMBER = parse_type("decimal(32)")
_MAX_DEPTH = 50


def parse_predicate(text: str, table: Table) -> tuple[Predicate, set[str]]:
    """Also gives the columns that it tests. Raises SqlError."""
    cursor = Cursor(tokenize(text))
    parser = _Parser(cursor, table)
    predicate = parser.disjunction(0)
    if not cursor.done:
        raise cursor.expected("AND or OR")
    return predicate, parser.tested


class _Parser:
    def __init__(self, cursor: Cursor, table: Table) -> None:
        self._cursor = cursor
        self._table = table
        self.tested: set[str] = set()

    def disjunction(self, depth: int) -> Predicate:
        return _joined(self._cursor.listed(lambda: self._conjunction(depth), "or"), decisive=True)

    def _conjunction(self, depth: int) -> Predicate:
        return _joined(self._cursor.listed(lambda: self._term(depth), "and"), decisive=False)

    def _term(self, depth: int) -> Predicate:
        cursor = self._cursor
        if depth > _MAX_DEPTH:
            raise cursor.error(f"it is nested more than {_MAX_DEPTH} deep")
        if cursor.accept("not"):
            return _negated(self._term(depth + 1))
        if cursor.accept("("):
            inner = self.disjunction(depth + 1)
            cursor.expect(")")
            return inner
        name = self._column()
        if cursor.accept("is"):
            wants_null = not cursor.accept("not")
            cursor.expect("null")
            return lambda row: (row[name] is None) is wants_null
        if cursor.accept("not"):
            return _negated(self._membership(name))
        if compare := _COMPARISONS.get(cursor.peek().text):
            cursor.take()
            return self._comparison(name, compare)
        if self._table.types[name].family is Family.BOOLEAN and not cursor.at("in"):
            return operator.itemgetter(name)
        return self._membership(name)

    def _membership(self, name: str) -> Predicate:
        cursor = self._cursor
        if cursor.accept("in", "("):
            terms = cursor.listed(lambda: self._comparison(name, operator.eq))
            cursor.expect(")")
            return _joined(terms, decisive=True)
        if cursor.accept("between"):
            above = self._comparison(name, operator.ge)
            cursor.expect("and")
            return _joined([above, self._comparison(name, operator.le)], decisive=False)
        if cursor.accept("like"):
            if self._table.types[name].family is not Family.TEXT:
                raise cursor.error(f"LIKE needs text, and {name} is {self._table.types[name]}")
            like = _like(cursor.take(TokenKind.STRING, what="a pattern in quotes").unquoted)
            return lambda row: None if row[name] is None else bool(like.match(row[name]))
        raise cursor.expected("a comparison, IS, IN, BETWEEN or LIKE")

    def _comparison(self, name: str, compare: Callable[[Any, Any], bool]) -> Predicate:
        left, right = self._values(name), self._operand(self._table.types[name])

        def holds(row: Row) -> bool | None:
            one, other = left(row), right(row)
            return None if one is None or other is None else compare(one, other)

        return holds

    def _operand(self, type_: ColumnType) -> _Operand:
        cursor = self._cursor
        if cursor.at("true") or cursor.at("false"):
            literal: Literal | None = Literal(Form.STRING, cursor.take().text[0], 1)
        else:
            literal = read_literal(cursor)
        if literal is not None:
            value = image_value(literal, _ANY_NUMBER if type_.family in _EXACT else type_)
            constant = None if value is None else _ordering(type_)(value)
            return lambda row: constant
        name = self._column()
        if _sort(other := self._table.types[name]) != _sort(type_):
            raise cursor.error(f"{name} is {other}, which cannot be compared with {type_}")
        return self._values(name)

    def _values(self, name: str) -> _Operand:
        ordering = _ordering(self._table.types[name])
        return lambda row: None if row[name] is None else ordering(row[name])

    def _column(self) -> str:
        written = self._cursor.take(TokenKind.WORD, TokenKind.QUOTED, what="a column").name
        name = find_column(self._table.types, written)
        if name is None:
            raise SqlError(1, f"{written!r} is not a captured column. Put text in single quotes")
        if self._table.types[name].kind in LARGE_OBJECTS:
            raise SqlError(1, f"{name} is a large object, which an old row does not hold")
        self.tested.add(name)
        return name


def _sort(type_: ColumnType) -> object:
    """Columns of one sort can be compared."""
    if type_.family in (Family.DATETIME, Family.INTERVAL):
        return type_
    return _EXACT if type_.family in _EXACT else type_.family


def _ordering(type_: ColumnType) -> Convert:
    """Makes values that Python compares as SQL does. Dates and times sort as text."""
    match type_.family:
        case Family.INTEGER | Family.DECIMAL:
            return Decimal
        case Family.FLOAT:
            return float
        case Family.INTERVAL:
            return lambda value: interval_amount(value, type_)
        case Family.TEXT:
            return lambda value: value.rstrip(" ")
    return lambda value: value


def _like(pattern: str) -> re.Pattern[str]:
    """By way of a glob, whose translation does not backtrack."""

    def glob(match: re.Match[str]) -> str:
        last = match[0][-1]
        return {"%": "*", "_": "?"}.get(match[0], f"[{last}]" if last in "*?[" else last)

    return re.compile(translate(re.sub(r"\\?.", glob, pattern, flags=re.DOTALL)))


def _negated(term: Predicate) -> Predicate:
    return lambda row: None if (truth := term(row)) is None else not truth


def _joined(terms: Sequence[Predicate], decisive: bool) -> Predicate:
    """OR if one true term decides, AND if one false term does."""

    def holds(row: Row) -> bool | None:
        truths = [term(row) for term in terms]
        return decisive if decisive in truths else None if None in truths else not decisive

    return holds if len(terms) > 1 else terms[0]
