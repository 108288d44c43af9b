"""Applies a capture to a real target in this process. A topic in memory makes it far quicker."""

from contextlib import closing, contextmanager

from oni_producer.model.events import Transaction
from oni_producer.pipeline import open_source
from oni_shared.config import Config
from oni_sinks.drivers import make_target
from tests.support.canonical import canonical_rows
from tests.support.capture import Capture
from tests.support.memory_kafka import MemoryTopic, SinkProcess
from tests.support.records import events_in


class Direct:
    """Build on `capture`, adjust `source`, `kafka` and `sink`, then `apply`."""

    def __init__(self, folder, target):
        self.target = target
        self.capture = Capture(folder / "capture")
        self.source = {"replay": str(self.capture.folder)}
        self.kafka = {}
        """The arguments of the `MemoryTopic`."""
        self.sink = {}
        self.settings = {}
        self.applied = 0
        """How many source transactions the target has."""

    @property
    def config(self):
        targets = {
            "kafka": {"brokers": "unused", "topic": self.kafka.get("name", "t")},
            self.target.name: self.target.settings,
        }
        sink = {"group": "group"} | self.sink
        return Config(source=self.source, sink=sink, target=targets, **self.settings)

    def apply(self, batch=1000, again_from=None):
        """Applies what is new, `batch` source transactions at a time, or reprocesses."""
        with self.serving() as (topic, marks), closing(self.start_sink()) as sink:
            if again_from is not None:
                topic.reset(marks[again_from])
                topic.visible_marks = marks[self.applied]
                sink.step()
                self.applied = again_from
            while self.applied < len(marks) - 1:
                reached = min(self.applied + batch, len(marks) - 1)
                topic.visible_marks = marks[reached]
                sink.drain()
                self.applied = reached

    @contextmanager
    def serving(self):
        """The topic, and its number of marks before the first transaction and after each."""
        with MemoryTopic(**self.kafka).serving() as topic:
            marks = [1]
            for transaction in self.transactions():
                topic.publisher.write([transaction])
                topic.publisher.flush()
                marks.append(len(topic.mark_ends))
            yield topic, marks

    def start_sink(self):
        return SinkProcess(self.target.name, self.config)

    @contextmanager
    def connected(self):
        with closing(make_target(self.target.name, self.config)) as target:
            target.connect()
            yield target

    def assert_rows(self, table, *rows):
        assert self.target.rows(table) == canonical_rows(table, rows), table

    def assert_replicated(self, workload):
        for table, rows in workload.expected().items():
            assert self.target.rows(table) == rows, table

    def transactions(self):
        self.capture.save()
        with closing(open_source(self.config)) as source:
            events = events_in(source.read(source.first_position(0)))
            return [event for event in events if isinstance(event, Transaction)]
