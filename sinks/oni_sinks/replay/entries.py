"""Turns an archive's statements into the entries that the sink applies."""

from pathlib import Path

from oni_shared.core.avro import lsn_text
from oni_shared.core.image import Row, image_of
from oni_shared.core.sqltext import StatementWriter
from oni_shared.record import Header, Op, json_text
from oni_shared.schema import Table
from oni_shared.sql.literals import Form
from oni_shared.sql.statements import Literals, RowStatement
from oni_shared.sql.tokens import SqlError
from oni_shared.types import LARGE_OBJECTS, Family
from oni_sinks.reading.merge import Entry
from oni_sinks.replay.archive import Encodings, Statement
from oni_sinks.replay.source_tables import LONGEST_TEXT

_HEADER = Header(1, "", 0, 0, 0)
# Above the reach of every keyless table, so that none of its changes is passed over.
_MARK = 1


class ArchivedEntry(Entry):
    place: tuple[Path, int]

    def __str__(self) -> str:
        return "{}, line {}".format(*self.place)


def with_source_line_ends(row: RowStatement, reading: Encodings) -> RowStatement:
    def mended(literals: Literals | None) -> Literals | None:
        return literals and {
            name: literal._replace(value=reading.value_in_crlf_file(literal.value, literal.line))
            if literal.form is Form.STRING
            else literal
            for name, literal in literals.items()
        }

    return row._replace(before=mended(row.before), after=mended(row.after))


def images(row: RowStatement, table: Table, reading: Encodings) -> tuple[Row | None, Row | None]:
    """Each holds the key, and so names one row."""
    try:
        before, after = row.images(table, reading.of_source)
    except SqlError as error:
        if error.reason.endswith("its bytes are not ascii"):
            raise reading.encoding_error(error.line) from None
        raise
    if before is not None and after is not None:
        after = before | after
    shown = after if before is None else before
    if shown is not None and (missing := [name for name in table.key if name not in shown]):
        raise SqlError(1, f"the statement does not give {missing[0]}, of {table.name}'s key")
    kinds = {type_.kind for type_ in table.types.values()}
    if before == {} and not (kinds and kinds <= LARGE_OBJECTS):
        raise SqlError(1, "the WHERE clause names no row")
    for name, value in (after or {}).items():
        type_ = table.types[name]
        if type_.family is Family.TEXT and 0 < type_.length < min(len(value or ""), LONGEST_TEXT):
            raise SqlError(1, f"column {name}: the value does not fit {type_}: it would be cut")
    return before, after


class Entries:
    """Gathers a run of entries that can be applied together."""

    def __init__(self, with_sql: bool) -> None:
        self.run: list[Entry] = []
        self.size = 0
        self._with_sql = with_sql
        self._tables: dict[str, tuple[Table, str]] = {}

    def take(self) -> list[Entry]:
        run, self.run, self.size = self.run, [], 0
        self._tables.clear()
        return run

    def fits(self, table: Table) -> bool:
        """False where the run must be applied first."""
        known, _ = self._tables.get(table.full_name, (table, ""))
        return known is table or known == table

    def add(
        self,
        seq: int,
        path: Path,
        statement: Statement,
        table: Table,
        change: tuple[Op, Row | None, Row | None],
    ) -> None:
        op, before, after = change
        if table.full_name not in self._tables:
            self._tables[table.full_name] = table, json_text(table.to_json())
        entry = ArchivedEntry(_HEADER, len(self.run), op.value, table.owner, table.name)
        entry.seq, entry.partition, entry.offset, entry.mark = seq, 0, 0, _MARK
        entry.lsn, entry.schema = lsn_text(statement.lsn), self._tables[table.full_name][1]
        entry.before = None if before is None else image_of(before)
        entry.after = None if after is None else image_of(after)
        if self._with_sql:
            entry.sql = StatementWriter(table).encoded(op, entry.before, entry.after)
        entry.place = path, statement.line
        self.run.append(entry)
        self.size += len(statement.sql)
