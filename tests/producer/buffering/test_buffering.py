import random
import re
import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, replace

import pytest

from oni_producer.model.events import Progress, Transaction
from oni_producer.model.position import CatalogNotes, Commit, Load, Position, SessionId
from oni_producer.model.roles import OutputInterruptedError
from oni_producer.outputs.buffer.codec import Codec
from oni_producer.outputs.buffer.frames import reader_of
from oni_producer.watching.stats import BufferState, BufferStatus
from oni_shared.changes import Change
from oni_shared.errors import DataError, OniError
from oni_shared.record import Op
from tests.producer.buffering.rig import TABLE, at, logged, rows_of
from tests.support.pipeline import wait_until

MANY = [logged(number) for number in range(1, 41)]


def chunk(after_number, token, previous=None):
    before, after = (
        replace(at(after_number), load=each and Load("*", ("t",), token=each))
        for each in (previous, token)
    )
    return Transaction.made_of([Change(Op.INSERT, TABLE, 0, None, {"id": token})], before, after)


def criticals(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "CRITICAL"]


def test_the_healthy_path_neither_decodes_nor_stores(rig):
    rig.start()
    rig.kafka.write = (passed := []).extend
    rig.write(event := replace(logged(1), changes=None))
    assert passed[0] is event
    assert (rig.output.status(), rig.files()) == (BufferStatus(BufferState.ONLINE, 0, 0), [])


def test_memory_fills_before_the_disk_and_both_drain_in_order(rig):
    rig.go_down()
    rig.write(MANY[0])
    assert (rig.output.status().state, rig.files()) == (BufferState.BUFFERING, [])
    rig.write(*MANY[1:], huge := logged(41, 5000), last := logged(42))
    status = rig.output.status()
    assert 0 < status.memory_bytes <= 2000
    assert status.disk_bytes == sum(path.stat().st_size for path in rig.files())
    assert len(rig.files()) > 2
    assert all(re.fullmatch(r"\d{10}_\d+\.buf", path.name) for path in rig.files())
    assert {path.stat().st_mode & 0o777 for path in rig.files()} == {0o600}
    rig.come_back()
    rig.write(logged(43))
    rig.output.flush()
    assert rig.kafka.rows == rows_of(*MANY, huge, last, logged(43))
    assert (rig.output.status(), rig.files()) == (BufferStatus(BufferState.ONLINE, 0, 0), [])


def test_every_field_survives():
    notes = CatalogNotes({"informix.t": (1, 2**62)}, SessionId("server", 3, 4))
    load = Load("group", ("a", "b"), True, "token", 5, 6, {"a": 7})
    before = Position(1, 2**62, Commit(1, 2, 3, 4), notes, load, True)
    row = {"id": 0.1, "text": "a\nb\r\u2028\x00é", "null": None}
    changes = [Change(Op.UPDATE, replace(TABLE, configured_key=("id",)), 9, row, {}, {"k": [1]})]
    transaction = Transaction.made_of(changes, before, replace(before, notes=None), "group")
    codec, reader = Codec(), Codec()
    data = b"".join([*codec.encode(transaction), *codec.encode(Progress(before, 8))])
    for definition in codec.definitions:
        reader.define(definition)
    found, progress = reader.decode(reader_of(data), 0, len(data))
    assert list(found.changes) == list(found.changes) == changes
    expected, found = (asdict(replace(each, changes=None)) for each in (transaction, found))
    assert repr(found) == repr(expected)
    assert asdict(progress) == asdict(Progress(before, 8))


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_outages_lost_answers_and_kills_publishes_each_row_once(rig, seed):
    dice = random.Random(seed)
    log = [logged(number, dice.choice([1, 1, 3, 80])) for number in range(1, 41)]
    position = rig.start()
    while position.commit_lsn < 400:
        fate = dice.random()
        try:
            if fate < 0.1:
                rig.kafka.is_up = not rig.kafka.is_up
                rig.output._has_connected(0.02)
            elif fate < 0.25:
                rig.kafka.rows_left = dice.randint(1, 90)
            elif fate < 0.32 and (rig.files() or rig.kafka.is_up):
                dice.choice([rig.kill, rig.close])()
                position = rig.start()
            elif fate < 0.45:
                rig.write(Progress(position, None))
            else:
                rig.write(event := log[position.commit_lsn // 10])
                position = event.after
        except OutputInterruptedError:
            position = rig.output.open()
    rig.kafka.is_up, rig.kafka.rows_left = True, None
    with suppress(OutputInterruptedError):
        rig.output.flush()
    assert rig.kafka.rows == rows_of(*log)
    assert list(rig.folder.iterdir()) == []


def test_a_drain_cut_short_among_unlogged_transactions_goes_on_by_number(rig):
    events = [logged(1), chunk(1, "a"), chunk(1, "b", "a"), chunk(1, "c", "b")]
    rig.go_down()
    rig.write(*events)
    rig.kafka.rows_left = 3
    rig.come_back()
    rig.write(Progress(events[-1].after, None))
    assert (rig.kafka.rows, rig.output.status().state) == (
        rows_of(*events[:3]),
        BufferState.BUFFERING,
    )
    rig.come_back()
    rig.output.flush()
    assert rig.kafka.rows == rows_of(*events)


@pytest.mark.parametrize(
    ("unheard", "read_again"),
    [
        ([chunk(0, "a")], [logged(1), chunk(1, "a")]),
        ([logged(1)], [chunk(0, "a"), logged(1)]),
        ([chunk(0, "a")], [chunk(0, "b"), chunk(0, "c", "b")]),
    ],
)
def test_a_reading_that_differs_from_an_unheard_commit_is_not_published(rig, unheard, read_again):
    rig.start()
    rig.kafka.rows_left = 1
    with pytest.raises(OutputInterruptedError):
        rig.write(*unheard)
    rig.output.open()
    rig.write(*read_again)
    rig.come_back()
    with pytest.raises(OutputInterruptedError):
        rig.output.flush()
    assert rig.output.open() is unheard[0].after
    assert rig.kafka.rows == rows_of(*unheard)


def test_a_transaction_that_fails_half_read_leaves_nothing(rig):
    class Unreadable(list):
        def __iter__(self):
            yield from logged(41, 5000).changes
            raise DataError("bad block")

    rig.go_down()
    rig.write(*MANY)
    with pytest.raises(DataError):
        rig.write(replace(logged(41), changes=Unreadable()))
    assert rig.output.open() == at(40)
    rig.write(logged(41))
    rig.kafka.is_up = True
    assert rig.start() == at(41)
    assert rig.kafka.rows == rows_of(*MANY, logged(41))


@pytest.mark.parametrize("disk", [0, 5000])
@pytest.mark.parametrize("events", [MANY, [logged(1), logged(2, 5000)]])
def test_a_full_buffer_suspends_capture_until_kafka_is_back(rig, caplog, disk, events):
    rig.settings["disk_max_bytes"] = disk
    rig.go_down()
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(rig.write, *events)
        wait_until(lambda: writing.done() or criticals(caplog), "the suspension")
        status, rig.kafka.is_up = rig.output.status(), True
        writing.result()
    rig.output.flush()
    assert (status.state, status.disk_bytes <= disk) == (BufferState.SUSPENDED, True)
    assert ["SUSPENDED" in line for line in criticals(caplog)] == [True]
    assert rig.kafka.rows == rows_of(*events)


def test_a_disk_that_refuses_writes_suspends_capture_until_it_has_room(rig, caplog):
    rig.go_down()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with ThreadPoolExecutor() as pool:
        resource.setrlimit(resource.RLIMIT_FSIZE, (2500, limits[1]))
        try:
            writing = pool.submit(rig.write, *MANY)
            wait_until(lambda: writing.done() or criticals(caplog), "the suspension")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        writing.result()
    assert "File too large" in criticals(caplog)[0]
    assert rig.output.status().state is BufferState.BUFFERING
    rig.kafka.is_up = True
    assert rig.start() == at(40)
    assert rig.kafka.rows == rows_of(*MANY)


@pytest.mark.parametrize(
    ("mode", "is_up", "published", "resumes_at"),
    [("flush", True, 0, 3), ("drain", True, 3, 3), ("drain", False, 0, 3), ("abandon", True, 0, 0)],
)
def test_shutdown(rig, caplog, monkeypatch, mode, is_up, published, resumes_at):
    monkeypatch.setattr(
        "oni_producer.outputs.buffer.output._LAST_PROBE_SECONDS", 30 if is_up else 0.05
    )
    rig.settings |= {"on_shutdown": mode, "target_check_seconds": 3600}
    rig.go_down()
    rig.write(*MANY[:3])
    rig.kafka.is_up = is_up
    rig.stop.set()
    rig.output.flush()
    rig.close()
    assert rig.kafka.rows == rows_of(*MANY[:published])
    assert ["3 buffered" in line for line in criticals(caplog)] == [True] * (mode == "abandon")
    rig.kafka.is_up = True
    assert rig.start() == at(resumes_at)


def test_a_refusal_that_the_probe_meets_stops_the_producer(rig):
    rig.go_down()
    rig.write(*MANY)
    rig.kafka.refusal = OniError("Another producer has taken over")
    with pytest.raises(OniError, match="taken over"):
        rig.output.flush()
    assert rig.kafka.rows == []
