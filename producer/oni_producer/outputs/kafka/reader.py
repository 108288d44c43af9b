"""Reads back what a topic has committed."""

import time
from collections.abc import Iterator, Mapping

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from oni_producer.outputs.kafka.topics import client_name
from oni_shared.config.kafka import KafkaConfig
from oni_shared.kafka import consumer_settings


class CommittedReader:
    def __init__(self, kafka: KafkaConfig, topic: str, partitions: int | Mapping[int, int]) -> None:
        """Reads that many partitions from their beginning, or the given ones from an offset."""
        if isinstance(partitions, int):
            partitions = dict.fromkeys(range(partitions), OFFSET_BEGINNING)
        self._topic = topic
        self._patience = kafka.flush_timeout_ms / 1000
        self._stable = dict.fromkeys(partitions, -1)
        self._consumer = Consumer(consumer_settings(kafka, client_name(kafka)))
        self._consumer.assign([TopicPartition(topic, *start) for start in partitions.items()])

    def read_to(self, ends: Mapping[int, int]) -> Iterator[Message]:
        """Read on until no open transaction holds a partition back before its given end."""
        heard = time.monotonic()
        while any(self._stable[partition] < end for partition, end in ends.items()):
            message = self._consumer.poll(0.1)
            if message is None:
                if time.monotonic() - heard > self._patience:
                    reason = f"the end of {self._topic} could not be read in time"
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

    def close(self) -> None:
        self._consumer.close()
