"""Each table's state at the source and in each group. The fields are those of `--json`."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass

from oni_producer.model.position import Absence
from oni_producer.outputs.kafka.checkpoint import CheckpointLog
from oni_shared.config.kafka import KafkaConfig
from oni_shared.control_notes import GroupReport
from oni_shared.kafka.clients import REQUEST_SECONDS
from oni_shared.kafka.control import ControlTopic
from oni_shared.record import EVERY_GROUP
from oni_shared.table_state import TableState

LACKS_CHANGES = "It lacks changes that the topic cannot give, and waits for `oni table reload`."


@dataclass(frozen=True)
class CopyStatus:
    group: str
    state: TableState
    cause: str
    rows_loaded: int | None
    dead_letters: int


@dataclass(frozen=True)
class TableStatus:
    table: str
    state: TableState
    cause: str
    since: int | None
    rows_loaded: int | None
    groups: list[CopyStatus]

    @property
    def is_streaming(self) -> bool:
        return {self.state, *(copy.state for copy in self.groups)} == {TableState.STREAMING}


@contextmanager
def control_topic(kafka: KafkaConfig) -> Iterator[ControlTopic]:
    """Read to its end, unless it has a `problem`."""
    with closing(ControlTopic(kafka).start()) as topic:
        topic.wait_until_current(REQUEST_SECONDS)
        yield topic


def table_statuses(history: CheckpointLog, control: ControlTopic) -> dict[str, TableStatus]:
    checkpoint, published = history.state()
    if checkpoint is None:
        return {}
    notes, load = checkpoint.position.notes, checkpoint.position.load
    rows: dict[str, int | None] = dict(history.rows_loaded())
    states = dict.fromkeys(notes.tables if notes else published, Absence(TableState.STREAMING, 0))
    if load and load.tables:
        whom = "" if load.group == EVERY_GROUP else f"For the group {load.group}."
        states |= dict.fromkeys(load.tables, Absence(TableState.LOADING, 0, whom))
        rows |= dict.fromkeys(load.tables) | {load.tables[0]: load.rows if load.token else None}
    states |= notes.absences if notes else {}
    reports = control.under(GroupReport, GroupReport.PREFIX)
    return {
        name: TableStatus(
            name,
            each.state,
            each.cause,
            each.since or None,
            rows.get(name),
            list(_copies(name, each.state, reports)),
        )
        for name, each in sorted(states.items())
    }


def _copies(
    name: str, at_source: TableState, reports: Mapping[str, GroupReport]
) -> Iterator[CopyStatus]:
    for group, report in sorted(reports.items()):
        if (copy := report.tables.get(name)) is None:
            continue
        state, cause = copy.state, copy.cause
        if state is not TableState.SUSPENDED:
            if at_source in (TableState.RELEASED, TableState.SUSPENDED, TableState.DROPPED):
                state = at_source
            elif copy.loaded_mark <= report.lacks_changes_to != 0:
                state, cause = TableState.SUSPENDED, LACKS_CHANGES
        yield CopyStatus(group, state, cause, copy.rows_loaded, copy.dead_letters)
