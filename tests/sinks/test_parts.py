"""What the producer cuts into parts, the sink joins."""

import json
import random

import pytest

from oni_producer.outputs.kafka.placement import Placement
from oni_producer.outputs.kafka.records import Messages, RecordEncoder
from oni_shared.changes import Change
from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import DataError, OniError
from oni_shared.record import Header, Mark, Op
from oni_shared.schema import Column, Table
from oni_shared.types import parse_type
from oni_sinks.reading.merge import Merger, ResumePoint
from tests.support.records import control_body, encoded

LIMIT = 16_384
HEADER = Header(1, "db", 1, 1, 3)
TABLE = Table("informix", "t", (Column("v", parse_type("lvarchar(32739)")),))


def messages_of(updates, format_="avro", table=TABLE):
    kafka = KafkaConfig(brokers="unused", topic="t", format=format_)
    records = RecordEncoder(kafka, "db", Placement((), 1, ()), LIMIT)
    changes = (Change(Op.UPDATE, table, 1, {"v": old}, {"v": new}) for old, new in updates)
    chunk = records.chunk(HEADER, changes, 0, Messages())
    assert chunk.changes == len(updates)
    return [(key, value) for _, key, value in chunk.items]


def merged(messages):
    mark = control_body(Op.MARK, 3, Mark("s", 1, 1, 1, len(messages), None).to_json())
    merger = Merger("t", {0: ResumePoint(0)}, 1, frozenset())
    for offset, message in enumerate([*messages, (None, encoded("avro", HEADER, mark))]):
        merger.add(0, offset, *message)
    return [entry.body() for entry in merger.next_segment().entries]


@pytest.mark.parametrize("format_", ["avro", "json"])
@pytest.mark.parametrize("alphabet", ["a", '"\\', "\0\n", "é日😀x"])
def test_images_of_any_size_fit_the_limit_and_are_joined_exactly(format_, alphabet):
    rng = random.Random(1)
    sizes = [0, *range(3800, 4200, 40), *range(7800, 8300, 50), 60_000]
    updates = [tuple("".join(rng.choices(alphabet, k=size)) for _ in "ab") for size in sizes]
    messages = messages_of(updates, format_)
    assert max(len(key) + len(value) for key, value in messages) < LIMIT - 100
    bodies = merged(messages)
    assert [
        tuple(json.loads(b[side])["v"] for side in ("before", "after")) for b in bodies
    ] == updates
    assert bodies[0]["sql"]
    assert bodies[-1]["sql"] is None


@pytest.mark.parametrize(
    ("order", "words"),
    [
        ([0, 2, 3], "has 3 parts, but 2"),
        ([3], "has 3 parts, but 0"),
        ([0, 1, 1, 2, 3], "has 3 parts, but 4"),
        ([0, 2, 1, 3], "out of order"),
        ([0, 1, 2, 7], "another's"),
        ([0, 1, 2], "followed by no change"),
    ],
)
def test_parts_that_are_lost_repeated_or_moved_stop_the_sink(order, words):
    messages = messages_of([("", "x" * 20_000)] * 2)
    assert len(messages) == 8
    with pytest.raises(OniError, match=words):
        merged([messages[number] for number in order])


def test_a_description_that_no_message_can_hold_is_refused():
    more = (Column(f"column_{n}", parse_type("integer")) for n in range(400))
    with pytest.raises(DataError, match="max_message_bytes"):
        messages_of([("", "")], table=Table("informix", "t", (*TABLE.columns, *more)))
