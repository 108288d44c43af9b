"""Rewrites values and conditions. Only what means the same on every engine gets through."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from oni_shared.schema import Table
from oni_shared.sql.literals import Form, Literal, read_literal, read_qualifier
from oni_shared.sql.tokens import NAME_KINDS, SqlError, Token, TokenKind
from oni_shared.types import NUMBERS, SERIALS, ColumnType, Family, Unit, parse_type
from oni_sinks.dialects.base import Dialect
from oni_sinks.rewrite import agreement
from oni_sinks.rewrite.constants import NEEDS_SCHEMA, Constants
from oni_sinks.rewrite.draft import Draft
from oni_sinks.rewrite.spelling import filled

_ORDERINGS = ("<", "<=", ">", ">=")
_COMPARISONS = ("=", "<>", "!=", *_ORDERINGS)
_DATE, _NOW = parse_type("date"), parse_type("datetime year to second")
_WHOLE = parse_type("integer")
# Informix reserves no word, so each of these may also be a column.
_BUILT_INS = frozenset(
    {"user", "current_user", "current_role", "sitename", "dbservername", "sysdate", "rowid"}
    | {"select", "case", "exists", "default", "true", "false"}
)
_DEEPEST = 50
_Read = TypeVar("_Read")


class Operand(NamedTuple):
    start: int
    end: int
    line: int
    literal: Literal | None = None
    """It waits to be spelled until its column is known."""
    column: str | None = None
    type: ColumnType | None = None
    """None where it is not known."""


class Expressions:
    """Of one statement, on one table. `column_types` are the target's, and empty with no table."""

    def __init__(
        self,
        draft: Draft,
        dialect: Dialect,
        constants: Constants,
        table: Table | None,
        column_types: Mapping[str, str],
    ) -> None:
        self._draft = draft
        self._cursor = draft.cursor
        self._dialect = dialect
        self._constants = constants
        self._table = table
        self._types = table.types if table else {}
        self._column_types = column_types
        self._depth = 0
        self._read: set[str] = set()
        self._assigned: set[str] = set()
        self._is_inserting = False
        self._wants_numbers = False

    def column(self) -> str:
        start, line, name = self._cursor.position, self._cursor.peek().line, self._cursor.name()
        if self._table is not None and name not in self._types:
            raise SqlError(line, f"{self._table.full_name} has no column {name}")
        self._draft.replace(start, self._dialect.quote(self._dialect.fold(name)))
        return name

    def inserted(self) -> Operand:
        self._is_inserting = True
        return self._value()

    def assignment(self) -> str:
        column = self.column()
        if column in self._assigned:
            raise self._cursor.error(f"{column} is set twice")
        self._cursor.expect("=")
        self._read.clear()
        self.store(self._value(), column)
        # MySQL would read the column's new value, and Informix its old one.
        if again := self._read & self._assigned:
            raise self._cursor.error(f"{min(again)} is read after it is set. Set it last")
        self._assigned.add(column)
        return column

    def store(self, operand: Operand, column: str | None) -> None:
        given, wanted = operand.type, self._types.get(column or "")
        if operand.literal is not None:
            self._settle(operand, column)
        elif given and wanted and not agreement.stores_alike(self._dialect, given, wanted):
            raise SqlError(
                operand.line,
                f"column {column}: {self._dialect.name} may convert this to {wanted} otherwise "
                "than Informix does. Write the value itself",
            )

    def _settle(self, operand: Operand, column: str | None) -> None:
        """Spells a literal as a value of the column that it meets."""
        literal, type_ = operand.literal, self._types.get(column or "")
        if literal is None:
            return
        try:
            spelled = self._constants.spell(literal, type_, self._column_types.get(column or ""))
            if self._is_inserting and type_ and type_.kind in SERIALS and spelled == "0":
                raise SqlError(literal.line, "0 asks for the next serial number. Give the number")
        except SqlError as error:
            where = f"column {column}: " if column else ""
            raise SqlError(error.line, where + error.reason) from None
        self._draft.replace(operand.start, spelled, operand.end)

    def condition(self) -> None:
        self._predicate()
        while self._cursor.accept("and") or self._cursor.accept("or"):
            self._predicate()

    def _nested(self, read: Callable[[], _Read]) -> _Read:
        self._cursor.expect("(")
        self._depth += 1
        if self._depth > _DEEPEST:
            raise self._cursor.error(f"parentheses are nested more than {_DEEPEST} deep")
        inner = read()
        self._depth -= 1
        self._cursor.expect(")")
        return inner

    def _predicate(self) -> None:
        cursor = self._cursor
        while cursor.at("not") and not (cursor.at("not", "=") or cursor.at("not", "is")):
            cursor.take()
        if cursor.at("(") and self._holds_condition():
            self._nested(self.condition)
            return
        operands = [self._value(is_subject=True)]
        orders = cursor.peek().text in _ORDERINGS
        if cursor.peek().text in _COMPARISONS:
            cursor.take()
            operands.append(self._value())
        elif cursor.accept("between") or cursor.accept("not", "between"):
            orders = True
            operands.append(self._value())
            cursor.expect("and")
            operands.append(self._value())
        elif cursor.accept("in") or cursor.accept("not", "in"):
            operands += self._nested(lambda: cursor.listed(self._value))
        elif not (cursor.accept("is", "null") or cursor.accept("is", "not", "null")):
            raise cursor.expected("a comparison, BETWEEN, IN or IS NULL")
        self._compare(operands, orders)

    def _compare(self, operands: list[Operand], orders: bool) -> None:
        dialect, line = self._dialect, operands[0].line
        column = next((operand.column for operand in operands if operand.column), None)
        types = []
        for operand in operands:
            self._settle(operand, column)
            if operand.literal is not None and column in self._types:
                continue
            if operand.type is not None:
                types.append(operand.type)
            elif column is None and operand.literal and operand.literal.form is Form.STRING:
                raise SqlError(line, "a string is translated only where it meets a column")
        for type_ in types:
            if not agreement.compare_alike(dialect, types[0], type_):
                reason = f"{dialect.name} compares {types[0]} with {type_} otherwise than Informix"
                raise SqlError(line, reason)
            if orders and type_.family in (Family.DECIMAL, Family.INTERVAL):
                self._refuse_text(type_, line, "put in order")

    def _refuse_text(self, type_: ColumnType, line: int, action: str) -> None:
        if agreement.is_kept_as_text(self._dialect, type_):
            kept = f"{self._dialect.name} keeps {type_.family.name} values as text"
            raise SqlError(line, f"{kept}, which it cannot {action}")

    def _holds_condition(self) -> bool:
        start = self._cursor.position
        inside = self._cursor.group()
        self._cursor.position = start
        return any(t.text.lower() in (*_COMPARISONS, "is", "in", "between") for t in inside)

    def _value(self, is_subject: bool = False) -> Operand:
        terms, multiplies = [self._term(is_subject)], False
        while self._cursor.peek().text in ("+", "-", "*"):
            multiplies |= self._cursor.take().text == "*"
            terms.append(self._term())
        if (token := self._cursor.peek()).text in ("/", "||", "::", "[", "."):
            raise self._untranslatable(token)
        return terms[0] if len(terms) == 1 else self._arithmetic(terms, multiplies)

    def _arithmetic(self, terms: list[Operand], multiplies: bool = False) -> Operand:
        for term in terms:
            if term.column and self._table is None:
                if not self._wants_numbers:
                    reason = f"arithmetic on {term.column} depends on its type. {NEEDS_SCHEMA}"
                    raise SqlError(term.line, reason)
            elif term.type is None or term.type.family not in NUMBERS:
                raise SqlError(term.line, "arithmetic is translated on numbers only")
            self._settle(term, None)
        type_ = agreement.result_type([term.type or _WHOLE for term in terms], multiplies)
        self._refuse_text(type_, terms[0].line, "compute with exactly")
        return Operand(terms[0].start, terms[-1].end, terms[0].line, type=type_)

    def _term(self, is_subject: bool = False) -> Operand:
        cursor = self._cursor
        start, token = cursor.position, cursor.peek()
        literal = column = type_ = None
        if self._is_column(token, is_subject):
            column = self.column()
            self._read.add(column)
            type_ = self._types.get(column)
        elif (literal := read_literal(cursor)) is not None:
            is_number = literal.form is Form.NUMBER
            type_ = agreement.number_type(literal.value) if is_number else literal.type
        elif cursor.at("("):
            inner = self._nested(self._value)
            if inner.literal is not None:
                return inner._replace(start=start, end=cursor.position)
            column, type_ = inner.column, inner.type
        else:
            text, type_ = self._built_in()
            self._draft.replace(start, text)
        return Operand(start, cursor.position, token.line, literal, column, type_)

    def _is_column(self, token: Token, is_subject: bool) -> bool:
        if token.kind not in NAME_KINDS or self._is_inserting or self._cursor.peek(1).text == "(":
            return False
        if token.name in self._types:
            return is_subject or token.text.lower() != "null"
        if token.kind is TokenKind.WORD:
            return token.name not in (*_BUILT_INS, "null", "today", "current")
        if self._table is None and not is_subject:
            raise SqlError(token.line, f"{token.text} may be a string or a name. {NEEDS_SCHEMA}")
        return is_subject

    def _built_in(self) -> tuple[str, ColumnType]:
        cursor = self._cursor
        if cursor.accept("today"):
            return filled(self._dialect, "today"), _DATE
        if cursor.accept("current"):
            form = self._current()
            return filled(self._dialect, form), _DATE if form == "today" else _NOW
        if cursor.accept("mdy"):
            return self._mdy(), _DATE
        if cursor.peek().kind is TokenKind.WORD:
            raise self._untranslatable(cursor.peek())
        raise cursor.expected("a value")

    def _current(self) -> str:
        if self._cursor.peek().text.upper() not in Unit.__members__:
            return "current"
        type_ = read_qualifier(self._cursor, "datetime")
        if type_.first is not Unit.YEAR or type_.last not in (Unit.DAY, Unit.SECOND, Unit.FRACTION):
            raise self._cursor.error(f"CURRENT {type_.qualifier.upper()} has no translation")
        return "today" if type_.last is Unit.DAY else "current"

    def _mdy(self) -> str:
        wanted, self._wants_numbers = self._wants_numbers, True
        arguments = self._nested(lambda: self._cursor.listed(self._value))
        if len(arguments) != 3:
            raise self._cursor.error("MDY() takes a month, a day and a year")
        spelled = []
        for argument in arguments:
            whole = self._arithmetic([argument]).type
            if whole is None or whole.family is not Family.INTEGER:
                raise SqlError(argument.line, "MDY() takes whole numbers")
            text = self._draft.excerpt(argument.start, argument.end)
            spelled.append(text if argument.end - argument.start == 1 else f"({text})")
        self._wants_numbers = wanted
        month, day, year = spelled
        return filled(self._dialect, "mdy", month=month, day=day, year=year)

    def _untranslatable(self, token: Token) -> SqlError:
        reason = f"{token} has no translation. Write the value itself"
        if self._table is None and token.text.lower() in _BUILT_INS:
            reason += ", or if it is a column, give the table's DDL with --schema"
        return SqlError(token.line, reason)
