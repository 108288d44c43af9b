"""Finds or creates the data topic and its checkpoint topic, and checks that they are fit."""

import logging
import time
from collections import deque
from typing import Any, Literal

from confluent_kafka import KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]  # public, but not in __all__
    AdminClient,
    ConfigResource,
    OffsetSpec,
)
from confluent_kafka.cimpl import NewTopic

from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import OniError
from oni_shared.kafka import (
    REQUEST_SECONDS,
    check_login,
    client_settings,
    error_of,
    raise_if_hopeless,
)

log = logging.getLogger(__name__)

_CREATION_REFUSALS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.INVALID_PARTITIONS,
    KafkaError.INVALID_CONFIG,
    KafkaError.TOPIC_EXCEPTION,
}
# Every start reads the whole topic, and the open segment is never compacted.
_CHECKPOINT_SETTINGS = {
    "cleanup.policy": "compact",
    "segment.bytes": 16 * 2**20,
    "min.cleanable.dirty.ratio": 0.1,
}


def client_name(kafka: KafkaConfig) -> str:
    """The producer's transactional id, and the group with which it reads."""
    return f"oni-producer-{kafka.topic}"


def missing_topics(kafka: KafkaConfig) -> list[str]:
    check_login(kafka)
    timeout = min(REQUEST_SECONDS, kafka.flush_timeout_ms / 1000)
    # Asking for a topic by name can create it.
    present = AdminClient(client_settings(kafka)).list_topics(timeout=timeout).topics
    return [name for name in (kafka.topic, kafka.checkpoint_topic) if name not in present]


class Topics:
    def __init__(self, kafka: KafkaConfig, may_create: bool) -> None:
        check_login(kafka)
        self._kafka = kafka
        self.timeout = min(REQUEST_SECONDS, kafka.flush_timeout_ms / 1000)
        self._errors: deque[KafkaError] = deque(maxlen=16)
        settings: dict[str, Any] = {**client_settings(kafka), "error_cb": self._errors.append}
        self._admin = AdminClient(settings)
        cluster = self._metadata(kafka.topic)
        # librdkafka's built-in broker has no controller, so it answers no admin request.
        self._managed = cluster.controller_id in cluster.brokers
        names = (kafka.topic, kafka.checkpoint_topic)
        if missing := [name for name in names if not self._partition_count(name)]:
            if not may_create:
                raise OniError(
                    f"Topic {missing[0]} was deleted while the producer ran. "
                    "Start it again to see what can be done."
                )
            self._create(missing, len(cluster.brokers))
        self.partitions = self._partition_count(kafka.topic)
        self.topic_id = self._topic_id()
        self.max_message_bytes = kafka.max_message_bytes
        if self._managed:
            self._check_settings()

    def has_changed(self) -> bool:
        """Whether the data topic has gained partitions, or is another of the same name."""
        partitions = self._partition_count(self._kafka.topic)
        return partitions != self.partitions or self._topic_id() != self.topic_id

    def offsets(
        self, topic: str, partitions: int, which: Literal["earliest", "latest"]
    ) -> dict[int, int]:
        """Where each partition starts or ends. The end counts open transactions too."""
        spec = getattr(OffsetSpec, which)()
        asked = {TopicPartition(topic, partition): spec for partition in range(partitions)}
        answers = self._admin.list_offsets(asked, request_timeout=self.timeout)
        return {place.partition: answer.result().offset for place, answer in answers.items()}

    def _metadata(self, topic: str) -> Any:
        try:
            return self._admin.list_topics(topic, timeout=self.timeout)
        finally:
            # A refused login shows only here; the request itself just times out.
            self._admin.poll(0)
            while self._errors:
                raise_if_hopeless(self._errors.pop())

    def _partition_count(self, topic: str) -> int:
        found = self._metadata(topic).topics[topic]
        if found.error and found.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise KafkaException(found.error)
        return len(found.partitions)

    def _topic_id(self) -> str | None:
        if not self._managed:
            return None
        name = self._kafka.topic
        answers = self._admin.describe_topics(TopicCollection([name]), request_timeout=self.timeout)
        return str(answers[name].result().topic_id)

    def _create(self, names: list[str], brokers: int) -> None:
        wanted = [self._wanted(name, brokers) for name in names]
        if not self._kafka.create_topics:
            raise self._ask_to_create(wanted, "target.kafka.create_topics is false")
        if self._managed:
            self._request_creation(wanted)
        else:
            client = AdminClient({**client_settings(self._kafka), "allow.auto.create.topics": True})
            for name in names:
                client.list_topics(name, timeout=self.timeout)
        deadline = time.monotonic() + self.timeout
        while not all(map(self._partition_count, names)):
            if time.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART))
            time.sleep(0.05)

    def _request_creation(self, wanted: list[NewTopic]) -> None:
        for name, answer in self._admin.create_topics(wanted, request_timeout=self.timeout).items():
            try:
                answer.result()
                log.info("Created topic %s.", name)
            except KafkaException as exception:
                error = error_of(exception)
                if error.code() in _CREATION_REFUSALS:
                    missing = [topic for topic in wanted if not self._partition_count(topic.topic)]
                    reason = f"Kafka refused to create {name} ({error.str().rstrip('.')})"
                    raise self._ask_to_create(missing, reason) from None
                if error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise

    def _wanted(self, name: str, brokers: int) -> NewTopic:
        kafka = self._kafka
        replicas = kafka.replication_factor or min(3, brokers)
        settings: dict[str, object] = {
            "min.insync.replicas": kafka.min_insync_replicas or (2 if replicas >= 3 else 1),
            "max.message.bytes": kafka.max_message_bytes,
        }
        if name == kafka.topic:
            settings["cleanup.policy"] = "delete"
            settings["retention.ms"] = max(-1, kafka.retention_hours * 3_600_000)
        else:
            settings |= _CHECKPOINT_SETTINGS
        partitions = kafka.partitions if name == kafka.topic else 1
        return NewTopic(name, partitions, replicas, config={k: str(v) for k, v in settings.items()})

    def _ask_to_create(self, missing: list[NewTopic], reason: str) -> OniError:
        commands = (
            f"\n  kafka-topics.sh --bootstrap-server {self._kafka.brokers} --create "
            f"--topic {topic.topic} --partitions {topic.num_partitions} "
            f"--replication-factor {topic.replication_factor}"
            + "".join(f" --config {key}={value}" for key, value in (topic.config or {}).items())
            for topic in missing
        )
        return OniError(f"A topic is missing, and {reason}. Run:{''.join(commands)}")

    def _check_settings(self) -> None:
        topic, checkpoints = self._kafka.topic, self._kafka.checkpoint_topic
        settings = self._settings(topic)
        if "compact" in settings["cleanup.policy"]:
            raise OniError(
                f"Topic {topic} is compacted, so Kafka would keep only each table's last change. "
                "Set its cleanup.policy to delete, or name another topic."
            )
        self.max_message_bytes = min(self.max_message_bytes, int(settings["max.message.bytes"]))
        if self._settings(checkpoints)["cleanup.policy"] != "compact":
            raise OniError(
                f"Topic {checkpoints} deletes old messages, so Kafka would discard the checkpoint. "
                "Set its cleanup.policy to compact."
            )
        if (partitions := self._partition_count(checkpoints)) != 1:
            raise OniError(
                f"Topic {checkpoints} has {partitions} partitions, and must have one. "
                "If it is unused, delete it; otherwise name another topic."
            )

    def _settings(self, topic: str) -> dict[str, str]:
        resource = ConfigResource(ConfigResource.Type.TOPIC, topic)
        answers = self._admin.describe_configs([resource], request_timeout=self.timeout)
        return {name: entry.value for name, entry in answers[resource].result().items()}
