"""The Kafka transactions that hold the events, each with the position that they reach."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from oni_shared.config import Config
from oni_shared.config.debezium import DebeziumConfig
from oni_shared.errors import OniError
from oni_shared.kafka.clients import REQUEST_SECONDS, client_settings
from oni_shared.kafka.creation import Creator
from oni_shared.kafka.transactions import unwrapped
from oni_sinks.reading.member import Member
from oni_sinks.reading.positions import GroupOffsets, Position
from oni_sinks.reading.probe import Probe, marked_offsets

_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")


class Output(GroupOffsets):
    """Every method may raise KafkaException. After one, claim it again."""

    def __init__(
        self, config: Config, settings: DebeziumConfig, group: str, member: Member
    ) -> None:
        super().__init__(member)
        self._kafka, self._settings, self._group = config.kafka, settings, group
        self._producer: Producer | None = None
        self._generation: Any = None
        self._failure: KafkaError | None = None
        self._known: set[str] = set()

    @cached_property
    def admin(self) -> Creator:
        return Creator(self._kafka)

    def claim(self, probe: Probe, partitions: int) -> Position | None:
        """Fences any earlier process, which settles its open transaction."""
        self.close()
        kafka, self._generation, self._failure = self._kafka, self._member.generation(), None
        is_chosen = "compression" in kafka.model_fields_set
        self._producer = Producer(
            {
                "compression.type": kafka.compression if is_chosen else "lz4",
                # As Java's clients choose, so that a key has one partition whoever writes it.
                "partitioner": "murmur2_random",
                "retry.backoff.ms": 10,
                "linger.ms": 100,
                **client_settings(kafka),
                "transactional.id": f"{self._group}-{kafka.topic}",
                "transaction.timeout.ms": self._settings.transaction_timeout_ms,
                "message.max.bytes": kafka.max_message_bytes,
                "queue.buffering.max.kbytes": max(32 * 1024, kafka.max_message_bytes // 512),
                "delivery.report.only.error": True,
                "on_delivery": self._failed,
            }
        )
        self._call(self._producer.init_transactions)
        self._producer.begin_transaction()
        self._confirmed = None
        return super().claim(probe, partitions)

    def confirm(self, position: Position) -> None:
        """Nothing counts before `commit`."""

    def commit(self, position: Position) -> None:
        assert self._producer is not None
        offsets = marked_offsets(self._kafka.topic, position.places, position.note)
        self._call(self._producer.send_offsets_to_transaction, offsets, self._generation)
        self._call(self._producer.commit_transaction)
        self._producer.begin_transaction()

    def send(self, topic: str, partition: int, key: bytes | None, value: bytes | None) -> None:
        assert self._producer is not None
        while True:
            try:
                self._producer.produce(topic, value, key, partition)
                return
            except BufferError:
                self._producer.poll(0.005)
            except KafkaException as exception:
                raise KafkaException(self._failure or exception.args[0]) from None

    def ensure_topic(self, name: str, has_keys: bool, partitions: int) -> None:
        """With keys it keeps each row's last event for ever, and the others for the retention."""
        kafka = self._kafka
        if name in self._known:
            return
        if not _TOPIC_NAME.fullmatch(name) or name in (
            kafka.topic,
            kafka.checkpoint_topic,
            kafka.control_topic,
        ):
            raise OniError(
                f"Kafka cannot have {name!r} for the topic of a table. Give the table a name of "
                "letters, digits, _ and - in sink.tables.rename, or exclude it in sink.tables."
            )
        if not self.admin.partition_count(name):
            settings: dict[str, object] = {
                "cleanup.policy": "delete",
                "retention.ms": kafka.retention_ms,
            }
            if has_keys and kafka.retention_ms >= 0:
                kept = dict.fromkeys(
                    ("min.compaction.lag.ms", "delete.retention.ms"), kafka.retention_ms
                )
                settings = {"cleanup.policy": "compact", **kept}
            self.admin.create([self.admin.new_topic(name, partitions, settings)])
        if self._producer is not None:
            # Otherwise the client finds the partitions' leaders only at its next scan.
            self._producer.list_topics(name, REQUEST_SECONDS)
        self._known.add(name)

    def close(self) -> None:
        if (producer := self._producer) is not None:
            self._producer = None
            with suppress(KafkaException), unwrapped():
                producer.abort_transaction(1)
            producer.purge()

    def _call(self, call: Callable[..., object], *arguments: object) -> None:
        try:
            with unwrapped():
                call(*arguments, self._kafka.flush_timeout_ms / 1000)
        except KafkaException as exception:
            raise KafkaException(self._failure or exception.args[0]) from None

    def _failed(self, error: KafkaError | None, message: Any) -> None:
        """The transaction's own error would only say that something failed."""
        if error is not None and self._failure is None and error.code() > 0:
            self._failure = KafkaError(error.code(), f"{error.str()}, in {message.topic()}")
