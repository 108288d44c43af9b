"""`oni_table_states`: each table's last load, and the tables whose changes a group passes over."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from typing import Any

from oni_sinks.drivers.base import Target
from oni_sinks.state.ledger import Ledger, ledger_table

_LONGEST_CAUSE = 900
EVERY_TABLE = "*"
TABLE = ledger_table(
    "oni_table_states",
    {"target_table": "lvarchar(260)"},
    {
        "source_table": "lvarchar(260)",
        "phase": "varchar(16)",
        "cause": f"lvarchar({4 * _LONGEST_CAUSE})",
        "from_mark": "bigint",
        "failed_mark": "bigint",
        "partitions": "varchar(64)",
        "resume_id": "varchar(64)",
        "loaded_mark": "bigint",
        "rows_loaded": "bigint",
    },
)


class Phase(StrEnum):
    STREAMING = "streaming"
    LOADING = "loading"
    SUSPENDED = "suspended"
    RESUMING = "resuming"
    """From the topic."""
    WANTS_LOAD = "wants load"


@dataclass(frozen=True)
class TableRow:
    target_table: str
    source_table: str = ""
    phase: Phase = Phase.STREAMING
    cause: str = ""
    from_mark: int = 0
    """While it is held, it has the changes up to here."""
    failed_mark: int = 0
    """A load that begins after this ends the hold."""
    partitions: str = ""
    """Those that have its changes since, the present one last."""
    resume_id: str = ""
    loaded_mark: int = 0
    rows_loaded: int | None = None

    @property
    def is_held(self) -> bool:
        return self.phase not in (Phase.STREAMING, Phase.LOADING)

    @property
    def needed_partitions(self) -> list[int]:
        return [int(number) for number in self.partitions.split()]


class TableStates:
    """Lives no longer than a connection's run of commits. The table is made when it is needed."""

    def __init__(self, target: Target, group: str) -> None:
        self.ledger = Ledger(target, TABLE, group)
        self.rows = self.stored()
        self.lacks_changes_to = self.rows.pop(EVERY_TABLE, TableRow("")).from_mark
        """After a gap or lost records, a table waits for a load that begins after this mark."""
        self.has_news = False
        self._unsaved: set[str] = set()
        self._held = {name for name, row in self.rows.items() if row.is_held}

    @property
    def restricts(self) -> bool:
        return bool(self._held or self.lacks_changes_to)

    def stored(self) -> dict[str, TableRow]:
        """As last committed by any process."""
        rows = self.ledger.select() if self.ledger.exists() else ()
        return {row["target_table"]: _row(row) for row in rows}

    def of(self, name: object) -> TableRow:
        return self.rows.get(str(name)) or TableRow(str(name))

    def held(self, partitions: Collection[int] | None = None) -> list[TableRow]:
        """Given partitions, only the tables that are on those now."""
        rows = (self.rows[name] for name in sorted(self._held))
        return [
            row for row in rows if partitions is None or row.needed_partitions[-1] in partitions
        ]

    def put(self, row: TableRow) -> None:
        self.rows[row.target_table] = replace(row, cause=row.cause[:_LONGEST_CAUSE])
        self._unsaved.add(row.target_table)
        (self._held.add if row.is_held else self._held.discard)(row.target_table)

    def remove(self, name: str) -> None:
        self.rows.pop(name, None)
        self._held.discard(name)
        self._unsaved.add(name)

    def hold(
        self, name: str, source: str, cause: str, marks: tuple[int, int], partition: int
    ) -> None:
        """`marks` are the last that it has, and the one that it was refused at."""
        row = self.of(name)
        if not row.is_held:
            row = replace(row, from_mark=marks[0], partitions=str(partition))
        self.put(
            replace(
                row,
                source_table=source or row.source_table,
                phase=Phase.SUSPENDED,
                cause=cause,
                failed_mark=max(marks[1], row.failed_mark),
            )
        )

    def lift(self, rows: Iterable[TableRow]) -> None:
        for row in rows:
            is_loading = row.loaded_mark > 0 and row.rows_loaded is None
            self.put(replace(row, phase=Phase.LOADING if is_loading else Phase.STREAMING, cause=""))

    def lack_changes(self, mark: int) -> None:
        """Several processes may find the same."""
        self.ledger.ensure()
        stored = self.stored().get(EVERY_TABLE)
        if stored is None:
            self.ledger.insert([_fields(TableRow(EVERY_TABLE, from_mark=mark))], may_race=True)
        elif stored.from_mark < mark:
            self.ledger.update([({"from_mark": mark}, {"target_table": EVERY_TABLE})])
        self.lacks_changes_to, self.has_news = max(mark, self.lacks_changes_to), True

    def forget_all(self) -> None:
        """Another topic numbers its marks afresh."""
        if self.ledger.exists():
            self.ledger.delete([{}])

    def save(self) -> None:
        """Call just before a commit."""
        if names := sorted(self._unsaved):
            self.ledger.ensure()
            self.ledger.delete([{"target_table": name} for name in names])
            self.ledger.insert([_fields(self.rows[name]) for name in names if name in self.rows])
            self._unsaved, self.has_news = set(), True


def _fields(row: TableRow) -> dict[str, object]:
    """Oracle has no empty text."""
    return {n: str(v) or None if isinstance(v, str) else v for n, v in vars(row).items()}


def _row(stored: Mapping[str, Any]) -> TableRow:
    given = {each.name: stored[each.name] for each in fields(TableRow)}
    row = TableRow(**{name: value for name, value in given.items() if value is not None})
    return replace(row, phase=Phase(row.phase))
