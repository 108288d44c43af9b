"""Compiles Informix expressions into SQLite's, and works out their types."""

from typing import NamedTuple

from tests.standin import datatypes, functions
from tests.standin.datatypes import BIGINT, BOOLEAN, DATE, FLOAT, INTEGER, MOMENT, NUMBER, STRING
from tests.standin.tokens import COLLECTIONS, SqlError
from tests.standin.values import converter

_PRECEDENCE = ("datetime", "date", "interval", "boolean", "float", "decimal", "integer", "opaque")
_LONG_MONTHS = datatypes.spelled("interval year(9) to month")
_LONG_DAYS = datatypes.spelled("interval day(9) to fraction(5)")


class Expression(NamedTuple):
    sql: str
    type: datatypes.Type | None
    """None for NULL, and for a placeholder that is not bound yet."""
    name: str = "(expression)"
    constant: bool = False
    value: object = None
    is_bound_null: bool = False

    @property
    def family(self):
        return self.type and self.type.family

    @property
    def collated(self):
        return f"{self.sql} collate {self.type.collation}" if self.type else self.sql


class Expressions:
    """The lower half of `Compiler`, which adds column names and subqueries."""

    def __init__(self, session, tokens, bound):
        self.session, self.tokens, self.bound = session, tokens, bound
        self.parameters = {}

    def constant(self, value, type_):
        name = f"p{len(self.parameters)}"
        self.parameters[name] = value
        return Expression(f":{name}", type_, "(constant)", constant=True, value=value)

    def computed(self, sql, type_):
        return Expression(f"({sql})", type_)

    def cast(self, item, target):
        if item.type is target:
            return item
        convert = converter(item.type, target, self.session.encoding)
        if item.constant or not item.type:
            return self.constant(convert(item.value), target)
        words = (item.type.spelling, target.spelling, self.session.encoding)
        arguments = ", ".join(self.constant(word, STRING).sql for word in words)
        return self.computed(f"convert({item.sql}, {arguments})", target)

    def alike(self, items, exactly=False):
        """The items in a form in which SQLite can compare them, or `exactly` in one type."""
        types = [item.type for item in sorted(items, key=lambda item: item.constant) if item.type]
        if len(set(types)) < 2:
            return [item._replace(type=types[0]) for item in items] if types else items
        family = next((f for f in _PRECEDENCE if any(t.family == f for t in types)), "string")
        common = {"integer": BIGINT, "float": FLOAT, "decimal": NUMBER, "string": STRING}.get(
            family
        )
        if common and not exactly:
            return [item if item.family == family else self.cast(item, common) for item in items]
        common = common or next(type_ for type_ in types if type_.family == family)
        if family in ("datetime", "interval"):
            items = [self.cast(item, common) if item.family == "string" else item for item in items]
            if family == "interval":
                common = _LONG_MONTHS if {"year", "month"} & {*common.layout.units} else _LONG_DAYS
            elif "year" in common.layout.units and not all(self._fits(i, common) for i in items):
                common = MOMENT
        return [self.cast(item, common) for item in items]

    def _fits(self, item, type_):
        if not item.constant:
            return item.type is type_
        return self.cast(self.cast(item, type_), MOMENT).value == self.cast(item, MOMENT).value

    def expression(self):
        return self._joined("or", lambda: self._joined("and", self._negation))

    def _joined(self, word, operand):
        items = [operand()]
        while self.tokens.take(word):
            items.append(operand())
        joined = f" {word} ".join(item.sql for item in items)
        return self.computed(joined, BOOLEAN) if items[1:] else items[0]

    def _negation(self):
        if self.tokens.take("not"):
            return self.computed(f"not {self._negation().sql}", BOOLEAN)
        if self.tokens.take("exists ("):
            return self.computed(f"exists {self.subquery().sql}", BOOLEAN)
        left = self.sum()
        sql = self._predicate(left)
        return self.computed(sql, BOOLEAN) if sql else left

    def _predicate(self, left):
        tokens = self.tokens
        if tokens.sees("=", "<>", "!=", "<=", ">=", "<", ">"):
            return self.comparison(left, tokens.next().text, self.sum())
        if test := tokens.take("is null", "is not null"):
            return f"{left.sql} {test}"
        negated = tokens.sees("in", "between", "like", "matches", ahead=1) and tokens.take("not")
        sql = (
            self._range_or_pattern(left) if tokens.sees("in", "between", "like", "matches") else ""
        )
        return f"not ({sql})" if negated else sql

    def _range_or_pattern(self, left):
        tokens = self.tokens
        if tokens.take("between"):
            low = self.comparison(left, ">=", self.sum())
            tokens.expect("and")
            return f"{low} and {self.comparison(left, '<=', self.sum())}"
        if tokens.take("in"):
            if tokens.sees("select", ahead=1):
                tokens.expect("(")
                inner = self.subquery()
                left, item = self.alike([left, Expression("c0", inner.type)])
                return f"{left.collated} in (select {item.sql} from {inner.sql})"
            left, *items = self.alike([left, *tokens.bracketed(self.sum)])
            return f"{left.collated} in ({', '.join(item.sql for item in items)})"
        operator = "like" if tokens.next().text == "like" else "glob"
        sql = f"{left.sql} {operator} {self.sum().sql}"
        escape = self.sum().sql if tokens.take("escape") else "'\\'"
        return f"{sql} escape {escape}" if operator == "like" else sql

    def comparison(self, left, operator, right):
        if "simple" in (left.family, right.family):
            raise SqlError(-615)
        left, right = self.alike([left, right])
        return f"{left.collated} {operator} {right.sql}"

    def sum(self):
        left = self._product()
        while self.tokens.sees("+", "-", "||"):
            left = self.arithmetic(left, self.tokens.next().text, self._product())
        return left

    def _product(self):
        left = self._signed()
        while self.tokens.sees("*", "/"):
            left = self.arithmetic(left, self.tokens.next().text, self._signed())
        return left

    def arithmetic(self, left, symbol, right):
        families = {left.family, right.family} - {None}
        if symbol == "||":
            texts = [i if i.family == "string" else self.cast(i, STRING) for i in (left, right)]
            return self.computed(" || ".join(text.sql for text in texts), STRING)
        if "date" in families:
            days = self.arithmetic(self.cast(left, INTEGER), symbol, self.cast(right, INTEGER))
            return days if left.type is right.type else self.cast(days, DATE)
        if "float" in families:
            left, right = self.cast(left, FLOAT), self.cast(right, FLOAT)
            return self.computed(f"{left.sql} {symbol} {right.sql}", FLOAT)
        if families <= {"integer"} and symbol != "/":
            return self.computed(f"{left.sql} {symbol} {right.sql}", BIGINT)
        left, right = self.cast(left, NUMBER), self.cast(right, NUMBER)
        exact = self.computed(f"calculate('{symbol}', {left.sql}, {right.sql})", STRING)
        return self.cast(exact, NUMBER)

    def _signed(self):
        sign = self.tokens.next().text if self.tokens.sees("-", "+") else ""
        if self.tokens.peek().kind == "number":
            item = self._number(sign + self.tokens.next().text)
        elif sign:
            return self.arithmetic(self.constant(0, INTEGER), sign, self._signed())
        else:
            item = self._primary()
        while self.tokens.take("::"):
            item = self.cast_as_written(item)
        return item

    def cast_as_written(self, item):
        return self.cast(item, datatypes.parse_type(self.tokens, lvarchar=STRING.length))

    def _number(self, text):
        if "e" in text.lower():
            return self.constant(float(text), FLOAT)
        if "." in text or abs(int(text)) >= 2**63:
            return self.cast(self.constant(text, STRING), NUMBER)
        return self.constant(int(text), INTEGER if abs(int(text)) < 2**31 else BIGINT)

    def _primary(self):
        tokens = self.tokens
        kind, text, _ = tokens.peek()
        if kind == "mark":
            tokens.next()
            if self.bound is None:
                return self.constant(None, None)
            if int(text) >= len(self.bound):
                raise SqlError(-254)
            item = self.constant(*self.bound[int(text)])
            return item._replace(is_bound_null=item.value is None)
        if kind == "string" and not tokens.sees(".", ahead=1):
            return self.constant(tokens.next().text, STRING)
        if tokens.take("("):
            if tokens.sees("select"):
                return self.subquery()
            inner = self.expression()
            tokens.expect(")")
            return inner
        if tokens.sees(*COLLECTIONS, "row") and tokens.sees("{", "(", ahead=1):
            return self.constant(tokens.next().text.upper() + tokens.skip(), STRING)
        if tokens.take("case"):
            return self._case()
        if kind == "word" and tokens.sees("(", ahead=1):
            return functions.call(self, tokens.next().text)
        return functions.keyword(self) or self.column()

    def _case(self):
        tokens, tests, results = self.tokens, [], []
        subject = None if tokens.sees("when") else self.sum()
        while tokens.take("when"):
            test = self.expression()
            tests.append(self.comparison(subject, "=", test) if subject else test.sql)
            tokens.expect("then")
            results.append(self.expression())
        results.append(self.expression() if tokens.take("else") else self.constant(None, None))
        tokens.expect("end")
        *results, otherwise = self.alike(results, exactly=True)
        arms = " ".join(f"when {a} then {b.sql}" for a, b in zip(tests, results, strict=True))
        return self.computed(f"case {arms} else {otherwise.sql} end", otherwise.type)
