"""Runs the Kafka output in this process, from a scripted source to a real broker."""

import json
from collections import defaultdict
from contextlib import closing
from threading import Event

from confluent_kafka import ConsumerGroupTopicPartitions, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions

from oni_producer.model.events import Flush, Progress, Transaction
from oni_producer.model.position import Position
from oni_producer.model.roles import Source
from oni_producer.outputs.kafka.output import KafkaOutput
from oni_producer.pipeline import run
from oni_shared.changes import Change
from oni_shared.config.kafka import KafkaConfig
from oni_shared.record import Op
from oni_shared.schema import Column, Table
from oni_shared.types import parse_type
from tests.support.pipeline import wait_until
from tests.support.topics import Topic


def table(name, *more_columns):
    columns = [Column(column, parse_type("lvarchar(100)")) for column in ("v", *more_columns)]
    return Table("informix", name, tuple(columns))


ORDERS, ITEMS = table("orders"), table("items")


class Stopping(dict):
    """A row that asks for a stop as it is encoded."""

    def __init__(self, stream, value):
        super().__init__(v=value)
        self._stop = stream.stop

    def __iter__(self):
        self._stop.set()
        return super().__iter__()


class ScriptedSource(Source):
    """Transaction n begins at LSN 100n and commits at 100n + 99."""

    database = "stores"
    tables = ()

    def __init__(self):
        self.identity = "stores@here"
        self.tables = [ORDERS, ITEMS]
        self._steps = []
        self._lsn = 0

    def insert(self, *values, into=(ORDERS, ITEMS)):
        self._lsn = begin = self._lsn + 100
        changes = [
            Change(Op.INSERT, into[n % len(into)], begin + 1 + n, None, row)
            for n, row in enumerate(v if isinstance(v, dict) else {"v": v} for v in values)
        ]
        end = begin + 99
        around = Position(begin, begin - 1), Position(end, end)
        self._steps.append(Transaction(7, 0, begin, end, begin, end, changes, *around))

    def idle(self):
        end = self._lsn + 99
        self._steps.append(Progress(Position(end, end), end))

    def once(self, action):
        """Do something when reading first gets here."""
        self._steps.append([action])

    def first_position(self, start_lsn):
        return Position(start_lsn, max(start_lsn - 1, 0))

    def read(self, position):
        for step in list(self._steps):
            if isinstance(step, list):
                if step:
                    step.pop()()
            elif isinstance(step, Progress):
                if step.position.commit_lsn >= position.commit_lsn:
                    yield [step, Flush()]
            elif step.commit_lsn > position.commit_lsn:
                yield [step]


class Stream:
    def __init__(self, brokers, name):
        self.source = ScriptedSource()
        self.stop = Event()
        self.topic = Topic(brokers, name)
        self.checkpoints = Topic(brokers, f"{name}.checkpoints")
        self.client = {"bootstrap.servers": brokers, "log_level": 2}
        self.admin = AdminClient(self.client)
        # Only size and idleness end a batch, so that marks fall in the same places every time.
        timers = {"batch_ms": 600_000, "mark_interval_ms": 600_000}
        self.settings = {"brokers": brokers, "topic": name, "partitions": 3, **timers}

    def publish(self, source=None, start_lsn=0, move_to=None, **settings):
        source = source or self.source
        kafka = KafkaConfig(**self.settings | settings)
        self.stop.clear()
        with closing(KafkaOutput(kafka, source, self.stop, start_lsn, move_to)) as output:
            run(source, output, self.stop)
            return output.summary()

    def add_partitions(self, total):
        name = self.topic.name
        self.admin.create_partitions([NewPartitions(name, total)])[name].result()
        listed = self.admin.list_topics
        wait_until(lambda: len(listed(name, 30).topics[name].partitions) == total, "partitions")

    def commit_offsets(self, group, offsets):
        places = [TopicPartition(self.topic.name, *place) for place in offsets.items()]
        request = ConsumerGroupTopicPartitions(group, places)
        self.admin.alter_consumer_group_offsets([request])[group].result()

    def checkpoint(self):
        messages = self.checkpoints.messages()
        return json.loads([m.value() for m in messages if m.key() == b"position"][-1])

    def store(self, key, value):
        producer = Producer(self.client)
        producer.produce(self.checkpoints.name, value, key)
        assert producer.flush(30) == 0

    def values(self):
        """The inserted values in order, once the topic has been held to docs/record.md."""
        self.marks()
        changes = self.topic.changes()
        counts = {change["seq"]: change["count"] for change in changes}
        assert list(counts) == list(range(1, len(counts) + 1))
        return [json.loads(change["after"])["v"] for change in changes if change["op"] != "gap"]

    def marks(self):
        """The (seq, index, count) of each mark, after checking every partition's segments."""
        partitions, by_number = defaultdict(list), defaultdict(list)
        for record in self.topic.records():
            partitions[record["partition"]].append(record)
        for records in partitions.values():
            for mark in _checked_marks(records):
                by_number[mark["number"]].append(mark)
        assert sorted(by_number) == list(range(1, len(by_number) + 1))
        reached = []
        for _, marks in sorted(by_number.items()):
            [(seq, index, count, width)] = {
                (mark["seq"], mark["index"], mark["count"], mark["partitions"]) for mark in marks
            }
            assert sorted(mark["partition"] for mark in marks) == list(range(width))
            reached.append((seq, index, count))
        assert len({mark["stream"] for marks in by_number.values() for mark in marks}) == 1
        return reached


def _checked_marks(records):
    marks, segment = [], []
    for record in records:
        if record["op"] != "mark":
            first_of_table = all(
                r["table"] != record["table"] or r["op"] == "part" for r in segment
            )
            assert record["schema"] or not first_of_table or record["op"] in ("gap", "part")
            segment.append(record)
            continue
        mark = record | json.loads(record["detail"])
        assert mark["records"] == len(segment)
        assert mark["number"] == mark["since"] + len(marks)
        assert all((r["seq"], r["index"]) < (mark["seq"], mark["index"]) for r in segment)
        if mark["index"] < mark["count"]:
            assert {r["seq"] for r in segment} <= {mark["seq"]}
        marks.append(mark)
        segment = []
    assert segment == []
    return marks
