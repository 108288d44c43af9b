"""Watches Kafka, and how near retention is to the group's oldest unread record.

It goes by the group's offsets, since the checkpoint is out of reach just when it matters most.
Those can trail the checkpoint, so it only warns. The reader and the applier stop the sink.
"""

import logging
from contextlib import closing
from datetime import timedelta
from threading import Event as Flag
from time import monotonic, time
from typing import NamedTuple

from confluent_kafka import KafkaException

from oni_shared.config import Config
from oni_shared.kafka.admin import Admin
from oni_shared.kafka.clients import error_of
from oni_sinks.health import Health, Retention
from oni_sinks.reading.probe import Probe

log = logging.getLogger(__name__)

_LONGEST_PAUSE_SECONDS = 10
_LATELY_SECONDS = 10
_WARNING_SHARE = 0.5


class Lag(NamedTuple):
    offsets: int
    seconds: float


class Watch:
    def __init__(self, config: Config, group: str, health: Health, stopping: Flag) -> None:
        self._kafka = config.kafka
        self._pause = min(config.buffering.target_check_seconds, _LONGEST_PAUSE_SECONDS)
        self._group = group
        self._health = health
        self._stopping = stopping
        self._has_named_size_limit = False
        self.lag: Lag | None = None
        """The whole group's, at the last look. Any thread may read it."""

    def run(self) -> None:
        """Returns when the sink stops."""
        if self._stopping.wait(self._pause):
            return
        admin = Admin(self._kafka)
        with closing(Probe(self._kafka, self._group)) as probe:
            while not self._stopping.is_set():
                asked = monotonic()
                try:
                    self._health.kafka_is_up(self.retention(probe, admin))
                except KafkaException as exception:
                    self._health.kafka_is_offline(
                        error_of(exception).str(), asked - _LATELY_SECONDS
                    )
                self._stopping.wait(self._pause)

    def retention(self, probe: Probe, admin: Admin) -> Retention:
        if not (partitions := probe.partition_count()):
            self.lag = None
            return Retention(warning=f"Kafka has no topic {probe.topic}.")
        offsets = probe.group_offsets(partitions)
        written, unread = [], 0
        for partition in range(partitions):
            low, high = probe.bounds(partition)
            offset = offsets.get(partition, low)
            # The offset after a mark holds only Kafka's commit marker.
            if offset + 1 < low:
                self.lag = None
                return Retention(
                    0,
                    f"Retention has deleted unread records of {probe.topic}, partition "
                    f"{partition}. The sink will stop there.",
                )
            if offset + 1 < high and (when := probe.written_at(partition, max(offset, low))):
                written.append(when)
                unread += high - offset - 1
        self.lag = Lag(unread, max(time() - min(written), 0) if written else 0)
        seconds = self._time_limit(admin)
        if seconds < 0 or not written:
            return Retention()
        left = max(1, round(min(written) + seconds - time()))
        if left > seconds * _WARNING_SHARE:
            return Retention(left)
        return Retention(
            left,
            f"Retention may delete unread records of {probe.topic} in {timedelta(seconds=left)}. "
            "Raise the topic's retention.ms until the sink has caught up.",
        )

    def _time_limit(self, admin: Admin) -> float:
        seconds, size = admin.retention()
        if size >= 0 and not self._has_named_size_limit:
            self._has_named_size_limit = True
            log.warning(
                "Topic %s has retention.bytes set, so Kafka may delete unread records without "
                "a warning from this sink. Set it to -1.",
                self._kafka.topic,
            )
        return seconds
