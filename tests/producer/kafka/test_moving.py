from contextlib import closing

import pytest
from confluent_kafka import Consumer

from oni_producer.outputs.kafka.moving import move_tables
from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import ConfigError, OniError
from tests.producer.kafka.stream import ITEMS, ORDERS, Stopping
from tests.support.pipeline import wait_until
from tests.support.topics import partition_of

JOINED = {"table_groups": [["informix.orders", "items"]]}
OLD, NEW = partition_of(ITEMS, 5), partition_of(ORDERS, 5)


@pytest.fixture
def stream(stream):
    assert OLD != NEW
    stream.settings["partitions"] = 5
    stream.source.insert("a", "b")
    stream.publish()
    return stream


def move(stream, **settings):
    move_tables(KafkaConfig(**stream.settings | settings))


def partitions_of_items(stream):
    return [change["partition"] for change in stream.topic.changes() if change["table"] == "items"]


def test_a_move_waits_for_just_the_groups_that_lack_a_moved_tables_changes(stream, unique_name):
    done, late, elsewhere = (f"{unique_name}-{name}" for name in ("done", "late", "elsewhere"))
    [last] = [change["offset"] for change in stream.topic.changes() if change["table"] == "items"]
    stream.commit_offsets(done, {OLD: last + 1})
    stream.commit_offsets(late, {OLD: last})
    stream.commit_offsets(elsewhere, {NEW: last + 1})
    before = stream.checkpoint()
    with pytest.raises(OniError, match=rf"{elsewhere} has.*{late} has.*informix\.items") as refusal:
        move(stream, **JOINED)
    assert done not in str(refusal.value)
    assert stream.checkpoint() == before
    with pytest.raises(ConfigError, match="--move-tables"):
        stream.publish(**JOINED)

    for group in (late, elsewhere):
        stream.commit_offsets(group, {OLD: last + 1})
    move(stream, **JOINED)
    stream.source.insert("c", "d")
    stream.publish(**JOINED)
    assert partitions_of_items(stream) == [OLD, NEW]
    assert stream.values() == list("abcd")


def test_a_member_that_has_committed_nothing_holds_up_a_move(stream, unique_name):
    settings = stream.client | {"group.id": unique_name, "enable.auto.commit": False}
    with closing(Consumer(settings)) as member:
        member.subscribe([stream.topic.name])
        wait_until(lambda: member.poll(0.05) or member.assignment(), "an assignment")
        with pytest.raises(OniError, match=f"group {unique_name} has"):
            move(stream, **JOINED)


def test_nothing_moves_within_a_source_transaction(stream):
    stream.source.insert("c", "d", Stopping(stream, "e"), "f", "g")
    stream.publish(batch_records=2)
    with pytest.raises(OniError, match=r"partly published \(4 of 5"):
        move(stream, **JOINED)


def test_a_producer_that_runs_through_a_move_stops(stream):
    stream.source.once(lambda: move(stream, **JOINED))
    stream.source.insert("c", "d")
    with pytest.raises(OniError, match="taken over"):
        stream.publish()
    assert partitions_of_items(stream) == [OLD]


def test_a_move_creates_no_topic(stream):
    with pytest.raises(OniError, match="no table to move"):
        move(stream, topic=f"{stream.topic.name}-mistyped")
