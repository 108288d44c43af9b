"""`oni_schema_changes`: the changes that the target has had, by which older records are updated."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from enum import StrEnum
from typing import Any, NamedTuple

from orjson import loads

from oni_shared.core.image import Image, image_of
from oni_shared.core.sqltext import StatementWriter
from oni_shared.errors import OniError
from oni_shared.record import Op, json_text
from oni_shared.schema import Table
from oni_shared.schema_change import Modify, RenameTable, SchemaChange, statement
from oni_sinks.drivers.base import Target
from oni_sinks.reading.merge import Entry
from oni_sinks.state.ledger import Ledger, ledger_table

TABLE = ledger_table(
    "oni_schema_changes",
    {"stream_id": "varchar(64)", "seq": "bigint", "change_index": "integer"},
    {"source_table": "lvarchar(260)", "state": "varchar(16)", "record": "text"},
)


class State(StrEnum):
    STOPPED = "stopped"
    ACCEPTED = "accepted"
    BY_HAND = "by hand"
    DEFERRED = "deferred"
    APPLIED = "applied"


class Ddl(NamedTuple):
    seq: int
    change: SchemaChange
    table: Table
    """As the change left it."""

    @property
    def described(self) -> str:
        """Without values, which do not belong in a log."""
        return "; ".join(statement(self.table.name, s, with_fill=False) for s in self.change.steps)

    @classmethod
    def of(cls, entry: Entry) -> "Ddl":
        return cls.read(entry.seq, record_of(entry))

    @classmethod
    def read(cls, seq: int, record: str) -> "Ddl":
        try:
            owner, name, schema, detail = loads(record)
            table = Table.from_json(owner, name, loads(schema))
            return cls(seq, SchemaChange.from_json(loads(detail)), table)
        except (ValueError, KeyError, TypeError):
            raise OniError(
                f"Cannot read the schema change of transaction {seq}. "
                "If a later release of oni wrote it, upgrade this one."
            ) from None


def record_of(entry: Entry) -> str:
    return json_text([entry.owner, entry.table, entry.schema, entry.detail])


class History:
    """The table is made at the first change. The caller begins and commits."""

    def __init__(self, target: Target, group: str) -> None:
        self._ledger = Ledger(target, TABLE, group)
        self._applied: dict[str, dict[str, list[Ddl]]] = {}

    def state(self, stream: str, entry: Entry) -> State | None:
        self._ledger.ensure()
        rows = self._ledger.select(without=["record"], **_key(stream, entry))
        return State(rows[0]["state"]) if rows else None

    def note(self, stream: str, entry: Entry, state: State) -> None:
        key = _key(stream, entry)
        self.forget()
        self._ledger.ensure()
        self._ledger.delete([key])
        name = f"{entry.owner}.{entry.table}"
        self._ledger.insert(
            [key | {"source_table": name, "state": state.value, "record": record_of(entry)}]
        )

    def unapplied(self, stream: str, later: Entry) -> list[Entry]:
        """The records that the table of a later one has stopped at, or has had passed over."""
        name = f"{later.owner}.{later.table}"
        rows = (
            self._ledger.select(stream_id=stream, source_table=name)
            if self._ledger.exists()
            else ()
        )
        entries = []
        for row in rows:
            if row["state"] != State.APPLIED and row["seq"] < later.seq:
                *_, schema, detail = loads(row["record"])
                own = {
                    "op": Op.DDL.value,
                    "index": row["change_index"],
                    "schema": schema,
                    "detail": detail,
                }
                body: Any = later.body() | own
                entries.append(
                    Entry.of(
                        later.header._replace(seq=row["seq"]),
                        body,
                        later.partition,
                        later.offset,
                        later.mark,
                    )
                )
        return entries

    def rename(self, stream: str, old: RenameTable, entry: Entry) -> None:
        """What is still to be applied to the table goes with it."""
        for row in self._ledger.select(
            without=["record"], stream_id=stream, source_table=f"{old.owner}.{old.name}"
        ):
            if row["state"] != State.APPLIED:
                key = {name: row[name] for name in ("stream_id", "seq", "change_index")}
                self._ledger.update([({"source_table": f"{entry.owner}.{entry.table}"}, key)])

    def forget(self) -> None:
        """Another process may have applied a change since they were read."""
        self._applied.clear()

    def decide(self, state: State) -> list[Ddl]:
        """Settles the changes at which sinks have stopped, and returns them."""
        stopped = {"state": State.STOPPED.value}
        rows = self._ledger.select(**stopped) if self._ledger.exists() else []
        if rows:
            self._ledger.update([({"state": state.value}, stopped)])
        return [Ddl.read(row["seq"], row["record"]) for row in rows]

    def updated(self, stream: str, entries: Iterable[Entry]) -> Iterator[Entry]:
        """Leaves out those whose table is loaded again after a later change."""
        for entry in entries:
            later = self._later(stream, entry)
            if not any(ddl.change.reload for ddl in later):
                yield from _without_nulls(_updated(entry, later), later)

    def update(self, stream: str, entry: Entry) -> Entry:
        """The record as it would be, had the target's schema changes come before it."""
        return _updated(entry, self._later(stream, entry))

    def _later(self, stream: str, entry: Entry) -> list[Ddl]:
        if stream not in self._applied:
            self._applied[stream] = defaultdict(list)
            if self._ledger.exists():
                for row in self._ledger.select(stream_id=stream, state=State.APPLIED.value):
                    ddl = Ddl.read(row["seq"], row["record"])
                    old = ddl.change.old_name
                    name = f"{old.owner}.{old.name}" if old else row["source_table"]
                    self._applied[stream][name].append(ddl)
        return list(_following(self._applied[stream], f"{entry.owner}.{entry.table}", entry.seq))


def _following(applied: Mapping[str, list[Ddl]], name: str, seq: int) -> Iterator[Ddl]:
    """Through each rename. What comes under the old name after that is another table's."""
    for ddl in applied.get(name, ()):
        if ddl.seq > seq:
            yield ddl
            if ddl.change.old_name:
                yield from _following(applied, ddl.table.full_name, ddl.seq)
                return


def _key(stream: str, entry: Entry) -> dict[str, str | int]:
    return {"stream_id": stream, "seq": entry.seq, "change_index": entry.index}


def _updated(entry: Entry, later: list[Ddl]) -> Entry:
    """Changes the entry itself."""
    if not later:
        return entry
    entry.owner, entry.table = later[-1].table.owner, later[-1].table.name
    if entry.op == Op.DDL:
        return entry
    shapes = (ddl.table for ddl in reversed(later) if not ddl.change.old_name)
    if (table := next(shapes, None)) is None:
        return entry
    table = replace(table, owner=entry.owner, name=entry.table)

    def image(old: Image | None) -> Image | None:
        if old is None:
            return None
        row = old.row()
        for ddl in later:
            row = ddl.change.row(row)
        return image_of({name: row[name] for name in table.types if name in row})

    entry.schema = json_text(table.to_json())
    entry.before, entry.after = image(entry.before), image(entry.after)
    if entry.sql is not None:
        entry.sql = StatementWriter(table).encoded(entry.op, entry.before, entry.after)
    return entry


def _without_nulls(entry: Entry, later: list[Ddl]) -> Iterator[Entry]:
    """A row with NULL in a column that was then made NOT NULL was mended or deleted in between."""
    modified = (step for ddl in later for step in ddl.change.steps if isinstance(step, Modify))
    if entry.op != Op.DDL and any(step.is_tightened for step in modified):
        table = Table.from_json(entry.owner, entry.table, loads(entry.schema or ""))
        required = [column.name for column in table.columns if not column.nullable]

        def fitting(image: Image | None) -> Image | None:
            return image if image and all(image.get(n, "") is not None for n in required) else None

        before, after = entry.before if table.key else fitting(entry.before), fitting(entry.after)
        if before is None and after is None and (entry.before or entry.after):
            return
        if (before is None, after is None) != (entry.before is None, entry.after is None):
            entry.op = Op.DELETE.value if after is None else Op.INSERT.value
            entry.before, entry.after = before, after
            entry.sql = entry.sql and StatementWriter(table).encoded(entry.op, before, after)
    yield entry
