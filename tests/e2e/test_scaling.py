"""Sinks join, leave and freeze in mid-batch, and each change still lands once."""

import signal
from pathlib import Path

import pytest

from tests.support.fixtures import on
from tests.support.pipeline import wait_until
from tests.support.workload import Workload


@pytest.fixture
def workload(pipeline):
    pipeline.kafka["batch_records"] = pipeline.sink["batch_records"] = 12
    workload = Workload(pipeline.capture, seed=5, tables=6, holds=pipeline.target.holds)
    workload.run(500)
    pipeline.produce().succeeds()
    return workload


def is_frozen(run):
    return Path(f"/proc/{run.process.pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"


def owned(run):
    """The partitions of the sink's last assignment."""
    return run.log.rpartition("Applying partitions ")[2].partition(" to ")[0]


def test_scaling_out_and_in_while_changes_wait(pipeline, workload):
    target = pipeline.target
    first = pipeline.follow()
    first.wait_until(lambda: pipeline.is_replicated(workload), "the first changes")
    workload.run(500)

    # The locks hold each sink in the middle of a batch while the group changes.
    with target.connection.transaction():
        target.query(f"LOCK {', '.join(target.quote(t.name) for t in workload.tables)}")
        pipeline.produce().succeeds()
        first.wait_until(target.has_waiter, "a batch to begin")
        others = [pipeline.follow(), pipeline.follow()]
        first.wait_until(lambda: pipeline.members() == 3, "three members")
    sinks = [first, *others]
    wait_until(lambda: sorted(map(owned, sinks)) == ["[0]", "[1]", "[2]"], "a partition each")
    first.wait_until(lambda: pipeline.is_replicated(workload), "three sinks to catch up")

    workload.run(500)
    with target.connection.transaction():
        target.query(f"LOCK {', '.join(target.quote(t.name) for t in workload.tables)}")
        pipeline.produce().succeeds()
        first.wait_until(target.has_waiter, "a batch to begin")
        first.process.terminate()
        others[0].process.kill()
    first.succeeds()
    others[1].wait_until(lambda: owned(others[1]) == "[0, 1, 2]", "every partition")
    others[1].wait_until(lambda: pipeline.is_replicated(workload), "one sink to catch up")
    others[1].stop()
    pipeline.assert_replicated(workload)


@on("postgres", "mariadb")
def test_a_frozen_sink_that_wakes_applies_nothing_twice(pipeline, workload):
    pipeline.sink["idle_transaction_seconds"] = 2
    frozen = pipeline.follow("sink.before_commit:3:STOP")
    frozen.wait_until(lambda: is_frozen(frozen), "the freeze")
    assert not pipeline.is_replicated(workload)

    pipeline.catch_up().succeeds()
    pipeline.assert_replicated(workload)
    frozen.process.send_signal(signal.SIGCONT)

    frozen.wait_until(lambda: frozen.log.count("Applying partitions") > 1, "it to rejoin")
    frozen.stop()
    pipeline.assert_replicated(workload)


def test_a_sink_whose_partitions_were_claimed_is_fenced_before_kafka_tells_it(pipeline, workload):
    sink = pipeline.follow("sink.after_commit:3:STOP")
    sink.wait_until(lambda: is_frozen(sink), "the freeze")
    pipeline.target.query("UPDATE oni_checkpoint SET owner_number = owner_number + 1")
    sink.process.send_signal(signal.SIGCONT)

    sink.wait_until(lambda: pipeline.is_replicated(workload), "the changes")
    assert "Another process has claimed our partitions" in sink.stop().log


def test_of_two_groups_that_create_one_table_the_first_keeps_it(pipeline):
    """Two groups, so that nothing but the target orders them."""
    item = pipeline.capture.table("item", {"id": "integer"}, key=["id"])
    pipeline.capture.insert(item, (1,), (2,))
    pipeline.produce().succeeds()
    pipeline.sink |= {"on_conflict": "converge", "session_timeout_ms": 20_000}
    first = pipeline.catch_up("sink.applied:1:STOP")
    first.wait_until(lambda: is_frozen(first), "an uncommitted table")

    pipeline.sink["group"] += "-second"
    second = pipeline.catch_up()
    second.wait_until(pipeline.target.has_waiter, "the second CREATE TABLE")
    first.process.send_signal(signal.SIGCONT)

    first.succeeds()
    second.fails("public.item is filled by group", "take-over")
    pipeline.assert_rows(item, (1,), (2,))
