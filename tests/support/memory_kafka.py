"""A topic in memory, in place of the Kafka client alone.

The producer's own publisher fills it, and the sink's own reader and applier drain it, one step at a
time. Tests of Kafka itself, and of the programs' threads, use the real broker.
"""

from base64 import b64decode
from contextlib import ExitStack, contextmanager
from threading import Event
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

from confluent_kafka import OFFSET_INVALID, KafkaError, TopicPartition

from oni_producer.model.position import Position
from oni_producer.outputs.kafka.checkpoint import Checkpoint
from oni_producer.outputs.kafka.placement import Placement
from oni_producer.outputs.kafka.publisher import Publisher
from oni_producer.outputs.kafka.records import RecordEncoder
from oni_shared.config.kafka import KafkaConfig
from oni_shared.kafka.control import ControlTopic
from oni_sinks.applying.applier import Applier
from oni_sinks.applying.liaison import Liaison
from oni_sinks.drivers import make_target
from oni_sinks.health import Health
from oni_sinks.reading.member import Member

_NEVER_MS = 10**9


class _Message(NamedTuple):
    fields: tuple

    def partition(self):
        return self.fields[0]

    def offset(self):
        return self.fields[1]

    def key(self):
        return self.fields[2]

    def value(self):
        return self.fields[3]

    def error(self):
        return None if self.fields[3] else KafkaError(KafkaError._PARTITION_EOF)


class MemoryTopic:
    def __init__(self, name="t", partitions=1, database="stores", stream="stream", **settings):
        self.name = name
        self.logs = [[] for _ in range(partitions)]
        """Each offset's key and value; None for a transaction's marker."""
        self.mark_ends = []
        """Each mark's next offsets."""
        self.visible_marks = None
        self.group_offsets = {}
        self.members = []
        timers = {"batch_ms": _NEVER_MS, "mark_interval_ms": _NEVER_MS}
        self._kafka = KafkaConfig(brokers="memory", topic=name, **timers | settings)
        self._database = database
        self._start_publisher(stream)

    @classmethod
    def holding(cls, stored):
        """A real topic's messages, after which the publisher goes on."""
        topic = cls(stored["topic"], 1 + max(message[0] for message in stored["messages"]))
        topic.publisher.close()
        topic.logs, topic.mark_ends = [[] for _ in topic.logs], []
        for partition, offset, key, value in stored["messages"]:
            log = topic.logs[partition]
            log += [None] * (offset - len(log)) + [(key and key.encode(), b64decode(value))]
        for log in topic.logs:
            log.append(None)
        topic._start_publisher(stored["stream"], mark=stored["mark"], seq=stored["seq"])
        return topic

    def _start_publisher(self, stream, **reached):
        kafka, since = self._kafka, (1,) * len(self.logs)
        placement = Placement(kafka.table_groups, len(since), ())
        records = RecordEncoder(kafka, self._database, placement, kafka.max_message_bytes)
        start = Checkpoint(stream, "writer", "source", None, Position(0, 0), since=since, **reached)
        self.publisher = Publisher(kafka, self, records, start, {}, Event())
        self.publisher.start(None)

    def send(self, batch, marks, entries):
        """This and `commit` are what the publisher asks of its Kafka writer."""
        for partition, key, value in (*batch.items, *marks):
            self.logs[partition].append((key, value))

    def commit(self, checkpoint):
        self.mark_ends.append([len(log) for log in self.logs])
        for log in self.logs:
            log.append(None)

    def end(self, partition):
        return self.mark_ends[: self.visible_marks][-1][partition] + 1

    def reset(self, mark):
        """As an operator does, while no sink runs. 0 is the beginning."""
        offsets = self.mark_ends[mark - 1] if mark else [0] * len(self.logs)
        self.group_offsets = {partition: (offset, None) for partition, offset in enumerate(offsets)}

    def rebalance(self):
        for number, member in enumerate(self.members):
            member.due = range(number, len(self.logs), len(self.members))

    @contextmanager
    def serving(self):
        with ExitStack() as stack:
            stack.callback(self.publisher.close)
            stack.enter_context(
                patch("oni_shared.kafka.reader.Consumer", lambda _: _Consumer(self))
            )
            yield self


class _Consumer:
    def __init__(self, topic):
        self._topic = topic
        self._next, self._paused, self._ended = {}, set(), {}
        self._is_assigned = False
        self._turn = 0
        self.due = None

    def subscribe(self, topics, on_assign, on_revoke):
        self._on_assign, self._on_revoke = on_assign, on_revoke
        self._topic.members.append(self)
        self._topic.rebalance()

    def unsubscribe(self):
        self._topic.members.remove(self)
        self._topic.rebalance()

    def close(self):
        if self in self._topic.members:
            self.unsubscribe()

    def assign(self, partitions):
        self._next, self._ended = {each.partition: each.offset for each in partitions}, {}

    def unassign(self):
        self._next = {}

    def pause(self, partitions):
        self._paused |= {each.partition for each in partitions}

    def resume(self, partitions):
        self._paused -= {each.partition for each in partitions}

    def poll(self, seconds):
        if self.due is not None:
            due, self.due = self.due, None
            if self._is_assigned:
                self._on_revoke(self, [])
            self._is_assigned = True
            self._on_assign(self, [TopicPartition(self._topic.name, p) for p in due])
            return None
        return next(iter(self.consume(1, 0)), None)

    def consume(self, most, seconds):
        """The partitions take turns at coming first."""
        found, partitions = [], [p for p in self._next if p not in self._paused]
        self._turn += 1
        for n in range(len(partitions)):
            p = partitions[(self._turn + n) % len(partitions)]
            log, end = self._topic.logs[p], self._topic.end(p)
            while len(found) < most and (offset := self._next[p]) < end:
                self._next[p] += 1
                found += [_Message((p, offset, *log[offset]))] if log[offset] else []
            if len(found) < most and self._ended.get(p) != end:
                self._ended[p] = end
                found.append(_Message((p, end, None, None)))
        return found

    @property
    def is_drained(self):
        return self.due is None and all(
            self._ended.get(p) == self._topic.end(p) for p in self._next
        )

    def commit(self, offsets, asynchronous):
        self._topic.group_offsets |= {o.partition: (o.offset, o.metadata) for o in offsets}
        return offsets

    def committed(self, partitions, seconds):
        stored = self._topic.group_offsets
        return [
            SimpleNamespace(partition=p.partition, offset=offset, metadata=metadata, error=None)
            for p in partitions
            for offset, metadata in [stored.get(p.partition, (OFFSET_INVALID, None))]
        ]

    def list_topics(self, name, seconds):
        partitions = self._topic.logs if name == self._topic.name else ()
        return SimpleNamespace(topics={name: SimpleNamespace(error=None, partitions=partitions)})

    def get_watermark_offsets(self, partition, seconds):
        return 0, self._topic.end(partition.partition)


class _Impatient(Event):
    """No pause is sat out, and a sink that retries for ever fails its test."""

    pauses = 0

    def wait(self, timeout=None):
        self.pauses += 1
        assert self.pauses < 50, "the sink retries without end"
        return self.is_set()


class SinkProcess:
    """The reader and the applier of one `oni-sink`, taking turns. Use it within `serving`."""

    def __init__(self, name, config):
        self.target = make_target(name, config)
        self.health = Health(name)
        self._reader = Member(config, config.sink.group)
        liaison = Liaison(ControlTopic(config.kafka), config.sink.group)
        self._applier = Applier(
            self.target, config.sink.group, self._reader, self.health, _Impatient(), False, liaison
        )

    def step(self):
        """Returns whether there may be more to do."""
        events = self._reader.step()
        for event in events:
            self._applier.handle(event)
        is_idle = self._reader._requests.empty() and self._reader._consumer.is_drained
        return bool(events) or not is_idle

    def drain(self):
        while self.step():
            pass

    @property
    def is_in_transaction(self):
        work = self._applier._work
        return work is not None and work[1].is_in_transaction

    def close(self):
        self._applier.close()
        self._reader._consumer.close()
