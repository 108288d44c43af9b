"""Dead letters, gaps and parted foreign keys, through the real commands."""

import operator

from tests.support.monitoring import free_ports, health, value
from tests.support.topics import partition_of


def sink_command(pipeline, *arguments):
    return pipeline.start("oni-sink", "postgres", *arguments)


def test_a_long_transaction_that_fails_late_is_set_aside_whole_and_once(pipeline):
    pipeline.kafka["batch_records"] = 10
    pipeline.sink |= {"on_error": "dead_letter", "batch_records": 1}
    pipeline.target.query("CREATE TABLE t (id int PRIMARY KEY CONSTRAINT odd CHECK (id <> 35))")
    table = pipeline.capture.table("t", {"id": "integer"}, ["id"])
    rows = [(number,) for number in range(50)]
    pipeline.capture.insert(table, *rows)
    pipeline.capture.insert(table, (99,))
    pipeline.produce().succeeds()
    pipeline.catch_up(failpoint="sink.before_commit").is_killed()
    assert "oni_dead_letters" not in pipeline.target.table_names()
    assert "change 36 of 50 in transaction 1" in pipeline.catch_up().succeeds().log
    pipeline.assert_rows(table, (99,))

    listed = sink_command(pipeline, "dead-letters", "list")
    shown = sink_command(pipeline, "dead-letters", "show", "1")
    assert listed.succeeds().output.splitlines()[1].split()[:2] == ["1", "50"]
    assert 'violates check constraint "odd"' in listed.output
    assert shown.succeeds().output.count('after: {"id":') == 50
    sink_command(pipeline, "dead-letters", "retry", "--all").fails("1 of 1")
    pipeline.target.query("ALTER TABLE t DROP CONSTRAINT odd")
    sink_command(pipeline, "dead-letters", "retry", "1").succeeds()
    pipeline.assert_rows(table, *rows, (99,))

    pipeline.capture.insert(table, (99,))
    pipeline.replicate()
    assert "Dropped 1" in sink_command(pipeline, "dead-letters", "drop", "3").succeeds().output
    assert pipeline.target.query("SELECT * FROM oni_dead_letters") == []


def test_a_gap_stops_the_sink_until_it_is_accepted(pipeline):
    table = pipeline.capture.table("t", {"id": "integer"}, ["id"])
    pipeline.capture.insert(table, (1,))
    pipeline.produce().succeeds()
    skipped = pipeline.capture.insert(table, (2,))
    pipeline.capture.insert(table, (3,))
    pipeline.capture.save()
    pipeline.start("oni-producer", "-l", str(skipped + 1)).succeeds()
    sink_command(pipeline, "accept-gap").fails("No sink", "stopped at a gap")
    pipeline.catch_up().fails("accept-gap")
    pipeline.assert_rows(table, (1,))
    sink_command(pipeline, "accept-gap").succeeds()
    pipeline.catch_up().succeeds()
    pipeline.assert_rows(table, (1,), (3,))


def test_one_process_takes_both_tables_that_a_foreign_key_joins(pipeline):
    pipeline.kafka["partitions"] = 2
    pipeline.target.query("CREATE TABLE a (id int PRIMARY KEY)")
    pipeline.target.query("CREATE TABLE d (id int PRIMARY KEY REFERENCES a)")
    parent, child = (pipeline.capture.table(name, {"id": "integer"}, ["id"]) for name in "ad")
    assert partition_of(parent, 2) != partition_of(child, 2)
    pipeline.capture.insert(parent, (1,))
    pipeline.produce().succeeds()
    sinks = pipeline.follow(), pipeline.follow()

    def log():
        return "".join(sink.log for sink in sinks)

    sinks[0].wait_until(lambda: "partitions [] " in log(), "one to stand by")
    with pipeline.capture.begin() as transaction:
        transaction.delete(parent, (1,))
        transaction.insert(parent, (2,))
        transaction.insert(child, (2,))
    pipeline.produce().succeeds()
    sinks[0].wait_until(lambda: pipeline.target.rows(child), "the child")
    assert "One process applies all partitions, because a foreign key joins public.a" in log()
    sinks[0].wait_until(lambda: operator.eq(*pipeline.positions()), "both partitions' offsets")


def test_a_sink_that_waits_for_a_lock_is_not_healthy(pipeline):
    pipeline.sink["stall_seconds"] = 1
    pipeline.target.query("CREATE TABLE t (id int PRIMARY KEY)")
    table = pipeline.capture.table("t", {"id": "integer"}, ["id"])
    pipeline.capture.insert(table, (1,))
    pipeline.produce().succeeds()
    [port] = free_ports(1)
    with pipeline.target.connection.transaction():
        pipeline.target.query("LOCK t")
        sink = pipeline.start("oni-sink", "postgres", "--metrics-port", str(port))
        sink.wait_until(lambda: "waits for a lock" in sink.log, "the warning")
        assert (health(port)[0], value(port, "oni_sink_stalled")) == (503, 1)
    sink.wait_until(lambda: health(port)[0] == 200, "its recovery")
    assert "Healthy again" in sink.stop().log
