"""Finds or creates the data topic and its checkpoint topic, and checks that they are fit."""

import logging
import os
from contextlib import suppress

from confluent_kafka import KafkaException
from confluent_kafka.cimpl import NewTopic

from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import OniError
from oni_shared.kafka.admin import Admin
from oni_shared.kafka.clients import check_login
from oni_shared.kafka.creation import Creator

log = logging.getLogger(__name__)

DEMO_BROKER = "ONI_DEMO_BROKER"
"""The demo sets this variable for its built-in broker, which answers no admin request."""

# Every start reads the whole topic, and the open segment is never compacted.
# Confluent Cloud allows none smaller.
_CHECKPOINT_SETTINGS = {"cleanup.policy": "compact", "segment.bytes": 50 * 2**20}


def missing_topics(kafka: KafkaConfig) -> list[str]:
    check_login(kafka)
    # Asking for a topic by name can create it.
    present = Admin(kafka).metadata().topics
    return [name for name in (kafka.topic, kafka.checkpoint_topic) if name not in present]


class Topics(Creator):
    def __init__(self, kafka: KafkaConfig, may_create: bool) -> None:
        check_login(kafka)
        super().__init__(kafka)
        names = (kafka.topic, kafka.checkpoint_topic)
        count = self.partition_count if may_create else self.expected_partitions
        if missing := [name for name in names if not count(name)]:
            if not may_create:
                raise OniError(
                    f"Topic {missing[0]} was deleted while the producer ran. "
                    "Start it again to see what can be done."
                )
            self.create([self._wanted(name) for name in missing])
        self.partitions = self.expected_partitions(kafka.topic)
        self.topic_id = self._topic_id()
        self.max_message_bytes = kafka.max_message_bytes
        if DEMO_BROKER not in os.environ:
            self._check_settings()
            if may_create and kafka.create_topics:
                self._offer_control()

    def creation_command(self, name: str) -> str:
        return self.command_for(self._wanted(name))

    def has_changed(self) -> bool:
        """Whether the data topic has gained partitions, or is another of the same name."""
        partitions = self.expected_partitions(self.kafka.topic)
        return partitions != self.partitions or self._topic_id() != self.topic_id

    def _topic_id(self) -> str | None:
        return None if DEMO_BROKER in os.environ else str(self.described(self.kafka.topic).topic_id)

    def _offer_control(self) -> None:
        """Only `oni table` needs that topic, and says so if it is missing."""
        with suppress(KafkaException, OniError):
            if not self.partition_count(name := self.kafka.control_topic):
                self.create([self._wanted(name)])

    def _wanted(self, name: str) -> NewTopic:
        kafka = self.kafka
        if name != kafka.topic:
            return self.new_topic(name, 1, _CHECKPOINT_SETTINGS)
        settings = {"cleanup.policy": "delete", "retention.ms": kafka.retention_ms}
        return self.new_topic(name, kafka.partitions, settings)

    def _check_settings(self) -> None:
        topic, checkpoints = self.kafka.topic, self.kafka.checkpoint_topic
        settings = self.settings(topic)
        if "compact" in settings["cleanup.policy"]:
            raise OniError(
                f"Topic {topic} is compacted, so Kafka would keep only each table's last change. "
                "Set its cleanup.policy to delete, or name another topic."
            )
        self.max_message_bytes = min(self.max_message_bytes, int(settings["max.message.bytes"]))
        kept = self.settings(checkpoints)
        if kept["cleanup.policy"] != "compact":
            raise OniError(
                f"Topic {checkpoints} deletes old messages, so Kafka would discard the checkpoint. "
                "Set its cleanup.policy to compact."
            )
        if (partitions := self.expected_partitions(checkpoints)) != 1:
            raise OniError(
                f"Topic {checkpoints} has {partitions} partitions, and must have one. "
                "If it is unused, delete it; otherwise name another topic."
            )
        for weakness in (*self.weaknesses(topic, settings), *self.weaknesses(checkpoints, kept)):
            log.warning("%s", weakness)
