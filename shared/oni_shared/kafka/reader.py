"""Reads what a topic has committed. Every method may raise KafkaException."""

import time
from collections.abc import Iterator, Mapping
from typing import Any, Self

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from oni_shared.config.kafka import KafkaConfig
from oni_shared.kafka.clients import REQUEST_SECONDS, client_name, consumer_settings

_SLICE = 500


class TopicReader:
    def __init__(
        self,
        kafka: KafkaConfig,
        group: str | None = None,
        topic: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        """It joins no group unless it subscribes."""
        self.topic = topic or kafka.topic
        self.brokers = kafka.brokers
        self.patience = kafka.flush_timeout_ms / 1000
        self.paused: set[int] = set()
        self.consumer = Consumer(consumer_settings(kafka, group or client_name(kafka), settings))
        self._stable: dict[int, int] = {}

    def close(self) -> None:
        self.consumer.close()

    def partition_count(self) -> int:
        """0 if there is no such topic."""
        return partitions_in(self.consumer.list_topics(self.topic, REQUEST_SECONDS), self.topic)

    def bounds(self, partition: int) -> tuple[int, int]:
        """The first offset kept, and the one after the last, which may be an open transaction's."""
        wanted = TopicPartition(self.topic, partition)
        if (bounds := self.consumer.get_watermark_offsets(wanted, REQUEST_SECONDS)) is None:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        return bounds

    def starting(self, starts: int | Mapping[int, int]) -> Self:
        """So many partitions from their beginning, or the given ones from an offset. No others."""
        if isinstance(starts, int):
            starts = dict.fromkeys(range(starts), OFFSET_BEGINNING)
        self.pause(set())
        self._stable = dict.fromkeys(starts, -1)
        self.consumer.assign([TopicPartition(self.topic, *start) for start in starts.items()])
        return self

    def pause(self, partitions: set[int]) -> None:
        """These, and no others."""
        if partitions != self.paused:
            self.consumer.pause([TopicPartition(self.topic, p) for p in partitions - self.paused])
            self.consumer.resume([TopicPartition(self.topic, p) for p in self.paused - partitions])
            self.paused = partitions

    def fetch(self, seconds: float) -> list[Message]:
        """A few, so that other threads get their turn. They may hold errors."""
        # consume() alone would wait out its time for a full count.
        first = self.consumer.poll(seconds)
        return [] if first is None else [first, *self.consumer.consume(_SLICE, 0)]

    def read_to(self, ends: Mapping[int, int]) -> Iterator[Message]:
        """Read on until no open transaction holds a partition back before its given end."""
        heard = time.monotonic()
        while any(self._stable[partition] < end for partition, end in ends.items()):
            message = self.consumer.poll(0.1)
            if message is None:
                if time.monotonic() - heard > self.patience:
                    reason = f"the end of {self.topic} could not be read in time"
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT, reason))
                continue
            heard = time.monotonic()
            error = message.error()
            if error is None:
                yield message
            elif error.code() == KafkaError._PARTITION_EOF:
                self._stable[message.partition() or 0] = message.offset() or 0
            else:
                raise KafkaException(error)


def partitions_in(metadata: Any, topic: str) -> int:
    found = metadata.topics[topic]
    if found.error is not None and found.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
        raise KafkaException(found.error)
    return len(found.partitions)
