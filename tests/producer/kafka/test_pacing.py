"""When the publisher ends a Kafka transaction, and what it does while one commits."""

from contextlib import closing
from threading import Event
from types import SimpleNamespace

import pytest

from oni_producer.model.position import Position
from oni_producer.model.roles import OutputInterruptedError
from oni_producer.outputs.kafka import publisher as publishing
from oni_producer.outputs.kafka.checkpoint import Checkpoint
from oni_producer.outputs.kafka.placement import Placement
from oni_producer.outputs.kafka.records import RecordEncoder
from oni_shared.config.kafka import KafkaConfig
from tests.producer.kafka.stream import ScriptedSource


class Writer:
    def __init__(self):
        self.sent = []

    def send(self, batch, marks, entries):
        self.sent.append(batch.changes)

    def commit(self, checkpoint):
        pass


def publisher_to(writer, **settings):
    kafka = KafkaConfig(brokers="unused:1", topic="t", partitions=1, **settings)
    records = RecordEncoder(kafka, "stores", Placement((), 1, ()), kafka.max_message_bytes)
    start = Checkpoint("stream", "writer", "source", None, Position(0, 0), since=(1,))
    publisher = publishing.Publisher(kafka, writer, records, start, {}, Event())
    publisher.start(None)
    return closing(publisher)


def batches(*sizes):
    source = ScriptedSource()
    for size in sizes:
        source.insert(*["v"] * size)
    return list(source.read(Position(0, 0)))


def test_the_next_batch_is_encoded_during_a_commit_and_is_not_sent_if_that_fails():
    writer, may_fail = Writer(), Event()

    def commit(checkpoint):
        assert may_fail.wait(30)
        raise OutputInterruptedError("The commit failed")

    with publisher_to(writer, batch_records=2) as publisher:
        writer.commit = commit
        for batch in batches(2, 2):
            publisher.write(batch)
        may_fail.set()
        with pytest.raises(OutputInterruptedError, match="The commit failed"):
            publisher.flush()
    assert writer.sent == [0, 2]


@pytest.mark.parametrize(
    ("changes", "age_ms", "sent"),
    [(1, 19, [0]), (1, 21, [0, 2]), (800, 59, [0]), (800, 61, [0, 801])],
)
def test_a_batch_that_fills_fast_may_grow_older(monkeypatch, changes, age_ms, sent):
    writer, clock = Writer(), SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(publishing, "time", clock)
    first, second = batches(changes, 1)
    with publisher_to(writer) as publisher:
        publisher.write(first)
        clock.monotonic = lambda: age_ms / 1000
        publisher.write(second)
    assert writer.sent == sent
