"""The demo's Kafka: librdkafka's built-in broker, or scratch topics on the user's cluster."""

import logging
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException, Producer

from oni_producer.outputs.kafka.checkpoint import read_checkpoints
from oni_producer.outputs.kafka.topics import DEMO_BROKER, missing_topics
from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import OniError
from oni_shared.kafka.admin import Admin
from oni_shared.kafka.clients import REQUEST_SECONDS, error_of

log = logging.getLogger(__name__)


def _kafka(brokers: str, topic: str) -> KafkaConfig:
    # The built-in broker drops data past 5 MB a partition; compressed, the shop is far below that.
    return KafkaConfig.model_validate({"brokers": brokers, "topic": topic, "compression": "zstd"})


@contextmanager
def built_in_broker(topic: str) -> Iterator[KafkaConfig]:
    """The broker lives as long as the client that asked for it."""
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [broker] = owner.list_topics(timeout=REQUEST_SECONDS).brokers.values()
    kafka = _kafka(f"{broker.host}:{broker.port}", topic)
    for name in (kafka.topic, kafka.checkpoint_topic):
        # It creates a topic that a producer asks about.
        owner.list_topics(name, timeout=REQUEST_SECONDS)
    os.environ[DEMO_BROKER] = "1"
    try:
        yield kafka
    finally:
        del os.environ[DEMO_BROKER]


@contextmanager
def real_broker(brokers: str, topic: str) -> Iterator[KafkaConfig]:
    """Afterwards, removes the topics and the consumer group of this name."""
    kafka = _kafka(brokers, topic)
    try:
        Admin(kafka).metadata()
    except KafkaException as error:
        raise OniError(
            f"Kafka at {brokers} does not answer: {error_of(error).str()}. "
            "Give --brokers the HOST:PORT of a running broker that needs no login."
        ) from error
    try:
        yield kafka
    finally:
        try:
            remove_scratch(kafka, [topic])
        except KafkaException as error:
            reason = error_of(error).str()
            log.warning("Delete the topics and the group named %s yourself: %s.", topic, reason)


def remove_scratch(kafka: KafkaConfig, groups: Iterable[str]) -> None:
    """Deletes both topics and these groups, where they exist."""
    admin = Admin(kafka).client
    present = admin.list_topics(timeout=REQUEST_SECONDS).topics
    for topic in {kafka.topic, kafka.checkpoint_topic, kafka.control_topic} & present.keys():
        admin.delete_topics([topic], request_timeout=REQUEST_SECONDS)[topic].result()
    # A member that was stopped while joining stays until its session ends.
    deadline = time.monotonic() + 2 * REQUEST_SECONDS
    for group in groups:
        while True:
            answer = admin.delete_consumer_groups([group], request_timeout=REQUEST_SECONDS)[group]
            try:
                answer.result()
                break
            except KafkaException as error:
                code = error_of(error).code()
                if code == KafkaError.GROUP_ID_NOT_FOUND:
                    break
                if code != KafkaError.NON_EMPTY_GROUP or time.monotonic() > deadline:
                    raise
            time.sleep(0.5)


def changes_published(kafka: KafkaConfig) -> int | None:
    """None before the producer's first checkpoint."""
    checkpoint = None if missing_topics(kafka) else read_checkpoints(kafka).state()[0]
    return checkpoint.changes if checkpoint else None
