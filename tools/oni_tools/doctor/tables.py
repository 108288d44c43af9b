"""Whether every table follows its source, by what the producer and the sinks have said."""

import time

from oni_producer.outputs.kafka.checkpoint import read_checkpoints
from oni_producer.outputs.kafka.topics import missing_topics
from oni_shared.config.kafka import KafkaConfig
from oni_shared.control_notes import Stop
from oni_shared.kafka.clients import reaching
from oni_shared.table_state import TableState
from oni_tools.doctor.checks import Findings
from oni_tools.table.screen import stop_text, troubles
from oni_tools.table.states import control_topic, table_statuses

_PART = "tables"
# As in the alert OniTableReleased.
_FORGOTTEN_SECONDS = 3600


def check_tables(kafka: KafkaConfig, findings: Findings) -> None:
    with findings.checking(_PART), reaching(kafka):
        if missing_topics(kafka):
            return
        with control_topic(kafka) as control:
            tables = table_statuses(read_checkpoints(kafka), control).values()
            stops = control.under(Stop, Stop.PREFIX)
            if control.problem:
                text = f"`oni table` cannot use {kafka.control_topic}: {control.problem}."
                findings.note("warn", _PART, f"{text} See docs/kafka.md.")
        for table in tables:
            is_old = time.time() - (table.since or 0) > _FORGOTTEN_SECONDS
            for state, text in troubles(table):
                if state is TableState.SUSPENDED or (state is TableState.RELEASED and is_old):
                    findings.fail(_PART, text)
                else:
                    findings.note("warn", _PART, text)
        for group, stop in stops.items():
            if not stop.is_over:
                findings.note("warn", "sinks", stop_text(group, stop))
        if tables and all(table.is_streaming for table in tables):
            findings.note("ok", _PART, f"{len(tables)} table(s) are streaming.")
