"""What Kafka knows of the producer and of each group. The fields are those of `--json`."""

import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from threading import Event

from oni_producer.outputs.kafka.checkpoint import Checkpoint, read_checkpoints
from oni_producer.outputs.kafka.groups import group_offsets
from oni_shared.config import Config
from oni_shared.control_notes import Stop
from oni_shared.errors import OniError
from oni_shared.kafka.admin import Admin
from oni_shared.targets import SINK_NAMES
from oni_sinks.health import Health
from oni_sinks.reading.merge import mark_of, read_record
from oni_sinks.reading.probe import Probe, topic_problem
from oni_sinks.reading.watch import Watch
from oni_tools.table.states import TableStatus, control_topic, table_statuses

MOST_COUNTED = 20_000
"""Messages read on each partition. The rest of a backlog is estimated from them."""
_LEAST_SILENCE_SECONDS = 10


@dataclass(frozen=True)
class LoadStatus:
    group: str
    tables: tuple[str, ...]
    rows: int


@dataclass(frozen=True)
class ProducerStatus:
    alive: bool
    silent_seconds: int
    commit_lsn: str
    restart_lsn: str
    source_time: int | None
    epoch: int
    transactions: int
    changes: int
    load: LoadStatus | None


@dataclass(frozen=True)
class GroupStatus:
    group: str
    members: list[str]
    lag_records: int
    lag_is_estimate: bool
    lag_seconds: int
    retention_seconds_left: float | None
    warning: str
    last_stop: Stop | None


@dataclass(frozen=True)
class TopicStatus:
    topic: str
    partitions: int
    retention_seconds: float | None
    producer: ProducerStatus | None
    groups: list[GroupStatus]
    sees_all_groups: bool
    tables: list[TableStatus]
    """Those that are not streaming everywhere."""
    version: int = 1


class _Backlog(Probe):
    def measure(self, partition: int, offset: int) -> tuple[int, bool, float | None]:
        """The records from an offset on, whether that is an estimate, and the first one's time."""
        low, high = self.bounds(partition)
        start = offset if low <= offset <= high else low
        records, oldest = 0, None
        if start == high:
            return records, False, oldest
        with self._reading(partition, start) as messages:
            for count, message in enumerate(messages, 1):
                if message.key() is not None or not mark_of(
                    read_record(self._decoder, message.value())
                ):
                    records += 1
                    oldest = oldest or message.timestamp()[1] / 1000
                if count >= MOST_COUNTED and (reached := (message.offset() or 0) + 1) < high:
                    return records * (high - start) // (reached - start), True, oldest
        return records, False, oldest


def read_status(config: Config) -> TopicStatus:
    kafka, admin = config.kafka, Admin(config.kafka)
    with closing(Probe(kafka)) as probe:
        if problem := topic_problem(probe):
            raise OniError(problem)
        partitions = probe.partition_count()
    history = read_checkpoints(kafka)
    stored, _ = history.state()
    producer = _producer(stored, history.written, kafka.mark_interval_ms / 1000) if stored else None
    try:
        listed: Mapping[str, object] | None = group_offsets(kafka)
    except OniError:
        listed = None
    targets = [name for name in SINK_NAMES if getattr(config.target, name) is not None]
    names = {config.sink.group_of(name) for name in targets} | set(listed or ())
    with control_topic(kafka) as control:
        stops = control.under(Stop, Stop.PREFIX)
        tables = [t for t in table_statuses(history, control).values() if not t.is_streaming]
    groups = [_group(config, admin, n, partitions, stops.get(n)) for n in sorted(names)]
    seconds, _ = admin.retention()
    retention = seconds if seconds >= 0 else None
    return TopicStatus(
        kafka.topic, partitions, retention, producer, groups, listed is not None, tables
    )


def _producer(checkpoint: Checkpoint, written: float, mark_seconds: float) -> ProducerStatus:
    silence = max(0, time.time() - written)
    position, load = checkpoint.position, checkpoint.position.load
    return ProducerStatus(
        alive=silence < max(_LEAST_SILENCE_SECONDS, 3 * mark_seconds),
        silent_seconds=round(silence),
        commit_lsn=f"{position.commit_lsn:#x}",
        restart_lsn=f"{position.restart_lsn:#x}",
        source_time=checkpoint.source_time,
        epoch=checkpoint.epoch,
        transactions=checkpoint.seq,
        changes=checkpoint.changes,
        load=LoadStatus(load.group, load.tables, load.rows) if load and load.tables else None,
    )


def _group(
    config: Config, admin: Admin, group: str, partitions: int, stop: Stop | None
) -> GroupStatus:
    with closing(_Backlog(config.kafka, group)) as probe:
        offsets = probe.group_offsets(partitions)
        lags = [probe.measure(p, offsets.get(p, 0)) for p in range(partitions)]
        retention = Watch(config, group, Health(group), Event()).retention(probe, admin)
    counts, estimates, times = zip(*lags, strict=True)
    now = time.time()
    return GroupStatus(
        group=group,
        members=sorted(admin.members(group)),
        lag_records=sum(counts),
        lag_is_estimate=any(estimates),
        lag_seconds=max(0, round(now - min(filter(None, times), default=now))),
        retention_seconds_left=retention.seconds_left,
        warning=retention.warning,
        last_stop=stop,
    )
