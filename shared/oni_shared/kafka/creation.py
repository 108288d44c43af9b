"""Makes topics that lose nothing, and says where one might. It may raise KafkaException."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.cimpl import NewTopic

from oni_shared.errors import OniError
from oni_shared.kafka.admin import Admin
from oni_shared.kafka.clients import error_of

log = logging.getLogger(__name__)

_REPLICAS = 3
_UNCLEAN = "unclean.leader.election.enable"
_IN_SYNC = "min.insync.replicas"
_REFUSALS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.INVALID_PARTITIONS,
    KafkaError.INVALID_CONFIG,
    KafkaError.TOPIC_EXCEPTION,
}


class Creator(Admin):
    def new_topic(self, name: str, partitions: int, settings: Mapping[str, object]) -> NewTopic:
        """As durable as `target.kafka` asks."""
        kafka = self.kafka
        replicas = kafka.replication_factor or self._replicas(name)
        common = {
            _IN_SYNC: kafka.min_insync_replicas or (2 if replicas >= _REPLICAS else 1),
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
        for place, topic in enumerate(wanted):
            # Some hosts allow unclean elections by default, and others let nobody set that.
            clean = {**(topic.config or {}), _UNCLEAN: "false"}
            sizes = topic.num_partitions, topic.replication_factor
            error = self._refusal(NewTopic(topic.topic, *sizes, config=clean))
            if error is not None and error.code() == KafkaError.POLICY_VIOLATION:
                error = self._refusal(topic)
            if error is not None:
                reason = f"Kafka refused to create {topic.topic} ({error.str().rstrip('.')})"
                raise self._ask_to_create(wanted[place:], reason)
            log.info("Created topic %s.", topic.topic)
        if not all(self.expected_partitions(topic.topic) for topic in wanted):
            raise KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART))

    def weaknesses(self, name: str, settings: Mapping[str, str]) -> Iterator[str]:
        """Those that take a broker's loss, and may be meant. It raises for one that never is."""
        replicas = min(len(partition.replicas) for partition in self.described(name).partitions)
        if replicas > 1 and settings.get(_UNCLEAN) == "true":
            raise OniError(
                f"Topic {name} lets a replica that lacks changes become its leader, which loses "
                f"them and breaks transactions. Run: {self._setting(name, _UNCLEAN, 'false')}"
            )
        loss = "so the loss of one broker can lose changes"
        if replicas == 1 and self.kafka.replication_factor != 1 and self._known_brokers > 1:
            yield f"Topic {name} has one replica, {loss}. Run kafka-reassign-partitions.sh."
        is_unasked = settings.get(_IN_SYNC) == "1" and self.kafka.min_insync_replicas != 1
        if replicas >= _REPLICAS and is_unasked:
            command = self._setting(name, _IN_SYNC, "2")
            yield f"Topic {name} may write to one replica alone, {loss}. Run: {command}"

    def _replicas(self, name: str) -> int:
        """Three, unless the cluster is smaller. A broker that is down is in no metadata."""
        least = self._known_brokers
        for replicas in range(_REPLICAS, least, -1):
            # The controller counts each broker that has ever joined.
            if self._refusal(NewTopic(name, 1, replicas), is_trial=True) is None:
                return replicas
        return min(least, _REPLICAS)

    @cached_property
    def _known_brokers(self) -> int:
        """A cluster's transaction log has no more replicas than it is meant to have brokers."""
        brokers, logs = self.metadata(self.kafka.topic).brokers, 0
        # To read that takes a right which the producer does not otherwise need.
        with suppress(KafkaException, KeyError):
            if 0 < len(brokers) < _REPLICAS:
                settings = self.broker_settings(min(brokers))
                logs = int(settings["transaction.state.log.replication.factor"])
        return max(len(brokers), logs)

    def _refusal(self, topic: NewTopic, is_trial: bool = False) -> KafkaError | None:
        answers = self.client.create_topics(
            [topic], request_timeout=self.timeout, validate_only=is_trial
        )
        try:
            answers[topic.topic].result()
        except KafkaException as exception:
            if (error := error_of(exception)).code() in _REFUSALS:
                return error
            if is_trial or error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise
        return None

    def _setting(self, topic: str, name: str, value: str) -> str:
        return (
            f"kafka-configs.sh --bootstrap-server {self.kafka.brokers} --alter "
            f"--topic {topic} --add-config {name}={value}"
        )

    def _ask_to_create(self, missing: list[NewTopic], reason: str) -> OniError:
        commands = "".join(f"\n  {self.command_for(topic)}" for topic in missing)
        return OniError(f"A topic is missing, and {reason}. Run:{commands}")
