"""The columns and constraints of CREATE TABLE and ALTER TABLE."""

import re

from tests.standin.datatypes import SERIALS, parse_type, spelled
from tests.standin.dml import default_of
from tests.standin.locks import lock_catalog_rows
from tests.standin.queries import Compiler
from tests.standin.schema import Column, Constraint, Index, Table
from tests.standin.tokens import SqlError, Tokens

_KEYS = {"primary key": "P", "unique": "U", "distinct": "U", "foreign key": "R", "references": "R"}


def new_table(session, owner, name):
    database, engine = session.database_named(None), session.engine
    if name in database.tables:
        raise SqlError(-310, name)
    database.last_tabid += 1
    owner = database.owner_named(owner) or session.user
    table = Table(database, owner, name, database.last_tabid, engine.partnum())
    table.last_rowid += engine.traits.has_large_tables << 32
    lock_catalog_rows(session, table)
    for rows in (table.rows, table.replaced):
        engine.query(f"create table {rows} (rowid integer primary key, writer)")
    database.tables[name] = table
    return table


def drop_table(engine, table):
    del table.database.tables[table.name]
    engine.discard(table)


def add_index(engine, table, index):
    slots = ", ".join(column.slot for column in index.columns)
    if index.is_enforced and engine.query(
        f"select 1 from {table.rows} group by {slots} having count(*) > 1"
    ):
        raise SqlError(-371, isam=-100)
    for rows in (table.rows, table.replaced):
        engine.query(f"create index index{next(engine.numbers)} on {rows} ({slots})")
    table.indexes.append(index)
    return index


class TableEditor:
    def __init__(self, compiler, table):
        self.compiler, self.table = compiler, table
        self.tokens, self.engine = compiler.tokens, compiler.session.engine

    def attach(self, name, type_):
        column = Column(name, type_, f"c{next(self.engine.numbers)}")
        for rows in (self.table.rows, self.table.replaced):
            self.engine.query(f"alter table {rows} add {column.slot} collate {type_.collation}")
        self.table.columns += (column,)
        return column

    def add(self):
        self.tokens.take("constraint")
        self._each(self._element)

    def drop(self):
        if self.tokens.take("constraint"):
            self._each(self._drop_constraint)
        else:
            self._each(lambda: self._rebuild(self.table.column(self.tokens.name()), None))

    def modify(self):
        self._each(self._modify_column)

    def _each(self, action):
        return self.tokens.bracketed(action) if self.tokens.sees("(") else action()

    def _element(self):
        tokens, table = self.tokens, self.table
        if kind := tokens.take("primary key", "unique", "distinct", "foreign key"):
            columns = [table.column(name) for name in tokens.bracketed(tokens.name)]
            if kind == "foreign key":
                tokens.expect("references")
            self._constrain(_KEYS[kind], columns)
        elif not self._check_constraint():
            name = tokens.name()
            if any(column.name == name for column in table.columns):
                raise SqlError(-328, name)
            column = self.attach(name, self._type())
            self._options(column)
            default = self.compiler.cast(default_of(self.compiler, column), column.type)
            self.compiler.run(f"update {table.rows} set {column.slot} = {default.sql}")
            if tokens.take("before"):
                at = table.columns.index(table.column(tokens.name()))
                self._reorder((*table.columns[:at], column, *table.columns[at:-1]))

    def _type(self):
        type_ = parse_type(self.tokens)
        is_floating = type_.name == "decimal" and type_.length % 256 == 255
        if is_floating and self.table.database.ansi:
            return spelled(f"decimal({type_.length // 256},0)")
        return type_

    def _check_constraint(self):
        if found := self.tokens.take("check ("):
            compiler = Compiler(self.compiler.session, Tokens("", delimident=False), [])
            compiler.enter_table(self.table)
            compiler.tokens = self.tokens
            start, condition = self.tokens.peek().start, compiler.expression().sql
            text = f"({self.tokens.sql[start : self.tokens.peek().start]} )"
            self.tokens.expect(")")
            name = self._constraint_name() or f"c{self.table.tabid}_{next(self.engine.numbers)}"
            self.table.checks[name] = (condition, compiler.parameters, text)
        return found

    def _options(self, column):
        tokens = self.tokens
        column.not_null, column.default = column.type.name in SERIALS, None
        if column.not_null and tokens.sees("("):
            self.table.serials[column.slot] = tokens.bracketed(tokens.integer)[0]
        while True:
            if tokens.take("default"):
                start = tokens.peek().start
                self.compiler.cast(self.compiler.sum(), column.type)
                column.default = tokens.sql[start : tokens.peek().start].strip()
            elif tokens.take("not null"):
                column.not_null = True
                self._constraint_name()
            elif kind := tokens.take(*_KEYS):
                self._constrain(_KEYS[kind], [column])
            elif tokens.take("in"):
                tokens.name()
            elif not (tokens.take("null") or self._check_constraint()):
                return

    def _constraint_name(self):
        return self.tokens.take("constraint") and self.tokens.qualified()[2]

    def _constrain(self, kind, columns):
        table, number = self.table, next(self.engine.numbers)
        if kind == "P" and any(key.kind == "P" for key in table.constraints):
            raise SqlError(-704, table.name)
        reference = self._reference() if kind == "R" else ()
        name = self._constraint_name() or f"{'r' if reference else 'u'}{table.tabid}_{number}"
        fitting = (i for i in table.indexes if i.columns == columns and (i.unique or reference))
        index = next(fitting, None) or add_index(
            self.engine, table, Index(f" {table.tabid}_{number}", columns, not reference)
        )
        table.constraints.append(Constraint(number, name, kind, index, *reference))
        for column in columns:
            column.not_null |= kind == "P"

    def _reference(self):
        tokens = self.tokens
        parent = self.compiler.session.table(*tokens.qualified())
        names = tokens.bracketed(tokens.name) if tokens.sees("(") else None
        for key in parent.constraints:
            named = key.kind != "R" and [column.name for column in key.index.columns] == names
            if named or (key.kind == "P" and not names):
                return parent, key, bool(tokens.take("on delete cascade"))
        raise SqlError(-297, parent.name)

    def _drop_constraint(self):
        name, table = self.tokens.qualified()[2], self.table
        key = next((key for key in table.constraints if key.name == name), None)
        if key:
            self._remove(key)
        elif not table.checks.pop(name, None):
            raise SqlError(-623, name)

    def _remove(self, key):
        table = self.table
        table.constraints.remove(key)
        if key.index.name[0] == " " and all(k.index is not key.index for k in table.constraints):
            table.indexes.remove(key.index)
        for child, reference in table.referrers():
            if reference.parent_key is key:
                child.constraints.remove(reference)

    def _modify_column(self):
        old = self.table.column(self.tokens.name())
        new = Column(old.name, self._type(), old.slot)
        self._rebuild(old, new)
        self._options(new)

    def _rebuild(self, old, new):
        """Replace or drop a column. The log keeps the old one, to read older rows by."""
        table = self.table
        columns = tuple(filter(None, (new if each is old else each for each in table.columns)))
        uses = re.compile(rf"s1\.{old.slot}\b").search
        table.checks = {name: check for name, check in table.checks.items() if not uses(check[0])}
        value = self.compiler.computed(old.slot, old.type)
        sources = {old.slot: self.compiler.cast(value, new.type).sql} if new else {}
        self._reorder(columns, sources, dropped=None if new else old)
        for index in table.indexes:
            index.columns = [new if column is old else column for column in index.columns]

    def _reorder(self, columns, sources=None, dropped=None):
        table, query = self.table, self.engine.query
        selected = ", ".join((sources or {}).get(column.slot, column.slot) for column in columns)
        content = self.compiler.run(f"select rowid, writer, {selected} from {table.rows}")
        for key in [key for key in table.constraints if dropped in key.index.columns]:
            if key in table.constraints:
                self._remove(key)
        slots = ", ".join(f"{column.slot} collate {column.type.collation}" for column in columns)
        for rows in (table.rows, table.replaced):
            query(f"drop table {rows}")
            query(f"create table {rows} (rowid integer primary key, writer, {slots})")
        self.engine.insert(table.rows, content)
        table.columns, indexes, table.indexes = columns, table.indexes, []
        for index in indexes:
            if dropped not in index.columns:
                add_index(self.engine, table, index)
