"""A default, a check or a view in a dialect. Each raises InexactError, or means what it did."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oni_shared.errors import OniError
from oni_shared.sql.ddl_model import Check, Default, Reference, View
from oni_shared.sql.literals import Form, Literal
from oni_shared.sql.tokens import SqlError, tokenize
from oni_shared.types import ColumnType, Family
from oni_sinks.dialects.base import Dialect
from oni_sinks.dialects.storage import MisfitError
from oni_sinks.rewrite.conditions import Conditions
from oni_sinks.rewrite.scopes import Relation, Scope
from oni_sinks.rewrite.selects import Selects
from oni_sinks.rewrite.spelling import filled
from oni_sinks.rewrite.terms import InexactError, Terms

_FORMS = {"number": Form.NUMBER, "text": Form.STRING, "temporal": Form.STRING}


class Definitions:
    def __init__(self, dialect: Dialect, encoding: str) -> None:
        self._terms = Terms(dialect, encoding)

    def default(self, default: Default, type_: ColumnType, column_type: str) -> str:
        """`column_type` is the target's."""
        terms = self._terms
        with self._translating():
            if default.kind != "function":
                form = Form.STRING if type_.family is Family.TEXT else _FORMS[default.kind]
                return terms.stored(Literal(form, default.text, 0), type_, column_type)
            if default.text.partition(" ")[0] in ("current", "sysdate"):
                is_date = type_.family is Family.DATE
                if type_.family is Family.DATETIME or is_date:
                    return filled(terms.dialect, "today") if is_date else terms.clock(type_).sql
            reader = Conditions(tokenize(default.text), terms, [Scope()])
            value = reader.expression()
            reader.finish()
            if value.literal:
                return terms.stored(value.literal, type_, column_type)
            return terms.of_family(value, type_.family).sql

    def check(self, check: Check, table: Relation) -> str:
        """In parentheses."""
        with self._translating():
            reader = Conditions(tokenize(check.condition), self._terms, [Scope({"": table})])
            condition = reader.condition()
            reader.finish()
            return condition.sql

    def view(self, view: View, find: Callable[[Reference], Relation]) -> Relation:
        """Its `sql` is the query."""
        with self._translating():
            return Selects(tokenize(view.definition), self._terms, find).view()

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except MisfitError as misfit:
            raise InexactError(f"{self._terms.dialect.name} {misfit}") from None
        except SqlError as error:
            raise InexactError(error.reason) from None
        except OniError as error:
            raise InexactError(str(error).rstrip(".")) from None
