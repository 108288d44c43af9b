from collections import Counter
from itertools import dropwhile, groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oni_producer.cdc.buffer import BufferPool
from oni_producer.model.events import Progress, Transaction
from oni_producer.model.position import Position
from oni_shared.errors import DataError, OniError
from oni_shared.record import Op
from tests.producer.cdc.reading import (
    assembler_of,
    events_of,
    ids,
    new_rows,
    transactions,
)
from tests.support import cdc_records as records
from tests.support.canonical import canonical_row
from tests.support.capture import Capture
from tests.support.records import events_in
from tests.support.workload import Workload

SEEDS = st.integers(0, 2**32)


def sent_from(capture, position):
    """What a server sends to a session that starts at the position."""
    return b"".join(
        record
        for kind, record in records.split(capture.stream)
        if kind == records.TABSCHEMA or records.lsn_of(kind, record) >= position.restart_lsn
    )


def random_workload(seed, steps):
    workload = Workload(Capture("unsaved"), seed, tables=3)
    workload.run(steps)
    return workload


def contents(events):
    return [(each.txid, each.commit_lsn, each.changes) for each in transactions(events)]


def positions(events):
    for event in events:
        yield from (
            (event.before, event.after) if isinstance(event, Transaction) else [event.position]
        )


@settings(max_examples=30)
@given(SEEDS, st.sampled_from([1, 7, 100, 2**16]), st.sampled_from([0, 1500, 2**20]))
def test_any_read_size_and_spill_cap_gives_what_the_source_committed(seed, read_bytes, cap):
    workload = random_workload(seed, 120)
    delivered = transactions(events_of(workload.capture, read_bytes=read_bytes, cap=cap))
    changes = [(each.commit_lsn, change) for each in delivered for change in each.changes]
    assert [(lsn, change.table.name, change.op) for lsn, change in changes] == workload.committed
    for table, expected in workload.expected().items():
        rows = []
        for change in (change for _, change in changes if change.table.name == table.name):
            if change.op is Op.TRUNCATE:
                rows.clear()
            if change.before:
                rows.remove(canonical_row(table, change.before.values()))
            if change.after:
                rows.append(canonical_row(table, change.after.values()))
        assert Counter(rows) == Counter(expected)


@settings(max_examples=15)
@given(SEEDS)
def test_resuming_from_any_position_delivers_exactly_the_later_transactions(seed):
    capture = random_workload(seed, 80).capture
    events = events_of(capture)
    for position in set(positions(events)):
        later = [each for each in transactions(events) if each.commit_lsn > position.commit_lsn]
        for stream in (sent_from(capture, position), capture.stream):
            assert contents(events_of(capture, position, stream)) == contents(later)


@settings(max_examples=40)
@given(SEEDS, st.data())
def test_a_recording_that_resumed_repeats_nothing_and_keeps_safe_positions(seed, data):
    capture = random_workload(seed, 100).capture
    whole = [record for _, record in records.split(capture.stream)]
    first_stretch = b"".join(whole[: data.draw(st.integers(len(whole) // 2, len(whole)))])
    reached = positions(events_of(capture, stream=first_stretch))
    checkpoint = data.draw(st.sampled_from([Position(0, 0), *reached]))
    events = events_of(capture, stream=first_stretch + sent_from(capture, checkpoint))
    expected = events_of(capture)
    assert contents(events) == contents(expected)
    for position in set(positions(events)):
        for each in transactions(expected):
            assert each.commit_lsn <= position.commit_lsn or each.begin_lsn >= position.restart_lsn


def test_a_repeated_rollback_does_not_release_a_later_transaction_of_its_id(capture, table):
    capture.begin(25).rollback()
    held = capture.begin(25)
    commit = capture.insert(table, [1])
    events = events_of(capture, stream=capture.stream * 2, read_bytes=1)
    events = dropwhile(lambda event: not isinstance(event, Transaction), events)
    assert set(positions(list(events)[1:])) == {Position(held.begin_lsn, commit)}


def test_overlapping_transactions_arrive_in_commit_order_with_their_own_positions(capture, table):
    a = capture.begin(uid=7)
    started, a_row = capture.time, a.insert(table, [1])
    b = capture.begin()
    b_row, b_commit, a_commit = b.insert(table, [2]), b.commit(), a.commit()
    first, second = transactions(events_of(capture))
    assert [each.changes[0].lsn for each in (first, second)] == [b_row, a_row]
    assert first.before == Position(a.begin_lsn, 0)
    assert first.after == second.before == Position(a.begin_lsn, b_commit)
    assert second.after == Position(a_commit, a_commit)
    assert (second.uid, second.started, second.committed) == (7, started, capture.time)


def test_a_bad_value_that_is_rolled_back_or_discarded_is_no_error(capture, table):
    undone = capture.begin()
    undone.raw(records.INSERT, table.id, b"short")
    undone.rollback()
    with capture.begin(undone.txid) as tx:
        tx.insert(table, [1])
        tx.discard(tx.raw(records.UPDBEF, table.id, b"short"))
        tx.insert(table, [2])
    assert ids(events_of(capture)) == [[1, 2]]


def test_an_emptied_transaction_and_a_timeout_move_the_position(capture, table):
    with capture.begin() as tx:
        tx.discard(tx.insert(table, [1]))
    commit, time = capture.lsn, capture.time
    quiet = capture.timeout()
    held = capture.begin()
    capture.timeout()
    events = events_of(capture, read_bytes=1)
    assert [event for event, _ in groupby(events)][-3:] == [
        Progress(Position(commit, commit), time),
        Progress(Position(quiet, commit), time),
        Progress(Position(held.begin_lsn, commit), time),
    ]


def test_rows_without_a_beginning_hold_the_position_and_stop_the_stream_at_commit(capture, table):
    tx = capture.begin()
    start = Position(capture.timeout(), 0)
    tx.insert(table, [1])
    capture.insert(table, [2])
    (other,) = transactions(events_of(capture, start, sent_from(capture, start)))
    assert other.after.restart_lsn == start.restart_lsn
    tx.commit()
    with pytest.raises(DataError, match="beginning is not in the stream"):
        events_of(capture, start, sent_from(capture, start))


def test_an_unseen_beginning_stops_the_stream_even_if_no_row_of_it_was_seen(capture, table):
    with capture.begin() as tx:
        tx.insert(table, [1])
        start = Position(capture.timeout(), 0)
    with pytest.raises(DataError, match="beginning is not in the stream"):
        events_of(capture, start, sent_from(capture, start))


def test_a_record_is_decoded_by_the_tabschema_in_force_when_it_arrived(capture):
    table = capture.table("t", {"a": "integer", "b": "integer"})
    with capture.begin() as tx:
        tx.insert(table, [1, 2])
        capture.append(records.tabschema(table.id, {"b": "integer", "a": "integer"}))
        tx.insert(table, [4, 3])
    assert repr(new_rows(events_of(capture))) == repr([{"a": 1, "b": 2}, {"a": 3, "b": 4}])


def test_discard_reaches_across_spilled_blocks_and_the_cap_is_shared(capture, table):
    cap, big, small = 400_000, capture.begin(), capture.begin()
    lsns = []
    for number in range(9000):
        lsns.append(big.insert(table, [number]))
        if number % 3 == 0:
            small.insert(table, [-number])
    big.discard(lsns[100])
    for number in range(3000):
        big.insert(table, [number])
    big.commit()
    small.commit()
    events, stream = [], bytes(capture.stream)
    assembler = assembler_of(capture, pool := BufferPool(cap, None))
    for start in range(0, len(stream), 400):
        events += events_in(assembler.feed(stream[start : start + 400]))
        assert sum(buffer.bytes_in_memory for buffer in pool.buffers) <= cap
    assert (pool.bytes_in_memory, pool.buffers) == (0, set())
    assert ids(events) == [[*range(100), *range(3000)], [*range(0, -9000, -3)]]


def test_a_spill_folder_that_cannot_be_written_is_named(capture, table, tmp_path):
    capture.insert(table, [1])
    assembler = assembler_of(capture, BufferPool(0, tmp_path / "absent"))
    with pytest.raises(OniError, match=r"absent.*source\.spill_dir"):
        list(assembler.feed(bytes(capture.stream)))
