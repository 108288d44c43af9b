"""The producer's last checkpoint, and when it was written."""

from contextlib import closing
from typing import NamedTuple

from oni_producer.outputs.kafka.checkpoint import Checkpoint, CheckpointLog, TableEntry
from oni_producer.outputs.kafka.reader import CommittedReader
from oni_shared.config.kafka import KafkaConfig


class Published(NamedTuple):
    checkpoint: Checkpoint
    written: float
    """In Unix seconds, by the producer's clock."""
    tables: tuple[TableEntry, ...]
    """Those that have a record in the topic."""


def read_published(kafka: KafkaConfig) -> Published | None:
    history, written = CheckpointLog(), 0
    with closing(CommittedReader(kafka, kafka.checkpoint_topic, 1)) as reader:
        for message in reader.read_to({0: 0}):
            history.absorb([message])
            written = message.timestamp()[1]
    checkpoint, tables = history.state()
    return Published(checkpoint, written / 1000, tuple(tables.values())) if checkpoint else None
