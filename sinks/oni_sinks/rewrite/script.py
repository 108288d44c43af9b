"""Rewrites a script of Informix statements, for the tables that `oni ddl` and the sink create."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from oni_shared.errors import OniError
from oni_shared.record import Op
from oni_shared.schema import Table
from oni_shared.sql.literals import refuse_truncated
from oni_shared.sql.statements import read_op
from oni_shared.sql.tokens import Cursor, SqlError, Token, TokenKind, split_statements, tokenize
from oni_sinks.dialects.base import Dialect
from oni_sinks.dialects.storage import MisfitError
from oni_sinks.rewrite.constants import NEEDS_SCHEMA, Constants
from oni_sinks.rewrite.draft import Draft
from oni_sinks.rewrite.expressions import Expressions

# The other engines open a transaction with its first statement.
_BEGIN = {
    **dict.fromkeys(("postgres", "sqlite"), "BEGIN"),
    **dict.fromkeys(("mysql", "mariadb"), "START TRANSACTION"),
    "mssql": "BEGIN TRANSACTION",
    "informix": "BEGIN WORK",
}


class Translator:
    def __init__(
        self, dialect: Dialect, tables: Iterable[Table] | None = None, encoding: str = "utf-8"
    ) -> None:
        """`encoding` is that of text written in hex."""
        self._dialect = dialect
        self._constants = Constants(dialect, encoding)
        self._column_types = cache(dialect.column_types)
        self._has_schema = tables is not None
        self._tables: dict[str, list[Table]] = defaultdict(list)
        for table in tables or ():
            self._tables[table.name].append(table)
        self._owners: dict[str, str] = {}

    def translate(self, script: str) -> Iterator[str]:
        """Each whole statement, with its layout. Raises SqlError at the first that it cannot."""
        for tokens in split_statements(_with_sure_line_ends(tokenize(script))):
            refuse_truncated(tokens)
            draft = Draft(tokens)
            try:
                if draft.cursor.done:
                    draft.drop()
                else:
                    self._statement(draft)
            except SqlError:
                raise
            except MisfitError as misfit:
                raise draft.cursor.error(f"{self._dialect.name} {misfit}") from None
            except OniError as error:
                raise draft.cursor.error(str(error).rstrip(".")) from None
            yield str(draft)

    def _statement(self, draft: Draft) -> None:
        cursor = draft.cursor
        if (op := read_op(cursor)) is not None:
            self._change(draft, op)
        elif cursor.accept("begin"):
            cursor.accept("work")
            if begin := _BEGIN.get(self._dialect.name):
                draft.replace(0, begin)
            else:
                draft.drop()
        elif cursor.at("commit") or cursor.at("rollback"):
            word = cursor.take().text.upper()
            cursor.accept("work")
            draft.replace(0, f"{word} WORK" if self._dialect.name == "informix" else word)
        elif cursor.peek().text.lower() in ("create", "alter", "drop"):
            raise cursor.error("DDL is not translated here. Use oni ddl for it")
        else:
            raise cursor.expected("INSERT, UPDATE, DELETE, TRUNCATE, BEGIN, COMMIT or ROLLBACK")
        if not cursor.done:
            raise cursor.expected("';'")

    def _change(self, draft: Draft, op: Op) -> None:
        cursor, dialect = draft.cursor, self._dialect
        start = cursor.position
        name, table = self._table(cursor)
        quoted = dialect.quote(dialect.fold(name))
        if op is Op.TRUNCATE:
            draft.replace(0, dialect.truncate.format(quoted))
            return
        if table is None and dialect.name == "sqlite":
            reason = (
                f"sqlite keeps decimals and times as text, in their column's form. {NEEDS_SCHEMA}"
            )
            raise SqlError(cursor.peek(-1).line, reason)
        # Only Informix can do without the FROM.
        draft.replace(start, f"FROM {quoted}" if op is Op.DELETE and start == 1 else quoted)
        column_types = self._column_types(table) if table else {}
        expressions = Expressions(draft, dialect, self._constants, table, column_types)
        if op is Op.INSERT:
            _insert(cursor, expressions, list(column_types))
            return
        if op is Op.UPDATE:
            cursor.expect("set")
            cursor.listed(expressions.assignment)
        if cursor.accept("where"):
            expressions.condition()

    def _table(self, cursor: Cursor) -> tuple[str, Table | None]:
        line = cursor.peek().line
        if cursor.peek(1).text in (":", "@"):
            raise cursor.error("the table is named with its database. Remove that prefix")
        owner, name = cursor.table_name()
        if owner is not None and (first := self._owners.setdefault(name, owner)) != owner:
            raise SqlError(line, f"{first}.{name} and {owner}.{name} would land in one table")
        if not self._has_schema:
            return name, None
        found = self._tables[name]
        if len(found) > 1:
            found = [table for table in found if table.owner == owner]
            if not found:
                raise SqlError(line, f"the schema has several tables {name}. Name one's owner")
        if not found:
            raise SqlError(line, f"the schema has no table {name}")
        return name, found[0]


def _insert(cursor: Cursor, expressions: Expressions, declared: Sequence[str]) -> None:
    columns = declared
    if cursor.accept("("):
        columns = cursor.listed(expressions.column)
        cursor.expect(")")
    cursor.expect("values", "(")
    values = cursor.listed(expressions.inserted)
    cursor.expect(")")
    if columns and len(columns) != len(values):
        raise cursor.error(f"{len(columns)} column(s) are given {len(values)} value(s)")
    for position, value in enumerate(values):
        expressions.store(value, columns[position] if columns else None)


def _with_sure_line_ends(tokens: Iterable[Token]) -> Iterator[Token]:
    """Where the file's own lines end in CRLF, one inside a string may or may not be data."""
    has_crlf, doubtful = False, None
    for token in tokens:
        if "\r\n" in token.text:
            if token.is_layout:
                has_crlf = True
            elif token.kind in (TokenKind.STRING, TokenKind.QUOTED):
                doubtful = doubtful or token
        if has_crlf and doubtful:
            raise SqlError(
                doubtful.line,
                "a string spans lines in a file with CRLF line ends, so its CR may not be data. "
                "Save the file with LF, or write CHR(13) || CHR(10)",
            )
        yield token
