"""What a sink reads and writes on the control topic."""

import time
from collections.abc import Mapping
from dataclasses import replace

from oni_shared.control_notes import Command, GroupReport, Reload, Resume, Stop, TableReport, Verb
from oni_shared.kafka.control import ControlTopic
from oni_shared.log import masked
from oni_shared.record import EVERY_GROUP
from oni_shared.table_state import TableState
from oni_sinks.intake.tables import Tables
from oni_sinks.state.table_states import EVERY_TABLE, Phase, TableRow

_CURRENT_SECONDS = 3
_CAUSES = {
    Phase.RESUMING: "It is catching up from the topic.",
    Phase.WANTS_LOAD: "It waits for the load that the sink has asked for.",
}


class Liaison:
    def __init__(self, topic: ControlTopic, group: str) -> None:
        self._topic, self._group = topic, group
        self._asked: set[tuple[str, int]] = set()
        self._reported: GroupReport | None = None

    def resumes(self) -> dict[str, Resume]:
        found = self._topic.under(Resume, Resume.PREFIX)
        return {id_: resume for id_, resume in found.items() if resume.group == self._group}

    def reload_mark(self, stream: str) -> int:
        """Where the topic stood when a load was last asked for that serves this group, or 0."""
        self._topic.wait_until_current(_CURRENT_SECONDS)
        notes = (self._topic.get(Reload, Reload.PREFIX + g) for g in (self._group, EVERY_GROUP))
        return max((note.mark for note in notes if note and note.stream == stream), default=0)

    def ask_for_load(self, table: str, occasion: int = 0) -> None:
        """Once for each occasion, unless that is still being served."""
        key = f"{Command.PREFIX}{self._group}:{table}"
        if (table, occasion) not in self._asked and self._topic.wait_until_current(
            _CURRENT_SECONDS
        ):
            self._asked.add((table, occasion))
            if (earlier := self._topic.get(Command, key)) is None or earlier.is_answered:
                self._topic.put(key, Command(Verb.LOAD, table, self._group))

    def report(self, tables: Tables, dead_letters: Mapping[str, int]) -> GroupReport:
        """Of the whole group, as the target has it. Call within a transaction."""
        rows = tables.states.stored()
        lacking = rows.pop(EVERY_TABLE, TableRow("")).from_mark
        for row in tables.registry.ledger.select():
            name = row["target_table"]
            rows[name] = replace(rows.get(name, TableRow(name)), source_table=row["source_table"])
        named = (row for row in rows.values() if row.source_table)
        reports = {r.source_table: _report(r, dead_letters.get(r.source_table, 0)) for r in named}
        if (report := GroupReport(reports, lacking)) != self._reported:
            self._topic.put(GroupReport.PREFIX + self._group, report)
        self._reported = report
        return report

    def stopped(self, kind: str, error: Exception) -> None:
        self._topic.put(Stop.PREFIX + self._group, Stop(int(time.time()), kind, masked(str(error))))

    def has_advanced(self) -> None:
        key = Stop.PREFIX + self._group
        if (stop := self._topic.get(Stop, key)) and not stop.is_over:
            self._topic.put(key, replace(stop, is_over=True))


def _report(row: TableRow, dead_letters: int) -> TableReport:
    state = TableState.SUSPENDED if row.is_held else TableState(row.phase.value)
    cause = _CAUSES.get(row.phase) or masked(row.cause)
    resume_id = "" if row.phase in _CAUSES else row.resume_id
    return TableReport(
        state, cause, row.rows_loaded, dead_letters, row.loaded_mark, row.failed_mark, resume_id
    )
