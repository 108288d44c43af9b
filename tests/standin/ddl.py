"""CREATE, DROP, ALTER and RENAME. They take effect at once. A rollback undoes only DROP TABLE."""

from tests.standin.definitions import TableEditor, add_index, drop_table, new_table
from tests.standin.locks import lock_catalog_rows, require_unused
from tests.standin.schema import DEFAULT_LOCALE, Database, Index, Sequence
from tests.standin.tokens import SqlError

_REPLICATED = -19816


def _unused(session, table):
    require_unused(session, table)
    lock_catalog_rows(session, table)
    return table


def update_statistics(compiler):
    tokens, session = compiler.tokens, compiler.session
    tokens.take("low", "medium", "high")
    tables = session.database_named(None).tables.values()
    if tokens.take("for table"):
        tables = [session.table(*tokens.qualified())]
    for table in tables:
        lock_catalog_rows(session, table)
        table.version += 1


def _altered(compiler):
    return _unused(compiler.session, compiler.session.table(*compiler.tokens.qualified()))


def _refuse_if_captured(table):
    if table.full_row_logging:
        raise SqlError(_REPLICATED, table.name)


def create(compiler):
    tokens, session = compiler.tokens, compiler.session
    kind = tokens.expect(
        *("database", "table", "raw table", "standard table", "view", "trigger"),
        *("index", "unique index", "distinct index", "sequence", "procedure", "function"),
    )
    optional = tokens.take("if not exists")
    _, owner, name = tokens.qualified()
    if kind == "database":
        return _create_database(session, tokens, name, optional)
    if kind == "trigger":
        event = tokens.expect("insert", "update", "delete", "select")
        while not tokens.take("on"):
            tokens.skip()
        session.table(*tokens.qualified()).triggers[name] = event[0].upper()
    elif kind == "sequence":
        _create_sequence(session, tokens, owner or session.user, name)
    elif kind in ("procedure", "function"):
        session.database_named(None).routines[name] = owner or session.user, kind == "procedure"
    elif kind.endswith("index"):
        _create_index(compiler, name, kind != "index", optional)
    elif not (optional and name in session.database_named(None).tables):
        _create_table(compiler, owner, name, kind)
    return None


def _create_database(session, tokens, name, optional):
    engine = session.engine
    if tokens.take("in"):
        tokens.name()
    mode = tokens.take("with log mode ansi", "with log", "with buffered log") or ""
    tokens.finish()
    if name not in engine.databases:
        locale = session.locale or DEFAULT_LOCALE
        modes = {"ansi": "ansi" in mode, "buffered": "buffered" in mode}
        engine.databases[name] = Database(
            name, engine.partnum(), locale, bool(mode), session.user, **modes
        )
    elif not optional:
        raise SqlError(-330, name, -100)
    session.open(name)


def _create_sequence(session, tokens, owner, name):
    database, given = session.database_named(None), {}
    while tokens.peek().kind != "end":
        word = tokens.name()
        if word in ("increment", "start", "minvalue", "maxvalue", "cache"):
            tokens.take("by", "with")
            given[word] = -tokens.integer() if tokens.take("-") else tokens.integer()
        else:
            given[word] = True
    step = given.get("increment", 1)
    lowest = given.get("minvalue", 1 if step > 0 else 1 - 2**63)
    highest = given.get("maxvalue", 2**63 - 1 if step > 0 else -1)
    start = given.get("start", lowest if step > 0 else highest)
    cache = 1 if "nocache" in given else given.get("cache", 20)
    database.last_tabid += 1
    database.sequences[name] = Sequence(
        *(str(owner), name, database.last_tabid, session.engine.partnum()),
        *(start, step, lowest, highest, "cycle" in given, cache, start),
    )


def grant(compiler):
    """It is listed, and not enforced."""
    tokens = compiler.tokens
    while tokens.peek().kind != "end" and not tokens.take("on"):
        tokens.skip()
    if tokens.peek().kind != "end":
        table = compiler.session.table(*tokens.qualified())
        tokens.expect("to")
        table.grantees.add(tokens.next().text)


def _create_table(compiler, owner, name, kind):
    tokens, session = compiler.tokens, compiler.session
    table = new_table(session, owner, name)
    table.raw = kind == "raw table"
    try:
        if kind == "view":
            names = tokens.bracketed(tokens.name) if tokens.sees("(") else []
            tokens.expect("as")
            table.view = tokens.sql[tokens.peek().start :]
            editor = TableEditor(compiler, table)
            for place, item in enumerate(compiler.select()[1]):
                editor.attach(names[place] if names else item.name, item.type)
        else:
            TableEditor(compiler, table).add()
            _storage_options(session.engine, tokens, table)
    except SqlError:
        drop_table(session.engine, table)
        raise


def _storage_options(engine, tokens, table):
    fragmented = False
    while tokens.peek().kind != "end":
        if tokens.take("fragment by", "partition by"):
            fragmented = True
            if tokens.take("range"):
                (column,) = tokens.bracketed(tokens.name)
                if tokens.take("interval"):
                    table.interval = table.column(column), tokens.bracketed(tokens.integer)[0]
        elif fragmented and tokens.take("partition"):
            table.fragments[tokens.name()] = engine.partnum()
        else:
            tokens.skip()
    if fragmented and not table.fragments:
        table.fragments = {f"part{n}": engine.partnum() for n in range(2)}


def _create_index(compiler, name, unique, optional):
    tokens, descending, columns, functions = compiler.tokens, [], [], {}
    tokens.expect("on")
    table = _altered(compiler)

    def part():
        word = tokens.name()
        if tokens.sees("("):
            functions[len(columns)] = [table.column(n) for n in tokens.bracketed(tokens.name)]
        columns.append(
            functions[len(columns)][0] if len(columns) in functions else table.column(word)
        )
        if tokens.take("asc", "desc") == "desc":
            descending.append(columns[-1].slot)

    tokens.bracketed(part)
    if not any(index.name == name for index in table.indexes):
        add_index(
            compiler.session.engine,
            table,
            Index(name, columns, unique, tuple(descending), functions),
        )
    elif not optional:
        raise SqlError(-316, name)


def drop(compiler):
    tokens, session = compiler.tokens, compiler.session
    kind = tokens.expect("database", "table", "view", "index", "trigger", "sequence")
    optional = tokens.take("if exists")
    path = tokens.qualified()
    try:
        if kind == "database":
            _drop_database(session, session.engine.database(path[2]))
        elif kind == "sequence":
            if not session.database_named(None).sequences.pop(path[2], None):
                raise SqlError(-206, path[2])
        elif kind in ("table", "view"):
            _drop_table(session, _unused(session, session.table(*path)))
        else:
            _drop_from_table(session.database_named(None), kind, path[2])
    except SqlError as error:
        if not (optional and error.code in (-329, -206, -319, -634)):
            raise


def _drop_table(session, table):
    if session.transaction:
        session.transaction.dropped.append(table.database.tables.pop(table.name))
    else:
        drop_table(session.engine, table)


def _drop_database(session, database):
    if session.database is database:
        raise SqlError(-359, database.name)
    for table in [_unused(session, table) for table in database.tables.values()]:
        drop_table(session.engine, table)
    del session.engine.databases[database.name]


def _drop_from_table(database, kind, name):
    for table in database.tables.values():
        if kind == "trigger" and table.triggers.pop(name, None):
            return
        if kind == "index" and any(index.name == name for index in table.indexes):
            table.indexes = [index for index in table.indexes if index.name != name]
            return
    raise SqlError(-319 if kind == "index" else -634, name)


def alter(compiler):
    tokens = compiler.tokens
    kind = tokens.expect("table", "fragment on table")
    table = _altered(compiler)
    if kind != "table":
        _alter_fragment(compiler, table)
    elif tokens.take("type"):
        table.raw = tokens.bracketed(tokens.name) == ["raw"]
    elif not tokens.take("lock mode"):
        _refuse_if_captured(table)
        editor = TableEditor(compiler, table)
        actions = {"add": editor.add, "drop": editor.drop, "modify": editor.modify}
        tokens.listed(lambda: actions[tokens.expect(*actions)]())
        tokens.finish()
    table.version += 65536


def _alter_fragment(compiler, table):
    tokens, session = compiler.tokens, compiler.session
    if tokens.expect("attach", "detach") == "attach":
        consumed = [other for other in tokens.listed(lambda: _attached(compiler)) if other != table]
        table.fragments = table.fragments or {table.name: table.partnum}
        for other in consumed:
            table.fragments[other.name] = other.partnum
            drop_table(session.engine, other)
        return
    tokens.take("partition")
    fragment = tokens.name()
    if fragment not in table.fragments:
        raise SqlError(-862, fragment)
    editor = TableEditor(compiler, new_table(session, *tokens.qualified()[1:]))
    for column in table.columns:
        editor.attach(column.name, column.type)
    del table.fragments[fragment]


def _attached(compiler):
    table, tokens = _altered(compiler), compiler.tokens
    while tokens.peek().kind != "end" and not tokens.sees(","):
        tokens.skip()
    return table


def rename(compiler):
    tokens, session = compiler.tokens, compiler.session
    kind = tokens.expect("table", "column")
    path = [tokens.next().text]
    while tokens.take("."):
        path.append(tokens.name())
    column = path.pop() if kind == "column" else None
    table = _unused(session, session.table(*[None, None, *path][-3:]))
    _refuse_if_captured(table)
    tokens.expect("to")
    name, tables = tokens.name(), table.database.tables
    if column:
        table.column(column).name = name
    elif name in tables:
        raise SqlError(-310, name)
    else:
        tables[name] = tables.pop(table.name)
        table.name = name
    table.version += 65536
