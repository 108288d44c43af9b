"""Compiles SELECT, and resolves the names of tables and columns."""

from tests.standin import catalog, locks
from tests.standin.datatypes import BIGINT, INTEGER, STRING
from tests.standin.expressions import Expression, Expressions
from tests.standin.tokens import SqlError, Tokens

_JOINS = ("join", "inner join", "cross join", "left join", "left outer join")
_UNIONS = ("union all", "union", "intersect", "except")
_NOT_ALIASES = (
    *("from", "where", "group", "having", "order", "union", "intersect", "except", "limit"),
    *("join", "inner", "cross", "left", "on", "for", "set", "using", "when", "into"),
)


class Compiler(Expressions):
    """`bound` is None while a statement is only being prepared."""

    def __init__(self, session, tokens, bound):
        super().__init__(session, tokens, bound)
        self.scopes = [[]]
        self.files, self.tables_read, self._has_fragments = [], set(), False
        self._sources = 0

    def run(self, sql):
        return self.session.engine.query(sql, self.parameters)

    def client_file(self, name):
        self.files.append(name)
        return self.session.files_received.get(name)

    def column(self):
        tokens, path = self.tokens, [self.tokens.next()]
        while tokens.take("."):
            path.append(tokens.next())
        if path[-1].kind not in ("word", "name"):
            tokens.fail()
        *_, alias, name = None, *(token.text for token in path)
        if name == "nextval" and (sequence := self.session.database.sequences.get(alias)):
            # One value for the statement, which is right for a single row only.
            return self.constant(None if self.bound is None else sequence.draw(), BIGINT)
        for scope in reversed(self.scopes):
            found = [
                item
                for source, items, hidden in scope
                for item in items + hidden
                if item.name == name and alias in (None, source)
            ]
            if found[1:]:
                raise SqlError(-324, name)
            if found:
                return found[0]
        raise SqlError(-857 if name == "rowid" and self._has_fragments else -217, name)

    def subquery(self):
        """The opening bracket has been read."""
        sql, items = self.select()
        self.tokens.expect(")")
        return self.computed(sql, items[0].type)

    def select(self):
        """SQL whose columns are c0, c1 and so on, and the expressions that they hold."""
        tokens, depth = self.tokens, len(self.scopes)
        limit, distinct, items, rest = self._core()
        parts, order = [("", distinct, items, rest)], ""
        while operator := tokens.take(*_UNIONS):
            parts.append((operator, *self._core()[1:]))
        if any(len(part[2]) != len(items) for part in parts):
            raise SqlError(-317)
        columns = zip(*(part[2] for part in parts), strict=True)
        columns = [self.alike(column, exactly=True) for column in columns]
        if tokens.take("order by"):
            order = " order by " + ", ".join(tokens.listed(lambda: self._ordering(items)))
        if tokens.take("limit"):
            limit[0] = self._count()
        tokens.take("for update", "for read only")
        del self.scopes[depth:]
        sql = ""
        for at, (operator, distinct, _, rest) in enumerate(parts):
            listed = ", ".join(f"{each[at].collated} as c{n}" for n, each in enumerate(columns))
            sql += f" {operator} select {distinct} {listed} {rest}"
        sql += order + (" limit {} offset {}".format(*limit) if limit != ["-1", "0"] else "")
        types = (column[0].type or STRING for column in columns)
        return sql, [item._replace(type=type_) for item, type_ in zip(items, types, strict=True)]

    def _core(self):
        tokens, limit = self.tokens, ["-1", "0"]
        tokens.expect("select")
        while tokens.sees("skip", "first", "limit") and tokens.peek(1).kind in ("number", "mark"):
            which = tokens.next().text == "skip"
            limit[which] = self._count()
        distinct = "distinct" if tokens.take("distinct", "unique") else ""
        # The select list cannot be typed before the tables are known.
        start = tokens.at
        while not tokens.take("from"):
            tokens.skip()
        self.scopes.append([])
        rest = f"from {self._joined_sources()}{self.where()}"
        end, tokens.at = tokens.at, start
        items = [item for group in tokens.listed(self._items) for item in group]
        tokens.expect("from")
        tokens.at = end
        if tokens.take("group by"):
            rest += " group by " + ", ".join(tokens.listed(lambda: self._key(items)))
        if tokens.take("having"):
            rest += f" having {self.expression().sql}"
        return limit, distinct, items, rest

    def _count(self):
        token = self.tokens.next()
        if token.kind == "mark":
            return str(int(self.bound[int(token.text)][0])) if self.bound else "1"
        return token.text if token.text.isdigit() else self.tokens.fail()

    def where(self):
        return f" where {self.expression().sql}" if self.tokens.take("where") else ""

    def _items(self):
        tokens, alias = self.tokens, None
        if tokens.sees(".", ahead=1) and tokens.sees("*", ahead=2):
            alias = tokens.name()
            tokens.next()
        if tokens.take("*"):
            scope = self.scopes[-1]
            return [item for name, items, _ in scope if alias in (None, name) for item in items]
        item = self.expression()
        return [item._replace(name=self._alias() or item.name)]

    def _alias(self):
        tokens = self.tokens
        named = tokens.peek().kind in ("word", "name") and not tokens.sees(*_NOT_ALIASES)
        return tokens.name() if tokens.take("as") or named else None

    def _key(self, items):
        tokens, names = self.tokens, [item.name for item in items]
        if tokens.peek().kind == "number":
            return str(tokens.integer())
        if tokens.peek().text in names and not tokens.sees(*".(+-*/", "::", "||", ahead=1):
            return str(names.index(tokens.name()) + 1)
        return self.expression().collated

    def _ordering(self, items):
        key, take = self._key(items), self.tokens.take
        return f"{key} {take('asc', 'desc') or ''} {take('nulls first', 'nulls last') or ''}"

    def _joined_sources(self):
        sql = self.source()
        while join := self.tokens.take(",", *_JOINS):
            sql += f" {join} {self.source()}"
            if self.tokens.take("on"):
                sql += f" on {self.expression().sql}"
        return sql

    def source(self):
        tokens, session = self.tokens, self.session
        if tokens.take("("):
            sql, items = self.select()
            tokens.expect(")")
            return self._derived(None, sql, items)
        database, owner, name = tokens.qualified()
        database = session.database_named(database)
        is_running = self.bound is not None
        if system := catalog.load(session, database, owner, name, fill=is_running):
            return self._enter(name, *system)
        table = session.table(database.name, owner, name)
        if table.view:
            self.tokens = Tokens(table.view, session.delimident)
            sql, items = self.select()
            self.tokens = tokens
            named = zip(items, table.columns, strict=True)
            return self._derived(name, sql, [item._replace(name=c.name) for item, c in named])
        self.tables_read.add(table)
        return self.enter_table(table, locks.readable_rows(session, table) if is_running else None)

    def enter_table(self, table, rows=None):
        """A statement that changes rows meets the locks on those alone, when it claims them."""
        rows = rows or locks.last_committed_rows(self.session, table)
        columns = [(column.name, column.type, column.slot) for column in table.columns]
        rowid = "rowid", BIGINT if table.last_rowid >> 32 else INTEGER, "rowid"
        self._has_fragments |= bool(table.fragments)
        return self._enter(table.name, rows, columns, [] if table.fragments else [rowid])

    def _derived(self, name, sql, items):
        columns = [(item.name, item.type, f"c{n}") for n, item in enumerate(items)]
        return self._enter(name, f"({sql})", columns)

    def _enter(self, name, sql, columns, hidden=()):
        name, tokens = self._alias() or name, self.tokens
        if tokens.sees("("):
            renamed = zip(tokens.bracketed(tokens.name), columns, strict=True)
            columns = [(new, *column[1:]) for new, column in renamed]
        self._sources += 1
        alias = f"s{self._sources}"
        items = [Expression(f"{alias}.{slot}", t, n) for n, t, slot in (*columns, *hidden)]
        self.scopes[-1].append((name, items[: len(columns)], items[len(columns) :]))
        return f"{sql} as {alias}"
