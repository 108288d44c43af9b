"""What only Kafka's admin interface tells. Every method may raise KafkaException."""

import logging
import time
from collections import deque
from collections.abc import Mapping
from typing import Any, Literal

from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]  # public, but not in __all__
    AdminClient,
    ConfigResource,
    OffsetSpec,
)
from confluent_kafka.cimpl import NewTopic

from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import OniError
from oni_shared.kafka.clients import (
    NO_TOKEN,
    REQUEST_SECONDS,
    client_settings,
    error_of,
    raise_if_hopeless,
)
from oni_shared.kafka.reader import partitions_in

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


class Admin:
    def __init__(self, kafka: KafkaConfig) -> None:
        self.kafka = kafka
        self.timeout = min(REQUEST_SECONDS, kafka.flush_timeout_ms / 1000)
        self._errors: deque[KafkaError] = deque(maxlen=16)
        settings: dict[str, Any] = {**client_settings(kafka), "error_cb": self._errors.append}
        self.client = AdminClient(settings)

    def metadata(self, topic: str | None = None) -> Any:
        """Of all topics, unless one is named."""
        try:
            return self.client.list_topics(topic, timeout=self.timeout)
        except KafkaException as exception:
            raise KafkaException(self._token_error() or error_of(exception)) from None
        finally:
            self._token_error()

    def _token_error(self) -> KafkaError | None:
        """A login's trouble shows only here; the request itself just times out."""
        self.client.poll(0)
        errors = [self._errors.pop() for _ in range(len(self._errors))]
        for error in errors:
            raise_if_hopeless(error)
        return next((error for error in errors if NO_TOKEN in error.str()), None)

    def partition_count(self, topic: str) -> int:
        return partitions_in(self.metadata(topic), topic)

    def offsets(
        self, topic: str, partitions: int, which: Literal["earliest", "latest"]
    ) -> dict[int, int]:
        """Where each partition starts or ends. The end counts open transactions too."""
        spec = getattr(OffsetSpec, which)()
        asked = {TopicPartition(topic, partition): spec for partition in range(partitions)}
        answers = self.client.list_offsets(asked, request_timeout=self.timeout)
        return {place.partition: answer.result().offset for place, answer in answers.items()}

    def settings(self, topic: str) -> dict[str, str]:
        # Serves the client's log, which would otherwise pile up.
        self.client.poll(0)
        resource = ConfigResource(ConfigResource.Type.TOPIC, topic)
        answers = self.client.describe_configs([resource], request_timeout=self.timeout)
        return {name: entry.value for name, entry in answers[resource].result().items()}

    def new_topic(self, name: str, partitions: int, settings: Mapping[str, object]) -> NewTopic:
        """As durable as `target.kafka` asks."""
        kafka = self.kafka
        replicas = kafka.replication_factor or min(3, len(self.metadata(kafka.topic).brokers))
        common = {
            "min.insync.replicas": kafka.min_insync_replicas or (2 if replicas >= 3 else 1),
            "max.message.bytes": kafka.max_message_bytes,
        }
        config = {key: str(value) for key, value in {**common, **settings}.items()}
        return NewTopic(name, partitions, replicas, config=config)

    def command_for(self, topic: NewTopic) -> str:
        return (
            f"kafka-topics.sh --bootstrap-server {self.kafka.brokers} --create "
            f"--topic {topic.topic} --partitions {topic.num_partitions} "
            f"--replication-factor {topic.replication_factor}"
        ) + "".join(f" --config {key}={value}" for key, value in (topic.config or {}).items())

    def create(self, wanted: list[NewTopic]) -> None:
        """Returns once they can be used. Raises OniError with the commands, if it may not."""
        if not self.kafka.create_topics:
            raise self._ask_to_create(wanted, "target.kafka.create_topics is false")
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
        deadline = time.monotonic() + self.timeout
        while not all(self.partition_count(topic.topic) for topic in wanted):
            if time.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART))
            time.sleep(0.05)

    def _ask_to_create(self, missing: list[NewTopic], reason: str) -> OniError:
        commands = "".join(f"\n  {self.command_for(topic)}" for topic in missing)
        return OniError(f"A topic is missing, and {reason}. Run:{commands}")

    def members(self, group: str) -> list[str]:
        """The host of each process in the group."""
        answers = self.client.describe_consumer_groups([group], request_timeout=self.timeout)
        return [member.host.lstrip("/") for member in answers[group].result().members]

    def retention(self) -> tuple[float, int]:
        """The topic's limits in seconds and in bytes. A negative one is no limit."""
        try:
            settings = self.settings(self.kafka.topic)
        except KafkaException as exception:
            if error_of(exception).code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise
            # A sink's user need not have the DescribeConfigs right.
            return self.kafka.retention_hours * 3600, -1
        return int(settings["retention.ms"]) / 1000, int(settings["retention.bytes"])
