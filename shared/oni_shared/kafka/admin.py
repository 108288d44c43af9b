"""What only Kafka's admin interface tells. Every method may raise KafkaException."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeVar

from confluent_kafka import KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]  # public, but not in __all__
    AdminClient,
    ConfigResource,
    OffsetSpec,
)

from oni_shared.config.kafka import KafkaConfig
from oni_shared.kafka.clients import (
    NO_TOKEN,
    REQUEST_SECONDS,
    client_settings,
    error_of,
    raise_if_hopeless,
)
from oni_shared.kafka.reader import partitions_in

_SPREAD_SECONDS = 3
_Answer = TypeVar("_Answer")


def once_known(ask: Callable[[], _Answer]) -> _Answer:
    """Each request may go to another broker, which may not yet have heard of a topic."""
    deadline = time.monotonic() + _SPREAD_SECONDS
    while True:
        try:
            return ask()
        except KafkaException as exception:
            if not _is_unknown(exception) or time.monotonic() > deadline:
                raise
        time.sleep(0.05)


def _is_unknown(exception: KafkaException) -> bool:
    return error_of(exception).code() == KafkaError.UNKNOWN_TOPIC_OR_PART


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

    def expected_partitions(self, topic: str) -> int:
        """Of a topic that should be there. 0 only if it stays unknown."""

        def count() -> int:
            if partitions := self.partition_count(topic):
                return partitions
            raise KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART))

        try:
            return once_known(count)
        except KafkaException as exception:
            if not _is_unknown(exception):
                raise
            return 0

    def described(self, topic: str) -> Any:
        def ask() -> Any:
            names = TopicCollection([topic])
            return self.client.describe_topics(names, request_timeout=self.timeout)[topic].result()

        return once_known(ask)

    def offsets(
        self, topic: str, partitions: int, which: Literal["earliest", "latest"]
    ) -> dict[int, int]:
        """Where each partition starts or ends. The end counts open transactions too."""
        spec = getattr(OffsetSpec, which)()
        asked = {TopicPartition(topic, partition): spec for partition in range(partitions)}
        answers = self.client.list_offsets(asked, request_timeout=self.timeout)
        return {place.partition: answer.result().offset for place, answer in answers.items()}

    def settings(self, topic: str) -> dict[str, str]:
        return once_known(
            partial(self._settings_of, ConfigResource(ConfigResource.Type.TOPIC, topic))
        )

    def broker_settings(self, broker: int) -> dict[str, str]:
        return self._settings_of(ConfigResource(ConfigResource.Type.BROKER, str(broker)))

    def _settings_of(self, resource: ConfigResource) -> dict[str, str]:
        # Serves the client's log, which would otherwise pile up.
        self.client.poll(0)
        answers = self.client.describe_configs([resource], request_timeout=self.timeout)
        return {name: entry.value for name, entry in answers[resource].result().items()}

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
