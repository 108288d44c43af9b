"""Finds or creates the data topic and its checkpoint topic, and checks that they are fit."""

import logging
import os
import time
from contextlib import suppress

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.cimpl import NewTopic

from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import OniError
from oni_shared.kafka.admin import Admin
from oni_shared.kafka.clients import check_login, error_of

log = logging.getLogger(__name__)

DEMO_BROKER = "ONI_DEMO_BROKER"
"""The demo sets this variable for its built-in broker, which answers no admin request."""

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


def missing_topics(kafka: KafkaConfig) -> list[str]:
    check_login(kafka)
    # Asking for a topic by name can create it.
    present = Admin(kafka).metadata().topics
    return [name for name in (kafka.topic, kafka.checkpoint_topic) if name not in present]


class Topics(Admin):
    def __init__(self, kafka: KafkaConfig, may_create: bool) -> None:
        check_login(kafka)
        super().__init__(kafka)
        names = (kafka.topic, kafka.checkpoint_topic)
        if missing := [name for name in names if not self.partition_count(name)]:
            if not may_create:
                raise OniError(
                    f"Topic {missing[0]} was deleted while the producer ran. "
                    "Start it again to see what can be done."
                )
            self._create(missing, len(self.metadata(kafka.topic).brokers))
        self.partitions = self.partition_count(kafka.topic)
        self.topic_id = self._topic_id()
        self.max_message_bytes = kafka.max_message_bytes
        if DEMO_BROKER not in os.environ:
            self._check_settings()
            if may_create and kafka.create_topics:
                self._offer_control()

    def creation_command(self, name: str) -> str:
        return self._command(self._wanted(name, len(self.metadata(self.kafka.topic).brokers)))

    def has_changed(self) -> bool:
        """Whether the data topic has gained partitions, or is another of the same name."""
        partitions = self.partition_count(self.kafka.topic)
        return partitions != self.partitions or self._topic_id() != self.topic_id

    def _topic_id(self) -> str | None:
        if DEMO_BROKER in os.environ:
            return None
        name = self.kafka.topic
        answers = self.client.describe_topics(TopicCollection([name]), request_timeout=self.timeout)
        return str(answers[name].result().topic_id)

    def _create(self, names: list[str], brokers: int) -> None:
        wanted = [self._wanted(name, brokers) for name in names]
        if not self.kafka.create_topics:
            raise self._ask_to_create(wanted, "target.kafka.create_topics is false")
        self._request_creation(wanted)
        deadline = time.monotonic() + self.timeout
        while not all(map(self.partition_count, names)):
            if time.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART))
            time.sleep(0.05)

    def _offer_control(self) -> None:
        """Only `oni table` needs that topic, and says so if it is missing."""
        with suppress(KafkaException, OniError):
            if not self.partition_count(name := self.kafka.control_topic):
                brokers = len(self.metadata(self.kafka.topic).brokers)
                self._request_creation([self._wanted(name, brokers)])

    def _request_creation(self, wanted: list[NewTopic]) -> None:
        for name, answer in self.client.create_topics(wanted, request_timeout=self.timeout).items():
            try:
                answer.result()
                log.info("Created topic %s.", name)
            except KafkaException as exception:
                error = error_of(exception)
                if error.code() in _CREATION_REFUSALS:
                    missing = [topic for topic in wanted if not self.partition_count(topic.topic)]
                    reason = f"Kafka refused to create {name} ({error.str().rstrip('.')})"
                    raise self._ask_to_create(missing, reason) from None
                if error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise

    def _wanted(self, name: str, brokers: int) -> NewTopic:
        kafka = self.kafka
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
        commands = "".join(f"\n  {self._command(topic)}" for topic in missing)
        return OniError(f"A topic is missing, and {reason}. Run:{commands}")

    def _command(self, topic: NewTopic) -> str:
        return (
            f"kafka-topics.sh --bootstrap-server {self.kafka.brokers} --create "
            f"--topic {topic.topic} --partitions {topic.num_partitions} "
            f"--replication-factor {topic.replication_factor}"
        ) + "".join(f" --config {key}={value}" for key, value in (topic.config or {}).items())

    def _check_settings(self) -> None:
        topic, checkpoints = self.kafka.topic, self.kafka.checkpoint_topic
        settings = self.settings(topic)
        if "compact" in settings["cleanup.policy"]:
            raise OniError(
                f"Topic {topic} is compacted, so Kafka would keep only each table's last change. "
                "Set its cleanup.policy to delete, or name another topic."
            )
        self.max_message_bytes = min(self.max_message_bytes, int(settings["max.message.bytes"]))
        if self.settings(checkpoints)["cleanup.policy"] != "compact":
            raise OniError(
                f"Topic {checkpoints} deletes old messages, so Kafka would discard the checkpoint. "
                "Set its cleanup.policy to compact."
            )
        if (partitions := self.partition_count(checkpoints)) != 1:
            raise OniError(
                f"Topic {checkpoints} has {partitions} partitions, and must have one. "
                "If it is unused, delete it; otherwise name another topic."
            )
