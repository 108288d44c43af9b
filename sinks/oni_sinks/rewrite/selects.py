"""Reads the SELECT of a view, and spells it for the target."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from oni_shared.sql.ddl_model import Reference
from oni_shared.sql.tokens import NAME_KINDS, Token, TokenKind
from oni_shared.types import Family
from oni_sinks.rewrite.conditions import Conditions
from oni_sinks.rewrite.scopes import Relation, Scope
from oni_sinks.rewrite.terms import InexactError, Term, Terms

_JOINS = {
    "join": "JOIN",
    "inner join": "JOIN",
    "cross join": "CROSS JOIN",
    **{
        f"{side}{outer} join": f"{side.upper()} JOIN"
        for side in ("left", "right", "full")
        for outer in ("", " outer")
    },
}
_NO_ALIASES = {
    *("from", "where", "group", "having", "union", "intersect", "minus", "except", "order"),
    *("with", "on", "join", "inner", "cross", "left", "right", "full", "start", "connect"),
}
_LACKS_FULL_JOIN = ("mysql", "mariadb")


class _Part(NamedTuple):
    """One SELECT of a union."""

    head: str
    items: list[Term]
    rest: str


@dataclass
class _From:
    inner: list[str] = field(default_factory=list)
    outer: dict[str, str] = field(default_factory=dict)
    """The tables after Informix's OUTER, by alias."""


class Selects(Conditions):
    def __init__(
        self, tokens: Iterable[Token], terms: Terms, find: Callable[[Reference], Relation]
    ) -> None:
        super().__init__(tokens, terms, [])
        self._find = find

    def view(self) -> Relation:
        """All that follows a view's name. Its `sql` is the query."""
        cursor, names = self.cursor, self._names()
        cursor.expect("as")
        query = self._relation(self._query(), names)
        is_checked = cursor.accept("with", "check", "option")
        self.finish()
        if is_checked and self.terms.dialect.name == "sqlite":
            raise InexactError("sqlite has no WITH CHECK OPTION")
        return query._replace(sql=query.sql + " WITH CHECK OPTION" * is_checked)

    def subquery(self, is_compared: bool) -> Term:
        self.cursor.expect("(")
        parts = self._query()
        self.cursor.expect(")")
        if is_compared:
            parts = [part._replace(items=self._comparable(part.items)) for part in parts]
        names = [f"c{number}" for number in range(len(parts[0].items))]
        return parts[0].items[0]._replace(sql=f"({self._relation(parts, names).sql})", name="")

    def _names(self) -> list[str]:
        if not self.cursor.accept("("):
            return []
        names = self.cursor.listed(self.cursor.name)
        self.cursor.expect(")")
        return names

    def _relation(self, parts: list[_Part], names: Sequence[str]) -> Relation:
        dialect, items = self.terms.dialect, parts[0].items
        names = names or [item.name for item in items]
        if len({name.lower() for name in names if name}) != len(items) or len(names) != len(items):
            raise InexactError("its columns and their names do not pair up")
        quoted = [dialect.quote(dialect.fold(name)) for name in names]
        sql = " ".join(
            f"{head} {', '.join(map('{0.sql} AS {1}'.format, own, quoted))} {rest}"
            for head, own, rest in parts
        )
        columns = zip(names, quoted, items, strict=True)
        return Relation(sql, {n: Term(q, i.type, None, i.is_padded) for n, q, i in columns})

    def _comparable(self, items: list[Term]) -> list[Term]:
        return [item._replace(sql=self.terms.comparable(item), is_padded=True) for item in items]

    def _query(self) -> list[_Part]:
        with self.deeper():
            parts = [self._part("")]
            while self.cursor.accept("union"):
                parts.append(self._part("UNION ALL " if self.cursor.accept("all") else "UNION "))
        if any(len(part.items) != len(parts[0].items) for part in parts):
            raise InexactError("the parts of its UNION differ in their columns")
        for place, column in enumerate(zip(*(part.items for part in parts), strict=True)):
            values = self.terms.alike(column) if parts[1:] else [self.terms.value(column[0])]
            for part, item, value in zip(parts, column, values, strict=True):
                part.items[place] = value._replace(name=item.name)
        return parts

    def _part(self, operator: str) -> _Part:
        cursor, scope = self.cursor, Scope()
        cursor.expect("select")
        is_distinct = cursor.accept("distinct") or cursor.accept("unique")
        cursor.accept("all")
        # The tables come first, since the select list needs their columns.
        starts = self._item_starts()
        self.scopes.append(scope)
        rest = self._tables_and_filter()
        grouped: dict[int, Term] = {}
        if cursor.accept("group", "by"):
            keys = cursor.listed(lambda: self._grouping(starts, grouped))
            rest += f" GROUP BY {', '.join(keys)}"
            scope.is_grouped = True
        if cursor.accept("having"):
            rest += f" HAVING {self.condition().sql}"
        items = [
            item
            for place, start in enumerate(starts)
            for item in ([grouped[place]] if place in grouped else self._items_at(start))
        ]
        self.scopes.pop()
        if is_distinct:
            items = self._comparable([self.terms.value(i)._replace(name=i.name) for i in items])
        return _Part(f"{operator}SELECT{' DISTINCT' * is_distinct}", items, rest)

    def _item_starts(self) -> list[int]:
        """Leaves the cursor after FROM."""
        cursor, starts = self.cursor, [self.cursor.position]
        while not cursor.accept("from"):
            if cursor.at("("):
                cursor.group()
            elif cursor.accept("["):
                while cursor.take().text != "]":
                    pass
            elif cursor.take(what="FROM").text == ",":
                starts.append(cursor.position)
        return starts

    def _items_at(self, start: int) -> list[Term]:
        cursor, scope, resumed = self.cursor, self.scopes[-1], self.cursor.position
        cursor.position = start
        only = cursor.name() if cursor.peek(1).text + cursor.peek(2).text == ".*" else None
        if cursor.accept("*") or cursor.accept(".", "*"):
            aliases = (alias for alias in scope.relations if only in (None, alias))
            items = [self.column(scope, a, n) for a in aliases for n in scope.relations[a].columns]
        else:
            item = self.expression()
            items = [item._replace(name=self._alias() or item.name)]
        if not (items and (cursor.at(",") or cursor.at("from"))):
            raise InexactError(f"{cursor.peek()} has no translation")
        cursor.position = resumed
        return items

    def _grouping(self, starts: list[int], grouped: dict[int, Term]) -> str:
        cursor = self.cursor
        if cursor.peek().kind is not TokenKind.NUMBER:
            key = self.expression()
            if not key.name:
                raise InexactError("it groups by what is neither a column nor a position")
            return self.terms.comparable(key)
        place = int(float(cursor.take().text)) - 1
        items = self._items_at(starts[place]) if 0 <= place < len(starts) else []
        if len(items) != 1 or items[0].literal:
            raise InexactError("it groups by a position that holds no column")
        [item] = items
        grouped[place] = (
            item._replace(sql=f"MIN({item.sql})") if item.family is Family.TEXT else item
        )
        return self.terms.comparable(item)

    def _tables_and_filter(self) -> str:
        """An OUTER table is joined by each condition that mentions it."""
        tables = _From()
        self.cursor.listed(lambda: self._table_item(tables))
        where = self.condition() if self.cursor.accept("where") else None
        conjuncts = list(where.conjuncts or [where]) if where else []
        sql = (" CROSS JOIN " if tables.outer else ", ").join(tables.inner)
        for alias, table in tables.outer.items():
            own = [each for each in conjuncts if alias in each.aliases]
            if not own or any(len(each.aliases & tables.outer.keys()) > 1 for each in own):
                raise InexactError("an OUTER table is not joined to the dominant ones alone")
            sql += f" LEFT JOIN {table} ON {' AND '.join(each.sql for each in own)}"
            conjuncts = [each for each in conjuncts if each not in own]
        return f"FROM {sql}" + " WHERE " * bool(conjuncts) + " AND ".join(c.sql for c in conjuncts)

    def _table_item(self, tables: _From) -> None:
        cursor, relations = self.cursor, self.scopes[-1].relations
        if not cursor.accept("outer"):
            tables.inner.append(self._joined())
            return
        is_bracketed = cursor.accept("(")
        table = self._table()
        if is_bracketed and not cursor.accept(")"):
            raise InexactError("an OUTER holds several tables")
        tables.outer[next(reversed(relations))] = table

    def _joined(self) -> str:
        cursor, sql = self.cursor, self._table()
        while words := next((words for words in _JOINS if cursor.accept(*words.split())), None):
            if words.startswith("full") and self.terms.dialect.name in _LACKS_FULL_JOIN:
                raise InexactError(f"{self.terms.dialect.name} has no FULL JOIN")
            sql += f" {_JOINS[words]} {self._table()}"
            if words != "cross join":
                cursor.expect("on")
                sql += f" ON {self.condition().sql}"
        return sql

    def _table(self) -> str:
        cursor, dialect = self.cursor, self.terms.dialect
        if cursor.accept("(", "select"):
            cursor.position -= 1
            parts = self._query()
            cursor.expect(")")
            alias = self._alias() or f"query{cursor.position}"
            relation = self._relation(parts, self._names())
            relation = relation._replace(sql=f"({relation.sql})")
        elif cursor.accept("("):
            with self.deeper():
                joined = self._joined()
            cursor.expect(")")
            return f"({joined})" if " JOIN " in joined else joined
        elif cursor.peek(1).text in (":", "@"):
            raise InexactError("it reads a table of another database")
        else:
            reference = Reference(*cursor.table_name())
            relation, alias = self._find(reference), self._alias() or reference.name
        self.scopes[-1].relations[alias] = relation
        return f"{relation.sql} {dialect.quote(dialect.fold(alias))}"

    def _alias(self) -> str | None:
        cursor, token = self.cursor, self.cursor.peek()
        is_bare = token.kind in NAME_KINDS and token.text.lower() not in _NO_ALIASES
        return cursor.name() if cursor.accept("as") or is_bare else None
