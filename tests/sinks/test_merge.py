import itertools
import random

import pytest

from oni_shared.errors import OniError
from oni_shared.record import Header, Mark, Op
from oni_sinks.reading.merge import Merger, ResumePoint
from tests.support.records import control_body, encoded


def change(seq, index=0):
    body = control_body(Op.INSERT, index, "{}")
    return b"o.t", encoded("avro", Header(1, "db", 1, seq, 9), body)


def mark(number, records, partitions=2, since=1, stream="s"):
    detail = Mark(stream, number, since, partitions, records, None).to_json()
    return None, encoded("avro", Header(1, "db", 1, 0, 0), control_body(Op.MARK, 0, detail))


def merged(merger):
    return [
        (e.seq, e.index) for segment in iter(merger.next_segment, None) for e in segment.entries
    ]


def merger_of(lanes, places=None, partitions=2):
    merger = Merger("t", places or dict.fromkeys(lanes, ResumePoint(0)), partitions, frozenset())
    for partition, messages in lanes.items():
        for offset, message in enumerate(messages):
            merger.add(partition, offset, *message)
    return merger


@pytest.mark.parametrize("seed", range(20))
def test_any_arrival_order_gives_the_source_order(seed):
    chance = random.Random(seed)
    lanes, expected = {0: [], 1: [], 2: []}, []
    for number in range(1, 12):
        homes = chance.choices(list(lanes), k=chance.randrange(5))
        for index, home in enumerate(homes):
            lanes[home].append(change(number, index))
            expected.append((number, index))
        for partition, lane in lanes.items():
            lane.append(mark(number, homes.count(partition), partitions=3))
    merger, found = merger_of({p: [] for p in lanes}, partitions=3), []
    offsets = {p: itertools.count() for p in lanes}
    while waiting := [p for p in lanes if lanes[p]]:
        partition = chance.choice(waiting)
        merger.add(partition, next(offsets[partition]), *lanes[partition].pop(0))
        found += merged(merger)
    assert found == expected


def test_a_partition_that_is_ahead_does_not_hold_up_one_that_is_behind():
    lanes = {0: [change(1), mark(2, 1), change(2), mark(3, 1)], 1: []}
    assert merged(merger_of(lanes, {0: ResumePoint(5, 1, "s"), 1: ResumePoint(9, 2, "s")})) == [
        (1, 0)
    ]


def test_an_added_partition_counts_only_from_its_first_mark():
    first = [change(1), mark(1, 1, partitions=1), change(3), mark(2, 1)]
    assert merged(merger_of({0: first, 1: []})) == [(1, 0)]
    assert merged(merger_of({0: first}, partitions=1)) == [(1, 0)]
    both = merger_of({0: first, 1: [change(2), mark(2, 1, since=2)]})
    assert merged(both) == [(1, 0), (2, 0), (3, 0)]


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        ([change(1), mark(1, 2)], "counts 2 records, but 1"),
        ([change(1), change(1), mark(1, 1)], "counts 1 records, but 2"),
        ([mark(1, 0), mark(3, 0)], "mark 3 where mark 2"),
        ([mark(2, 0)], "mark 2 where mark 1"),
        ([mark(1, 0), mark(2, 0, stream="other")], "re-created"),
    ],
)
def test_a_lost_or_repeated_message_stops_the_merge(messages, words):
    with pytest.raises(OniError, match=words):
        merged(merger_of({0: messages}))
