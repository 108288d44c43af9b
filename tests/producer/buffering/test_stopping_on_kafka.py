"""The real publisher leaves a long transaction unfinished when it is told to stop."""

from contextlib import closing
from threading import Event

import pytest

from oni_producer.model.roles import OutputInterruptedError
from oni_producer.outputs.buffer.output import BufferedOutput, kafka_output
from oni_producer.outputs.kafka.output import KafkaOutput
from oni_producer.outputs.kafka.writer import Writer
from oni_producer.pipeline import open_source, produce
from oni_shared.config import Config
from tests.support.capture import Capture
from tests.support.records import events_in
from tests.support.topics import Topic


def refuse(*_):
    raise OutputInterruptedError("Kafka is down")


@pytest.mark.parametrize("mode", ["flush", "drain"])
def test_a_stop_in_the_middle_of_a_drain(tmp_path, kafka_brokers, unique_name, monkeypatch, mode):
    capture, topic = Capture(tmp_path / "capture"), Topic(kafka_brokers, unique_name)
    table = capture.table("t", {"id": "integer"})
    capture.insert(table, *[(number,) for number in range(20)])
    capture.insert(table, (20,))
    kafka = {"brokers": kafka_brokers, "topic": unique_name, "partitions": 1, "batch_records": 2}
    limits = {"memory_max_bytes": 10**6, "disk_max_bytes": 10**6, "target_check_seconds": 0.05}
    config = Config(
        source={"replay": capture.save()},
        target={"mode": "kafka", "kafka": kafka},
        buffering=limits | {"disk_overflow_path": tmp_path / "buffer", "on_shutdown": mode},
    )
    stop, commit = Event(), Writer.commit

    def commit_and_stop(writer, checkpoint):
        commit(writer, checkpoint)
        if checkpoint.changes:
            stop.set()

    monkeypatch.setattr(Writer, "commit", commit_and_stop)
    try:
        with (
            closing(open_source(config)) as source,
            closing(kafka_output(config, source, stop, None)) as output,
        ):
            assert isinstance(output, BufferedOutput)
            output.open()
            with monkeypatch.context() as outage:
                outage.setattr(KafkaOutput, "connect", refuse)
                for event in events_in(source.read(output.open())):
                    output.write([event])
            output.flush()
        assert len(topic.changes()) in ([21] if mode == "drain" else range(2, 20))
        produce(config, Event())
        assert [change["after"] for change in topic.changes()] == [
            f'{{"id":{number}}}' for number in range(21)
        ]
    finally:
        topic.delete()
