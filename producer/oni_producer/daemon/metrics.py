"""The producer's metrics and health, read from its supervisor at each request."""

import time
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from oni_producer.watching.stats import OPS, BufferState, BufferStatus, Figures
from oni_producer.watching.supervisor import Supervisor
from oni_shared import __version__
from oni_shared.control_notes import Stop
from oni_shared.invalid_text import replacer
from oni_shared.monitoring import Families
from oni_shared.record import Op
from oni_shared.table_state import TableState

_PLAIN, _WORKER = Families(), Families(worker="0")
_SUSPENDED = "A table is suspended."
_WITHOUT_KAFKA = (BufferState.BUFFERING, BufferState.SUSPENDED)


class ProducerMetrics:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor

    def is_ready(self) -> bool:
        return self.problems() in ([], [_SUSPENDED])

    def problems(self) -> list[str]:
        if self._supervisor.is_standing_by:
            return []
        now, buffer = self._supervisor.stats.snapshot(), self._supervisor.buffer_status()
        found = [f"The {part} is down." for part in sorted(now.failing)]
        if TableState.SUSPENDED in now.table_states.values():
            found.append(_SUSPENDED)
        if now.is_stalled:
            found.append("The CDC session has stalled.")
        if buffer.state in _WITHOUT_KAFKA:
            found.append(f"Kafka is down: {buffer.state}.")
        if not (now.running and "output" in now.reached):
            found.append("Capture is not running.")
        return found

    def collect(self) -> Iterator[Metric]:
        now, buffer = self._supervisor.stats.snapshot(), self._supervisor.buffer_status()
        waits = self._supervisor.is_standing_by
        yield _PLAIN.one("gauge", "oni_producer_standby", "1 while it stands by.", waits)
        if waits:
            return
        yield from _ripper_families(now)
        yield from _source_families(now)
        yield from _output_families(now, buffer)
        yield from _table_families(now, self._supervisor.sink_stops())


def _ripper_families(now: Figures) -> Iterator[Metric]:
    yield _PLAIN.by("version", "gauge", "oni_logripper_build_info", "Always 1.", {__version__: 1})
    records = {op: now.records[op] for op in OPS}
    yield _WORKER.by("op", "counter", "oni_logripper_records", "Records captured.", records)
    lag = max(time.time() - now.commit_time, 0) if now.commit_time else 0
    yield _WORKER.one("gauge", "oni_logripper_lag_seconds", "Age of the last commit read.", lag)
    # As a counter, its name would have to end in _total.
    yield _WORKER.one("unknown", "oni_logripper_recovery_count", "Retries.", now.recoveries)
    yield _WORKER.one("gauge", "oni_logripper_worker_running", "1 while capturing.", now.running)


def _source_families(now: Figures) -> Iterator[Metric]:
    yield _PLAIN.one(
        "gauge", "oni_producer_source_up", "0 while it is away.", "source" not in now.failing
    )
    # Only an open session watches the log, and an old figure would reassure falsely.
    wear, lag_bytes = (None, None) if now.failing else (now.log_wear, now.lag_bytes)
    yield _PLAIN.one(
        "gauge",
        "oni_producer_log_headroom_ratio",
        "Share of the logical log left to fill before the position is overwritten.",
        None if wear is None else max(1 - wear, 0),
    )
    yield _PLAIN.one("gauge", "oni_producer_log_lag_bytes", "Logical log not yet read.", lag_bytes)
    yield _PLAIN.one(
        "gauge", "oni_producer_load_tables_left", "Tables yet to load.", len(now.loading)
    )
    yield _PLAIN.one(
        "gauge",
        "oni_producer_load_tables_waiting",
        "Tables without a key that keep changing while they are read.",
        now.tables_waiting,
    )
    yield _PLAIN.one(
        "counter", "oni_producer_loaded_rows", "Rows read by loads.", now.records.get(Op.READ, 0)
    )


def _output_families(now: Figures, buffer: BufferStatus) -> Iterator[Metric]:
    is_up = "output" in now.reached - now.failing and buffer.state not in _WITHOUT_KAFKA
    yield _PLAIN.one("gauge", "oni_producer_output_up", "0 while Kafka is away.", is_up)
    states = {state.value: state is buffer.state for state in BufferState}
    yield _PLAIN.by("state", "gauge", "oni_producer_buffer_state", "1 for the present.", states)
    sizes = {"memory": buffer.memory_bytes, "disk": buffer.disk_bytes}
    yield _PLAIN.by("place", "gauge", "oni_producer_buffer_bytes", "Waiting for Kafka.", sizes)


def _table_families(now: Figures, stops: dict[str, Stop]) -> Iterator[Metric]:
    meaning = "1 for each table that is not streaming."
    states = GaugeMetricFamily("oni_producer_table_state", meaning, labels=["table", "state"])
    for name, state in now.table_states.items():
        states.add_metric([name, state.value], 1)
    yield states
    meaning = "1 for each group whose sink has stopped with an error, and got no further."
    stopped = GaugeMetricFamily("oni_producer_sink_stopped", meaning, labels=["group", "cause"])
    for group, stop in stops.items():
        if not stop.is_over:
            stopped.add_metric([group, stop.kind], 1)
    yield stopped
    meaning = "Stretches of invalid text that became U+FFFD."
    yield _PLAIN.one("counter", "oni_producer_replaced_text", meaning, replacer.count)
