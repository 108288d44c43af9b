"""Reads a value or a condition of a default, a check or a view, and spells it for the target."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from oni_shared.sql.literals import Form, Literal, read_literal, read_qualifier
from oni_shared.sql.tokens import NAME_KINDS, Cursor, Token, TokenKind, spell
from oni_shared.types import ColumnType, Family, Unit, parse_type
from oni_sinks.rewrite import agreement, functions
from oni_sinks.rewrite.patterns import matching
from oni_sinks.rewrite.scopes import Scope
from oni_sinks.rewrite.spelling import filled
from oni_sinks.rewrite.terms import DATE, TEXT, InexactError, Term, Terms, condition, literal_term

_COMPARISONS = {"=": "=", "<>": "<>", "!=": "<>", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
_TESTS = (*_COMPARISONS, "is", "in", "not", "between", "like", "matches", "[")
_NOW = parse_type("datetime year to fraction(3)")
# dbschema puts each AND in parentheses.
_DEEPEST = 60


class Conditions:
    """Raises InexactError, MisfitError or SqlError for what it cannot translate."""

    def __init__(self, tokens: Iterable[Token], terms: Terms, scopes: list[Scope]) -> None:
        self.cursor, self.terms, self.scopes = Cursor(tokens), terms, scopes
        self._mentioned: list[str] = []
        self._depth = 0

    def condition(self) -> Term:
        return self._as_condition(self.expression())

    def expression(self) -> Term:
        with self.deeper():
            terms = self.cursor.listed(self._conjunction, "or")
        if len(terms) == 1:
            return terms[0]
        return condition(" OR ".join(self._as_condition(term).sql for term in terms))

    def finish(self) -> None:
        if not self.cursor.done:
            raise InexactError(f"{self.cursor.peek()} has no translation")

    @contextmanager
    def deeper(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise InexactError(f"it is nested more than {_DEEPEST} deep")
        yield
        self._depth -= 1

    def subquery(self, is_compared: bool) -> Term:
        """With its parentheses, and the type of its first column."""
        raise InexactError("a subquery has no place here")

    def column(self, scope: Scope, alias: str, name: str) -> Term:
        term, dialect = scope.relations[alias].column(name), self.terms.dialect
        self._mentioned.append(alias)
        sql = f"{dialect.quote(dialect.fold(alias))}.{term.sql}" if alias else term.sql
        # Texts that differ in their padding are one group, for which any of them can stand.
        is_any = scope.is_grouped and term.family is Family.TEXT
        return term._replace(sql=f"MIN({sql})" if is_any else sql, name=name)

    def _as_condition(self, term: Term) -> Term:
        if term.is_condition:
            return term
        if term.family is not Family.BOOLEAN:
            raise InexactError("a value stands for a condition")
        return functions.equals(self.terms, term, literal_term(Literal(Form.STRING, "t", 0)))

    def _conjunction(self) -> Term:
        def conjunct() -> Term:
            start, term = len(self._mentioned), self._negation()
            return term._replace(aliases=frozenset(self._mentioned[start:]))

        terms = self.cursor.listed(conjunct, "and")
        if len(terms) == 1:
            return terms[0]
        parts = [
            part
            for term in terms
            for part in term.conjuncts or [self._as_condition(term)._replace(aliases=term.aliases)]
        ]
        return condition(" AND ".join(part.sql for part in parts))._replace(conjuncts=tuple(parts))

    def _negation(self) -> Term:
        if self.cursor.accept("not"):
            with self.deeper():
                return condition(f"NOT {self._as_condition(self._negation()).sql}")
        if self.cursor.at("exists", "("):
            self.cursor.take()
            return condition(f"EXISTS {self.subquery(is_compared=False).sql}")
        return self._predicate(self._sum())

    def _predicate(self, left: Term) -> Term:
        cursor, terms = self.cursor, self.terms
        if symbol := _COMPARISONS.get(cursor.peek().text):
            cursor.take()
            if symbol == "=" and cursor.at("any", "("):
                cursor.take()
                return self._among(left)
            operands = terms.compared([left, self._sum()], orders=symbol not in ("=", "<>"))
            return condition(f" {symbol} ".join(operands))
        for words in ("is null", "is not null"):
            if cursor.accept(*words.split()):
                return condition(f"{terms.value(left).sql} {words.upper()}")
        if cursor.accept("not"):
            return condition(f"NOT {self._as_condition(self._predicate(left)).sql}")
        if cursor.accept("between"):
            low = self._sum()
            cursor.expect("and")
            return condition(
                "{} BETWEEN {} AND {}".format(*terms.compared([left, low, self._sum()], True))
            )
        if cursor.accept("in"):
            return self._among(left)
        if cursor.at("like") or cursor.at("matches"):
            operator, pattern = cursor.name(), self._string()
            escape = self._string() if cursor.accept("escape") else "\\"
            return matching(terms, left, operator, pattern, escape)
        return left

    def _among(self, left: Term) -> Term:
        if self.cursor.at("(", "select"):
            query = self.subquery(is_compared=True)
            return condition(f"{self.terms.compared([left, query])[0]} IN {query.sql}")
        subject, *values = self.terms.compared([left, *self._arguments()])
        return condition(f"{subject} IN ({', '.join(values)})")

    def _string(self) -> str:
        literal = self._primary().literal
        if literal is None or literal.form is not Form.STRING:
            raise InexactError("a pattern is not a plain string")
        return str(literal.value)

    def _sum(self) -> Term:
        return self._chain(("||",), lambda: self._chain(("+", "-"), self._product))

    def _product(self) -> Term:
        return self._chain(("*", "/"), self._factor)

    def _chain(self, symbols: tuple[str, ...], operand: Callable[[], Term]) -> Term:
        left = operand()
        while self.cursor.peek().text in symbols:
            left = self.terms.arithmetic(left, self.cursor.take().text, operand())
        return left

    def _factor(self) -> Term:
        cursor = self.cursor
        if cursor.at("-") and cursor.peek(1).kind is not TokenKind.NUMBER:
            cursor.take()
            with self.deeper():
                zero = literal_term(Literal(Form.NUMBER, "0", 0))
                return self.terms.arithmetic(zero, "-", self._factor())
        term = self._primary()
        while cursor.accept("::"):
            term = self._cast(term)
        if term.literal and term.family is Family.INTEGER and cursor.accept("units"):
            unit = cursor.name()
            count = term.literal.value.removesuffix(".")
            type_ = _type(f"interval {unit}(9) to {unit}")
            return literal_term(Literal(Form.TEMPORAL, count, term.literal.line, type_))
        return term

    def _primary(self) -> Term:
        cursor, token = self.cursor, self.cursor.peek()
        if cursor.at("(", "select"):
            return self.subquery(is_compared=False)
        if cursor.accept("("):
            term = self.expression()
            cursor.expect(")")
            return term
        if named := self._named():
            return self._subscripted(named) if cursor.at("[") else named
        if literal := read_literal(cursor):
            return literal_term(literal)
        if cursor.accept("case"):
            return self._case()
        if token.kind is TokenKind.WORD and cursor.peek(1).text == "(":
            return self._call(cursor.name())
        return self._keyword()

    def _named(self) -> Term | None:
        cursor, start, first = self.cursor, self.cursor.position, self.cursor.peek()
        if cursor.peek(1).text == "(" or cursor.at("null"):
            return None
        if first.kind not in NAME_KINDS and cursor.peek(1).text != ".":
            return None
        *_, alias, name = [None, *cursor.listed(lambda: cursor.take().name, ".")]
        for scope in reversed(self.scopes):
            if name and (holder := scope.holder(alias, name)) is not None:
                is_plain = alias is None and first.kind is TokenKind.QUOTED and name.islower()
                if is_plain and name.isidentifier() and cursor.peek().text.lower() not in _TESTS:
                    raise InexactError(f"{first.text} may be a string or a column")
                return self.column(scope, holder, name)
        if alias is not None:
            raise InexactError(f"{alias}.{name} is no column")
        cursor.position = start
        return None

    def _subscripted(self, term: Term) -> Term:
        cursor = self.cursor
        cursor.expect("[")
        places = cursor.listed(lambda: cursor.take(TokenKind.NUMBER).text)
        cursor.expect("]")
        if not all(place.isdecimal() for place in places):
            raise InexactError("a subscript is no whole number")
        first, last = int(places[0]), int(places[-1])
        return functions.part_of(self.terms, term, first, last - first + 1)

    def _keyword(self) -> Term:
        cursor, terms = self.cursor, self.terms
        if cursor.accept("today"):
            return Term(filled(terms.dialect, "today"), DATE)
        if cursor.accept("current") or cursor.accept("sysdate"):
            has_fields = cursor.peek().text.upper() in Unit.__members__
            return terms.clock(read_qualifier(cursor, "datetime") if has_fields else _NOW)
        if cursor.accept("user") or cursor.accept("current_user"):
            return Term(terms.form("user"), TEXT)
        raise InexactError(f"{cursor.peek()} is no column, and has no translation")

    def _case(self) -> Term:
        cursor, arms = self.cursor, list[tuple[Term, Term | None]]()
        subject = None if cursor.at("when") else self.expression()
        cursor.expect("when")
        while not arms or cursor.accept("when"):
            test = (
                functions.equals(self.terms, subject, self._sum()) if subject else self.condition()
            )
            cursor.expect("then")
            arms.append((test, self.expression()))
        otherwise = self.expression() if cursor.accept("else") else None
        cursor.expect("end")
        return functions.chosen(self.terms, arms, otherwise)

    def _call(self, name: str) -> Term:
        cursor = self.cursor
        if name in functions.AGGREGATES:
            return self._aggregate(name)
        if name == "cast":
            cursor.expect("(")
            term = self.expression()
            cursor.expect("as")
            term = self._cast(term)
            cursor.expect(")")
            return term
        # The server stores TRIM(x) so.
        if name == "trim" and cursor.accept("(", "both", "' '", "from"):
            term = self.expression()
            cursor.expect(")")
            return functions.call(self.terms, name, [term])
        return functions.call(self.terms, name, self._arguments())

    def _aggregate(self, name: str) -> Term:
        cursor, scope = self.cursor, self.scopes[-1]
        cursor.expect("(")
        is_distinct = cursor.accept("distinct") or cursor.accept("unique")
        is_grouped, scope.is_grouped = scope.is_grouped, False
        argument = Term("*") if cursor.accept("*") else self.expression()
        scope.is_grouped = is_grouped
        cursor.expect(")")
        return functions.aggregate(self.terms, name, argument, is_distinct)

    def _arguments(self) -> list[Term]:
        self.cursor.expect("(")
        arguments = self.cursor.listed(self.expression)
        self.cursor.expect(")")
        return arguments

    def _cast(self, term: Term) -> Term:
        """Only one that changes no value."""
        cursor = self.cursor
        name = cursor.name()
        if name in ("datetime", "interval"):
            type_ = read_qualifier(cursor, name)
        else:
            type_ = _type(f"{name}({spell(cursor.group())})" if cursor.at("(") else name)
        if term.literal is not None:
            return Term(self.terms.stored(term.literal, type_), type_)
        is_same_sort = term.family is type_.family or type_.family is Family.DECIMAL
        dialect = self.terms.dialect
        if not (term.type and is_same_sort and agreement.stores_alike(dialect, term.type, type_)):
            raise InexactError(f"a cast from {term.type} to {type_} may round or cut")
        return term._replace(type=type_, name="")


def _type(spelling: str) -> ColumnType:
    try:
        return parse_type(spelling)
    except ValueError as error:
        raise InexactError(str(error)) from None
