"""What a database's sink reads and writes on the control topic."""

from collections.abc import Mapping
from dataclasses import replace

from oni_shared.control_notes import GroupReport, Resume, TableReport
from oni_shared.kafka.control import ControlTopic
from oni_shared.log import masked
from oni_shared.table_state import TableState
from oni_sinks.intake.tables import Tables
from oni_sinks.reading.notes import GroupNotes
from oni_sinks.state.table_states import EVERY_TABLE, Phase, TableRow

_CAUSES = {
    Phase.RESUMING: "It is catching up from the topic.",
    Phase.WANTS_LOAD: "It waits for the load that the sink has asked for.",
}


class Liaison(GroupNotes):
    def __init__(self, topic: ControlTopic, group: str) -> None:
        super().__init__(topic, group)
        self._reported: GroupReport | None = None

    def resumes(self) -> dict[str, Resume]:
        found = self._topic.under(Resume, Resume.PREFIX)
        return {id_: resume for id_, resume in found.items() if resume.group == self._group}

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


def _report(row: TableRow, dead_letters: int) -> TableReport:
    state = TableState.SUSPENDED if row.is_held else TableState(row.phase.value)
    cause = _CAUSES.get(row.phase) or masked(row.cause)
    resume_id = "" if row.phase in _CAUSES else row.resume_id
    return TableReport(
        state, cause, row.rows_loaded, dead_letters, row.loaded_mark, row.failed_mark, resume_id
    )
