import json
import threading
import time

import pytest
from confluent_kafka import KafkaError, Producer

from oni_producer.outputs.kafka.writer import Writer
from oni_shared.errors import OniError
from tests.producer.kafka.stream import ScriptedSource


def open_transaction(stream, transactional_id):
    producer = Producer(stream.client | {"transactional.id": transactional_id})
    producer.init_transactions(60)
    producer.begin_transaction()
    return producer


def as_a_killed_producer(stream):
    return open_transaction(stream, f"oni-producer-{stream.topic.name}")


def test_the_older_of_two_producers_yields_without_fencing_the_newer(stream, caplog):
    newer, old_has_ended, newer_has_started = ScriptedSource(), threading.Event(), threading.Event()
    newer.insert("a")
    newer.once(lambda: (newer_has_started.set(), old_has_ended.wait(60)))
    newer.insert("b")
    thread = threading.Thread(target=stream.publish, args=[newer])
    stream.source.insert("a")
    stream.source.idle()
    stream.source.once(lambda: (thread.start(), newer_has_started.wait(60)))
    stream.source.insert("stale")

    with pytest.raises(OniError, match="Another producer has taken over"):
        stream.publish()
    caplog.clear()
    old_has_ended.set()
    thread.join(60)
    assert "will resume" not in caplog.text
    assert stream.values() == ["a", "b"]


def test_a_producer_fenced_by_nobody_resumes_and_moves_its_position_only_once(stream, caplog):
    stream.source.insert("a")
    stream.publish()
    stream.source.once(lambda: as_a_killed_producer(stream))
    for value in "bcd":
        stream.source.insert(value)
    summary = stream.publish(move_to=100, batch_records=1)

    assert "will resume" in caplog.text
    assert stream.values() == list("aabcd")
    assert stream.checkpoint()["epoch"] == 2
    assert summary.startswith("Published 4 changes in 4 transactions")


def test_what_a_killed_first_start_left_open_does_not_make_the_topic_used(stream):
    stream.topic.create(3)
    stream.checkpoints.create(1, **{"cleanup.policy": "compact"})
    killed = as_a_killed_producer(stream)
    killed.produce(stream.topic.name, b"never committed", partition=0)
    killed.produce(stream.checkpoints.name, b"never committed", b"position")
    assert killed.flush(30) == 0
    stream.source.insert("a")
    stream.publish()
    assert stream.values() == ["a"]


def test_a_checkpoint_behind_an_open_transaction_is_waited_for(stream):
    stranger = open_transaction(stream, stream.topic.name)
    stream.source.once(
        lambda: (stranger.produce(stream.checkpoints.name, b"?", b"?"), stranger.flush(30))
    )
    stream.source.insert("a")
    stream.publish()
    threading.Timer(2, stranger.abort_transaction, [30]).start()
    stream.publish()
    assert stream.values() == ["a"]


def test_a_rewind_flags_overlap_up_to_the_old_position_across_restarts(stream):
    stream.source.insert("a")
    stream.source.insert("b")
    stream.source.insert("c")
    stream.publish()
    interrupted = ScriptedSource()
    interrupted.insert("a")
    interrupted.insert("b")
    stream.publish(interrupted, move_to=200)
    stream.source.insert("d")
    stream.publish()

    assert stream.values() == list("abcbcd")
    assert [(change["epoch"], change["overlap"]) for change in stream.topic.changes()] == [
        *[(1, False)] * 3, (2, True), (2, True), (2, False),
    ]  # fmt: skip


def test_a_jump_forward_puts_a_gap_on_every_partition(stream):
    stream.source.insert("a")
    stream.publish()
    stream.source.insert("lost")
    stream.source.insert("b")
    stream.publish(move_to=300)

    assert stream.values() == ["a", "b"]
    _, *gaps, last = stream.topic.changes()
    assert sorted(gap["partition"] for gap in gaps) == [0, 1, 2]
    assert {(gap["op"], gap["seq"], gap["index"], gap["count"], gap["epoch"]) for gap in gaps} == {
        ("gap", 2, 0, 1, 2)
    }
    assert json.loads(gaps[0]["detail"]) == {"from_lsn": "c7", "to_lsn": "12c"}
    assert (last["seq"], last["overlap"]) == (3, False)


def test_a_producer_of_another_source_stops_without_disturbing_the_right_one(stream, caplog):
    other = ScriptedSource()
    other.identity = "payroll@there"

    def start_the_other():
        with pytest.raises(OniError, match=r"stores@here, but the source is payroll@there"):
            stream.publish(other)

    stream.source.once(start_the_other)
    stream.source.insert("a")
    stream.publish()
    assert "will resume" not in caplog.text
    assert stream.values() == ["a"]


def test_a_checkpoint_that_cannot_be_trusted_stops_the_producer_until_it_is_mended(stream):
    stream.source.insert("a")
    stream.publish()
    good = stream.checkpoint()
    for key, value, message in [
        (b"position", json.dumps(good | {"version": 3}), r"version 3.*Upgrade"),
        (b"position", json.dumps(good | {"seq": "many"}), "last good value"),
        (b"position", b"[]", "last good value"),
        (b"position", None, "has been used.*no checkpoint"),
        (b"hello", b"\xff", r"Offset \d+ of .*'hello'.*tombstone"),
    ]:
        stream.store(key, value)
        with pytest.raises(OniError, match=message):
            stream.publish()
    stream.store(b"hello", None)
    stream.store(b"position", json.dumps(good))
    stream.source.insert("b")
    stream.publish()
    assert stream.values() == ["a", "b"]


@pytest.mark.parametrize("level", ["CRITICAL", "DEBUG"])
def test_a_fenced_producer_resumes_though_its_client_logs_after_the_error(
    stream, caplog, monkeypatch, level
):
    def send_and_stall(writer, messages):
        send(writer, messages)
        if any(key for _, key, _ in messages):
            time.sleep(0.3)  # The error and the log lines are then served by one call.

    send = Writer._send
    monkeypatch.setattr(Writer, "_send", send_and_stall)
    caplog.set_level(level, "librdkafka")
    caplog.set_level("WARNING", "oni_producer")
    stream.source.insert("a")
    stream.source.idle()
    stream.source.once(lambda: as_a_killed_producer(stream))
    stream.source.insert("b")
    stream.publish(properties={"debug": "all"})

    assert "will resume" in caplog.text
    assert stream.values() == ["a", "b"]


@pytest.mark.timeout(60, method="thread")
def test_a_producer_resumes_when_its_client_raises_a_bare_kafka_error(stream, caplog, monkeypatch):
    """The real client does this rarely, when fenced. It is not even a BaseException."""

    def fail_once(writer, seconds):
        monkeypatch.undo()
        raise KafkaError(KafkaError._FENCED, "an old epoch", fatal=True)

    stream.source.once(lambda: monkeypatch.setattr(Writer, "_flush", fail_once))
    stream.source.insert("a")
    stream.publish()

    assert "an old epoch. Capture will resume" in caplog.text
    assert stream.values() == ["a"]
