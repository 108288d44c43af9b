"""The tables that have met trouble of their own: what to say of it, and when to try them again."""

import time
from collections import Counter
from dataclasses import replace

import orjson

from oni_producer.informix.database import SourceDatabase
from oni_producer.model.position import Absence, Position
from oni_producer.stages.transforms import Transforms
from oni_shared.errors import OniError, TableError
from oni_shared.schema import key_text
from oni_shared.table_state import TableState

_LONGEST_PAUSE_SECONDS = 3600


class Suspensions:
    """It outlasts a reading of the source."""

    def __init__(self, database: SourceDatabase, may_pass_over_changes: bool) -> None:
        self.may_pass_over_changes = may_pass_over_changes
        """False where no load could make up for them, as for archives."""
        self.pending: dict[str, TableError] = {}
        self._database = database
        self._counts: Counter[str] = Counter()
        self._due: dict[str, float] = {}

    def add(self, error: TableError) -> bool:
        """Whether it will be suspended. One that fails again and again waits longer each time."""
        if not self.may_pass_over_changes or error.table in self.pending:
            return False
        self.pending[error.table] = error
        pause = self._database.config.source.check_interval * (2 ** self._counts[error.table] - 1)
        self._counts[error.table] += pause < _LONGEST_PAUSE_SECONDS
        self._due[error.table] = time.monotonic() + min(pause, _LONGEST_PAUSE_SECONDS)
        return True

    def is_due(self, name: str, absence: Absence, position: Position) -> bool:
        has_passed = position.restart_lsn >= absence.not_before
        return has_passed and time.monotonic() >= self._due.get(name, 0)

    def absence(self, error: OniError, not_before: int | None, was: Absence | None) -> Absence:
        absence = was if was and was.state is TableState.SUSPENDED else None
        absence = absence or Absence(
            TableState.SUSPENDED, int(time.time()), was_called=was.was_called if was else ""
        )
        absence = replace(absence, cause=str(error), not_before=not_before or absence.not_before)
        if not isinstance(error, TableError) or error.key is None:
            return absence
        key = {} if self._hides_key(error.table) else error.key
        cause = f"Row {key_text(key)}. {error}" if key else str(error)
        return replace(absence, cause=cause, bad_row=orjson.dumps(key).decode())

    def _hides_key(self, name: str) -> bool:
        table = next((table for table in self._database.tables if table.full_name == name), None)
        return table is None or Transforms(self._database.config.source.tables).changes_key(table)
