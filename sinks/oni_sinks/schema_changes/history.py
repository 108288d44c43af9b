"""`oni_schema_changes`: the changes that the target has had, by which older records are updated."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from orjson import loads

from oni_shared.core.image import Image, image_of
from oni_shared.core.sqltext import StatementWriter
from oni_shared.errors import OniError
from oni_shared.record import Op, json_text
from oni_shared.schema import Table
from oni_shared.schema_change import SchemaChange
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
    APPLIED = "applied"


class Ddl(NamedTuple):
    seq: int
    change: SchemaChange
    table: Table
    """As the change left it."""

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
                yield _updated(entry, later)

    def update(self, stream: str, entry: Entry) -> Entry:
        """The record as it would be, had the target's schema changes come before it."""
        return _updated(entry, self._later(stream, entry))

    def _later(self, stream: str, entry: Entry) -> list[Ddl]:
        if stream not in self._applied:
            self._applied[stream] = defaultdict(list)
            if self._ledger.exists():
                for row in self._ledger.select(stream_id=stream, state=State.APPLIED.value):
                    ddl = Ddl.read(row["seq"], row["record"])
                    self._applied[stream][row["source_table"]].append(ddl)
        changes = self._applied[stream].get(f"{entry.owner}.{entry.table}", ())
        return [ddl for ddl in changes if ddl.seq > entry.seq]


def _key(stream: str, entry: Entry) -> dict[str, str | int]:
    return {"stream_id": stream, "seq": entry.seq, "change_index": entry.index}


def _updated(entry: Entry, later: list[Ddl]) -> Entry:
    """Changes the entry itself."""
    if not later or entry.op == Op.DDL:
        return entry
    table = later[-1].table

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
