"""Reads a statement that changes one row, as oni or the Log Ripper writes it."""

from collections.abc import Iterable
from typing import NamedTuple

from oni_shared.core.image import Row
from oni_shared.record import Op
from oni_shared.schema import Table
from oni_shared.sql.images import image_value
from oni_shared.sql.literals import Form, Literal, read_literal, refuse_truncated
from oni_shared.sql.tokens import Cursor, SqlError, Token, tokenize

Literals = dict[str, Literal]


class RowStatement(NamedTuple):
    """What a statement says by itself. `before` is its WHERE clause."""

    op: Op
    owner: str | None
    table: str
    before: Literals | None
    after: Literals | None

    def images(self, table: Table, encoding: str = "utf-8") -> tuple[Row | None, Row | None]:
        """The old and the new row, in the form that the topic gives them."""
        return _image(self.before, table, encoding), _image(self.after, table, encoding)


def parse_change(sql: str, table: Table) -> tuple[Op, Row | None, Row | None]:
    """The inverse of `StatementWriter`, but for large objects in the old row."""
    statement = read_row_statement(tokenize(sql))
    if statement.table != table.name:
        raise SqlError(1, f"the statement changes {statement.table}, not {table.name}")
    return statement.op, *statement.images(table)


def read_row_statement(tokens: Iterable[Token]) -> RowStatement:
    tokens = list(tokens)
    refuse_truncated(tokens)
    cursor = Cursor(tokens)
    op = read_op(cursor)
    if op is None:
        raise cursor.expected("INSERT, UPDATE, DELETE or TRUNCATE")
    owner, table = cursor.table_name()
    before = after = None
    if op is Op.INSERT:
        after = _inserted(cursor)
    elif op is Op.UPDATE:
        cursor.expect("set")
        after = _by_name(cursor.listed(lambda: _equality(cursor)))
    if op in (Op.UPDATE, Op.DELETE):
        cursor.expect("where")
        is_bare = cursor.accept("1", "=", "1")
        before = {} if is_bare else _by_name(cursor.listed(lambda: _condition(cursor), "and"))
    if not cursor.done:
        raise cursor.expected("the end of the statement")
    return RowStatement(op, owner, table, before, after)


def read_op(cursor: Cursor) -> Op | None:
    """Takes the words before the table's name."""
    if cursor.accept("insert", "into"):
        return Op.INSERT
    if cursor.accept("update"):
        return Op.UPDATE
    if cursor.accept("delete", "from") or cursor.accept("delete"):
        return Op.DELETE
    if cursor.accept("truncate", "table") or cursor.accept("truncate"):
        return Op.TRUNCATE
    return None


def _inserted(cursor: Cursor) -> Literals:
    cursor.expect("(")
    names = cursor.listed(cursor.name)
    cursor.expect(")", "values", "(")
    values = cursor.listed(lambda: _literal(cursor))
    if len(names) != len(values):
        raise cursor.error(f"{len(names)} column(s) are given {len(values)} value(s)")
    cursor.expect(")")
    return _by_name(zip(names, values, strict=True))


def _literal(cursor: Cursor) -> Literal:
    if (literal := read_literal(cursor)) is None:
        raise cursor.expected("a literal value")
    return literal


def _equality(cursor: Cursor) -> tuple[str, Literal]:
    name = cursor.name()
    cursor.expect("=")
    return name, _literal(cursor)


def _condition(cursor: Cursor) -> tuple[str, Literal]:
    if cursor.peek(1).text == "=":
        name, literal = _equality(cursor)
        if literal.form is Form.NULL:
            raise SqlError(literal.line, f"{name} = NULL matches no row. Write {name} IS NULL")
        return name, literal
    line, name = cursor.peek().line, cursor.name()
    if not cursor.accept("is", "null"):
        raise cursor.expected("'=' or IS NULL")
    return name, Literal(Form.NULL, None, line)


def _by_name(pairs: Iterable[tuple[str, Literal]]) -> Literals:
    literals: Literals = {}
    for name, literal in pairs:
        if name in literals:
            raise SqlError(literal.line, f"column {name} is named twice")
        literals[name] = literal
    return literals


def _image(literals: Literals | None, table: Table, encoding: str) -> Row | None:
    if literals is None:
        return None
    row = {}
    for name, literal in literals.items():
        if name not in table.types:
            raise SqlError(literal.line, f"{table.full_name} has no column {name}")
        try:
            row[name] = image_value(literal, table.types[name], encoding)
        except SqlError as error:
            raise SqlError(error.line, f"column {name}: {error.reason}") from None
    return row
