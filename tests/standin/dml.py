"""INSERT, UPDATE, DELETE, MERGE and TRUNCATE.

Each compiles its statement and returns a function that carries it out in a transaction and
returns the number of rows.
"""

from tests.standin.datatypes import BYTE, SERIALS
from tests.standin.schema import encoding_of
from tests.standin.tokens import SqlError, Tokens
from tests.standin.values import converter


def _target(compiler):
    table = compiler.session.table(*compiler.tokens.qualified())
    if table.view:
        raise SqlError(-302, table.name)
    return table


def default_of(compiler, column):
    tokens, compiler.tokens = compiler.tokens, Tokens(column.default or "null", delimident=False)
    item, compiler.tokens = compiler.sum(), tokens
    return item


def _assigner(engine, table, column, source):
    """A function that makes a value fit for a column."""
    encoding = encoding_of(table.database.locale)
    if column.type.family == "smart" and source and source.family != "smart":
        content = converter(source, BYTE, encoding)
        return lambda value: None if value is None else engine.store_object(content(value))
    return converter(source, column.type, encoding)


def _refuse_bound_null(compiler, column, item):
    is_object = column.type.family in ("simple", "smart")
    if (
        is_object
        and item.is_bound_null
        and not compiler.session.engine.traits.takes_bound_null_object
    ):
        raise SqlError(-617)


def _refuse_nulls(table, column, values):
    if column.not_null and None in values:
        raise SqlError(-391, f"{table.name}.{column.name}")


def _numbered(session, table, column, values):
    for value in values:
        following = table.serials.get(column.slot, 1)
        value = following if value == 0 else value
        if value is not None:
            table.serials[column.slot] = max(following, value + 1)
            session.last_serial = value % 2**31
        yield value


def _insert_rows(compiler, transaction, table, columns, items, rows):
    """Work column by column, which is much the quickest way through a million rows."""
    engine, count, filled = transaction.engine, len(rows), []
    for column in table.columns:
        if column in columns:
            at = columns.index(column)
            _refuse_bound_null(compiler, column, items[at])
            source, values = items[at].type, [row[at] for row in rows]
        elif column.type.name in SERIALS:
            source, values = column.type, [0] * count
        else:
            default = default_of(compiler, column)
            source, values = default.type, [default.value] * count
        values = list(map(_assigner(engine, table, column, source), values))
        if column.type.name in SERIALS:
            values = list(_numbered(compiler.session, table, column, values))
        _refuse_nulls(table, column, values)
        filled.append(values)
    rowids = range(table.last_rowid + 1, table.last_rowid + 1 + count)
    table.last_rowid += count
    transaction.write(table, [], [*zip(rowids, [transaction.number] * count, *filled, strict=True)])
    return count


def _insertion(compiler, table, rest=""):
    tokens, columns = compiler.tokens, list(table.columns)
    if tokens.sees("("):
        columns = [table.column(name) for name in tokens.bracketed(tokens.name)]
    if tokens.take("values"):
        items = tokens.bracketed(compiler.expression)
        sql = f"select {', '.join(item.sql for item in items)} {rest}"
    else:
        sql, items = compiler.select()
        items = [i._replace(type=None) if i.constant and i.value is None else i for i in items]
    if len(items) != len(columns):
        raise SqlError(-236)

    def prepare():
        rows = compiler.run(sql)
        return lambda transaction: _insert_rows(compiler, transaction, table, columns, items, rows)

    return prepare


def insert(compiler):
    compiler.tokens.expect("into")
    prepare = _insertion(compiler, _target(compiler))
    return lambda transaction: prepare()(transaction)


def _assignments(compiler, table):
    tokens = compiler.tokens

    def column():
        return table.column(tokens.qualified()[2])

    def assignment():
        several = tokens.sees("(")
        columns = tokens.bracketed(column) if several else [column()]
        tokens.expect("=")
        items = tokens.bracketed(compiler.expression) if several else [compiler.expression()]
        return zip(columns, items, strict=True)

    tokens.expect("set")
    assigned = dict(pair for pairs in tokens.listed(assignment) for pair in pairs)
    for target in assigned:
        if target.type.name in SERIALS:
            raise SqlError(-232, target.name)
    return assigned


def _change(compiler, table, assigned, rest):
    """Update the rows of the first source in `rest`, or with nothing assigned delete them."""
    sql = f"select {', '.join(['s1.rowid', *(item.sql for item in assigned.values())])} {rest}"

    def run(transaction):
        found = compiler.run(sql)
        old, by_rowid = transaction.claim(table, found), {row[0]: row for row in found}
        new = [[row[0], transaction.number, *row[2:]] for row in old] if assigned else []
        for at, (column, item) in enumerate(assigned.items(), 1):
            _refuse_bound_null(compiler, column, item)
            assign = _assigner(transaction.engine, table, column, item.type)
            place = 2 + table.columns.index(column)
            for row in new:
                row[place] = assign(by_rowid[row[0]][at])
            _refuse_nulls(table, column, [row[place] for row in new])
        transaction.write(table, old, new)
        return len(old)

    return run


def update(compiler):
    table = _target(compiler)
    source = compiler.enter_table(table)
    assigned = _assignments(compiler, table)
    return _change(compiler, table, assigned, f"from {source}{compiler.where()}")


def delete(compiler):
    compiler.tokens.take("from")
    table = _target(compiler)
    return _change(compiler, table, {}, f"from {compiler.enter_table(table)}{compiler.where()}")


def merge(compiler):
    tokens, change, prepare = compiler.tokens, None, None
    tokens.expect("into")
    table = _target(compiler)
    target = compiler.enter_table(table)
    tokens.expect("using")
    source = compiler.source()
    tokens.expect("on")
    match = compiler.expression().sql
    while tokens.take("when"):
        if tokens.take("not matched then insert"):
            unmatched = f"from {source} where not exists (select 1 from {target} where {match})"
            prepare = _insertion(compiler, table, unmatched)
        else:
            deleting = tokens.expect("matched then update", "matched then delete")[-6:] == "delete"
            assigned = {} if deleting else _assignments(compiler, table)
            change = _change(compiler, table, assigned, f"from {source} join {target} on {match}")

    def run(transaction):
        add = prepare and prepare()
        return sum(action(transaction) for action in (change, add) if action)

    return run


def truncate(compiler):
    compiler.tokens.take("table")
    table = _target(compiler)
    compiler.tokens.take("drop storage", "reuse storage")

    def run(transaction):
        transaction.lock(table, exclusive=True)
        _change(compiler, table, {}, f"from {table.rows} as s1")(transaction)
        return 0

    return run
