from dataclasses import replace

import pytest

from oni_producer.model.events import Progress
from oni_producer.model.roles import OutputInterruptedError
from oni_producer.outputs.buffer import files
from oni_shared.errors import ConfigError, OniError
from tests.producer.buffering.rig import at, logged, rows_of

MANY = [logged(number) for number in range(1, 31)]


@pytest.fixture
def left(rig):
    """A producer has stopped with thirty transactions on disk, and Kafka is still down."""
    rig.go_down()
    rig.write(*MANY)
    rig.close()
    assert len(rig.files()) >= 3
    return rig


def test_a_restart_goes_on_from_the_disk_while_kafka_is_down(left):
    assert left.start() == at(30)
    left.write(Progress(at(31), None))
    assert left.start() == at(31)
    left.write(logged(32))
    left.come_back()
    left.output.flush()
    assert left.kafka.rows == rows_of(*MANY, logged(32))


@pytest.mark.parametrize("padding", [b"", bytes(5000)], ids=["cut", "zeros"])
def test_a_tail_torn_anywhere_costs_only_what_it_cuts(rig, padding):
    rig.go_down()
    rig.write(*MANY[:2])
    rig.close()
    [path] = rig.files()
    data, ends = path.read_bytes(), []
    for size in [*range(0, len(data), 7), len(data)]:
        path.write_bytes(data[:size] + padding)
        rig.kafka.__init__()
        ends.append(rig.start().commit_lsn // 10)
        assert rig.kafka.rows == rows_of(*MANY[: ends[-1]])
    assert (ends == sorted(ends), set(ends), ends.count(2)) == (True, {0, 1, 2}, 1)


def test_damage_anywhere_in_the_middle_is_reported_and_the_remedy_works(left):
    for path in left.files()[:0:-1]:
        data = path.read_bytes()
        for offset in range(0, len(data) - 100, 37):
            path.write_bytes(data[:offset] + bytes([data[offset] ^ 64]) + data[offset + 1 :])
            with pytest.raises(OniError, match=f"{path.name} is damaged at byte"):
                left.start()
        path.unlink()
    left.kafka.is_up = True
    reached = left.start().commit_lsn // 10
    assert left.kafka.rows == rows_of(*MANY[:reached]) != []


def test_damage_after_the_start_stops_the_drain(left):
    left.start()
    left.files()[1].write_bytes(b"something else")
    left.come_back()
    with pytest.raises(OniError, match="damaged"):
        left.write(logged(31))
    left.output.flush()
    assert left.kafka.rows == rows_of(*MANY[: len(left.kafka.rows)])


def test_a_file_missing_from_the_middle_is_reported(left):
    left.files()[1].unlink()
    with pytest.raises(OniError, match="does not start where"):
        left.start()


@pytest.mark.parametrize("change", [{"stream": "other"}, {"epoch": 2}, "first file lost"])
def test_files_that_do_not_follow_on_are_set_aside(left, change):
    if isinstance(change, dict):
        left.kafka.stored = replace(left.kafka.stored, **change)
    else:
        left.files()[0].unlink()
    count, left.kafka.is_up = len(left.files()), True
    assert (left.start(), left.kafka.rows, left.files()) == (at(0), [], [])
    assert len(list(left.folder.glob("*.unused"))) == count


def test_published_files_are_deleted(left):
    left.kafka.stored, left.kafka.is_up = replace(left.kafka.stored, seq=35, position=at(35)), True
    assert (left.start(), left.kafka.rows, list(left.folder.iterdir())) == (at(35), [], [])


@pytest.mark.parametrize("other", [{"source": "other"}, {"topic": "other"}])
def test_the_files_of_another_producer_are_refused_and_kept(left, other):
    with pytest.raises(OniError, match="not this producer's"):
        left.start(**other)
    assert left.start() == at(30)


def test_another_version_is_refused(left, monkeypatch):
    monkeypatch.setattr(files, "VERSION", 0)
    with pytest.raises(OniError, match="version 1"):
        left.start()


def test_a_move_of_the_position_needs_kafka(left):
    with pytest.raises(OutputInterruptedError):
        left.start(moves=True)


def test_two_producers_cannot_share_the_folder(rig):
    rig.start()
    with pytest.raises(OniError, match="Another producer is using"):
        rig.build()


def test_a_file_in_the_folder_s_place_is_a_configuration_error(rig):
    rig.folder.touch()
    with pytest.raises(ConfigError, match="disk_overflow_path"):
        rig.build()
