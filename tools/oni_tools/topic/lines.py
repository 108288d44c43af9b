"""A change as lines of SQL or of JSON."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import orjson

from oni_shared.core.sqltext import StatementWriter
from oni_shared.record import Op, json_text
from oni_shared.schema import Table
from oni_shared.sql.tokens import SqlError
from oni_sinks.dialects import dialect_named
from oni_sinks.reading.merge import Entry
from oni_sinks.rewrite.script import Translator

_STATEMENTS = (Op.INSERT, Op.UPDATE, Op.DELETE, Op.TRUNCATE, Op.READ)


def json_lines(entry: Entry) -> Iterator[str]:
    fields: dict[str, Any] = {**entry.header._asdict(), **entry.body()}
    for name in ("before", "after", "detail"):
        fields[name] = orjson.loads(fields[name]) if fields[name] else None
    del fields["schema"], fields["sql"]
    yield json_text(fields)


class SqlLines:
    """Spells from the images, since a record need not carry SQL."""

    def __init__(self, dialect: str | None) -> None:
        self._dialect = dialect_named(dialect) if dialect else None
        self._seq = 0
        self._tables: dict[str, tuple[str, StatementWriter, Translator | None]] = {}

    def __call__(self, entry: Entry) -> Iterator[str]:
        header, body = entry.header, entry.body()
        if header.seq != self._seq:
            self._seq = header.seq
            yield _heading(entry)
        name = f"{body['owner']}.{body['table']}"
        if (schema := body["schema"]) and (
            name not in self._tables or self._tables[name][0] != schema
        ):
            table = Table.from_json(body["owner"], body["table"], orjson.loads(schema))
            translator = Translator(self._dialect, [table]) if self._dialect else None
            self._tables[name] = schema, StatementWriter(table), translator
        if body["op"] not in _STATEMENTS:
            yield " ".join(filter(None, ("--", body["op"], name.strip("."), body["detail"])))
            return
        _, writer, translator = self._tables[name]
        sql = f"{writer.statement(entry.op, entry.before, entry.after)};"
        try:
            yield "".join(translator.translate(sql)) if translator else sql
        except SqlError as error:
            yield f"-- Not translated ({error}): {sql}"


def _heading(entry: Entry) -> str:
    header = entry.header
    facts = [f"-- transaction {header.seq}"]
    if header.committed is not None:
        facts.append(f"committed {datetime.fromtimestamp(header.committed, UTC):%F %T} UTC")
    if header.commit_lsn:
        facts.append(f"LSN 0x{header.commit_lsn}")
    return ", ".join(facts)
