"""Looks at a topic as any other Kafka client would."""

import json
import time
import zlib
from contextlib import closing
from io import BytesIO
from pathlib import Path

import fastavro
from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    KafkaError,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
)

AVRO_SCHEMA = fastavro.schema.load_schema(Path(__file__).parents[2] / "schemas/avro/record.v1.avsc")
_SINGLE_OBJECT_PREFIX = 10
_SECONDS = 30


def partition_of(table, partitions):
    return zlib.crc32(table.full_name.encode()) % partitions


def decode(value):
    if value.startswith(b"{"):
        return json.loads(value)
    return fastavro.schemaless_reader(BytesIO(value[_SINGLE_OBJECT_PREFIX:]), AVRO_SCHEMA)


class Topic:
    def __init__(self, brokers, name):
        self.name = name
        self._client = {"bootstrap.servers": brokers, "log_level": 2}
        self._foreign = set()

    def create(self, partitions, **config):
        admin = AdminClient(self._client)
        admin.create_topics([NewTopic(self.name, partitions, 1, config=config)])[self.name].result()

    def configure(self, settings):
        entries = [
            ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
            for name, value in settings.items()
        ]
        topic = ConfigResource("topic", self.name, incremental_configs=entries)
        admin = AdminClient(self._client)
        admin.incremental_alter_configs([topic])[topic].result()

    def trim(self, before=None):
        """Delete all the records, or those before each partition's offset, as retention would."""
        with self._consumer(f"{self.name}-reader") as consumer:
            numbers = [each.partition for each in self._partitions(consumer)]
        admin = AdminClient(self._client)
        ends = [TopicPartition(self.name, n, before[n] if before else OFFSET_END) for n in numbers]
        for request in admin.delete_records(ends).values():
            request.result(_SECONDS)

    def group_size(self, group):
        admin = AdminClient(self._client)
        return len(admin.describe_consumer_groups([group])[group].result().members)

    def delete(self):
        """Remove the topic and its checkpoints, if they exist."""
        admin = AdminClient(self._client)
        names = [self.name, f"{self.name}.checkpoints", f"{self.name}.control"]
        for request in admin.delete_topics(names).values():
            request.exception(_SECONDS)

    def messages(self):
        """Every committed message."""
        found, deadline = [], time.monotonic() + _SECONDS
        with self._consumer(f"{self.name}-reader") as consumer:
            partitions = self._partitions(consumer)
            consumer.assign(partitions)
            unfinished = {partition.partition for partition in partitions}
            while unfinished:
                assert time.monotonic() < deadline, f"partitions {unfinished} did not end"
                for message in consumer.consume(1000, 0.05):
                    if message.error() is None:
                        found.append(message)
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition())
        return found

    def records(self):
        """Every committed record's fields, with its `partition` and `offset`; none of `send`'s."""
        return [
            decode(message.value()) | {"partition": message.partition(), "offset": message.offset()}
            for message in self.messages()
            if (message.partition(), message.offset()) not in self._foreign
        ]

    def changes(self):
        """The records that are not marks, in the source's order."""
        changes = (record for record in self.records() if record["op"] != "mark")
        return sorted(changes, key=lambda record: (record["seq"], record["index"]))

    def group_offsets(self, group):
        """The committed offset of each partition that the group has moved along."""
        with self._consumer(group) as consumer:
            committed = consumer.committed(self._partitions(consumer), _SECONDS)
        return {each.partition: each.offset for each in committed if each.offset > 0}

    def send(self, value, partition):
        """Write a message as a stranger would, and return its offset."""
        delivered = []
        producer = Producer(self._client)
        producer.produce(
            self.name, value, partition=partition, on_delivery=lambda *each: delivered.append(each)
        )
        producer.flush(_SECONDS)
        [(error, message)] = delivered
        assert error is None
        self._foreign.add((partition, message.offset()))
        return message.offset()

    def _consumer(self, group):
        settings = {
            "group.id": group,
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
        }
        return closing(Consumer(self._client | settings))

    def _partitions(self, consumer):
        numbers = consumer.list_topics(self.name, _SECONDS).topics[self.name].partitions
        return [TopicPartition(self.name, number, OFFSET_BEGINNING) for number in numbers]
