"""Passes over the records of tables that are suspended or wait for a load, and notes each load."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from orjson import loads

from oni_shared.record import Op
from oni_sinks.intake.tables import Tables
from oni_sinks.reading.merge import Entry
from oni_sinks.schema_changes.history import Ddl
from oni_sinks.state.table_states import Phase, TableRow


class Holds:
    def __init__(self, tables: Tables, catching_up_to: Mapping[int, int] | None) -> None:
        """`catching_up_to` has each partition's mark, while tables resume from the topic."""
        self.deferred: list[Entry] = []
        """The `ddl` records that it has passed over."""
        self.freed: list[Entry] = []
        """The `load_begin` of each table that it had held back."""
        self.waiting: set[str] = set()
        """The tables that it has passed over for lack of earlier changes."""
        self._states = tables.states
        self._name = cache(lambda owner, table: str(tables.naming.target_name(owner, table)))
        self._ends = catching_up_to

    def admits(self, entry: Entry) -> bool:
        row = self._states.of(self._name(entry.owner, entry.table))
        is_due = row.is_held and entry.mark > row.from_mark
        if self._ends is not None:
            is_resumed = is_due and row.phase is Phase.RESUMING
            return (
                is_resumed
                and entry.mark <= self._ends[entry.partition]
                and self._has_all(row, entry)
            )
        if not is_due:
            return self._has_all(row, entry)
        if entry.op == Op.LOAD_BEGIN and entry.mark > row.failed_mark:
            self._states.put(replace(row, phase=Phase.LOADING, cause="", loaded_mark=entry.mark))
            self.freed.append(entry)
            return True
        if not row.source_table:
            self._states.put(replace(row, source_table=f"{entry.owner}.{entry.table}"))
        if entry.op == Op.DDL and Ddl.of(entry).change.steps:
            self.deferred.append(entry)
        return False

    def note_load(self, entry: Entry) -> None:
        row = self._states.of(self._name(entry.owner, entry.table))
        row = replace(row, source_table=f"{entry.owner}.{entry.table}")
        if entry.op == Op.LOAD_BEGIN:
            row = replace(row, loaded_mark=max(entry.mark, row.loaded_mark), rows_loaded=None)
        else:
            row = replace(row, rows_loaded=loads(entry.detail or "{}").get("rows", 0))
        self._states.put(row) if row.is_held else self._states.lift([row])

    def _has_all(self, row: TableRow, entry: Entry) -> bool:
        """Whether the table has every change before this one, or is about to be loaded."""
        lacking = self._states.lacks_changes_to
        if (
            not 0 < lacking < entry.mark
            or entry.op == Op.DDL
            or lacking < row.loaded_mark <= entry.mark
        ):
            return True
        name = f"{entry.owner}.{entry.table}"
        if entry.op != Op.LOAD_BEGIN:
            if row.loaded_mark <= lacking:
                self._states.has_news |= name not in self.waiting
                self.waiting.add(name)
            return False
        self.waiting.discard(name)
        if row.loaded_mark > entry.mark:
            return False
        self._states.put(replace(row, loaded_mark=entry.mark))
        self.freed.append(entry)
        return True
