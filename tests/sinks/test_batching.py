"""However changes are batched, and however often they are applied again, the result is one."""

import time

import pytest

from oni_sinks.reading.probe import Probe
from oni_sinks.writing.refusals import RefusedChangeError
from tests.support.fixtures import on, on_every_target
from tests.support.ledger_workload import DDL, LedgerWorkload
from tests.support.workload import Workload


def can_suspend_foreign_keys(direct):
    with direct.connected() as target:
        return target.dialect.suspend_foreign_keys is not None


@on_every_target
@pytest.mark.parametrize("with_keyless", [False, True])
def test_foreign_and_unique_keys_hold_in_any_batch_and_on_reprocessing(direct, with_keyless):
    for statement in DDL:
        direct.target.query(statement)
    workload = LedgerWorkload(direct.capture, 1, with_keyless)
    for batch in (1, 3, 10, 1000):
        workload.run(40)
        direct.apply(batch)
        direct.assert_replicated(workload)
    if not can_suspend_foreign_keys(direct):
        return
    for start, batch in ((0, 1000), (37, 7), (direct.applied - 9, 1)):
        workload.run(5)
        direct.apply(batch, again_from=start)
        direct.assert_replicated(workload)


@on_every_target
def test_reprocessing_ends_equal_on_a_full_target_and_on_an_emptied_one(direct):
    workload = Workload(direct.capture, 3, holds=direct.target.holds)
    workload.run(700)
    direct.apply(9)
    direct.apply(5, again_from=11)
    direct.assert_replicated(workload)
    for table in workload.tables[:3]:
        direct.target.query(f"DELETE FROM {table.name}")
    workload.run(100)
    direct.apply(20, again_from=0)
    direct.assert_replicated(workload)


@on_every_target
def test_one_statement_may_shift_keys_and_swap_unique_values(direct):
    direct.target.query("CREATE TABLE seat (id INTEGER NOT NULL PRIMARY KEY, n INTEGER UNIQUE)")
    seat = direct.capture.table("seat", {"id": "integer", "n": "integer"}, ["id"])
    direct.capture.insert(seat, (1, 10), (2, 20), (3, 30))
    with direct.capture.begin() as shift:
        for number in (1, 2, 3):
            shift.update(seat, (number, number * 10), (number + 1, number * 10))
    with direct.capture.begin() as swap:
        swap.update(seat, (2, 10), (2, 20))
        swap.update(seat, (3, 20), (3, 10))
    direct.apply(1)
    direct.assert_rows(seat, (2, 20), (3, 10), (4, 30))


@on_every_target
def test_a_column_that_the_source_does_not_fill_survives_a_move_and_reprocessing(direct):
    query = direct.target.query
    query("CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY, n INTEGER, note VARCHAR(9))")
    table = direct.capture.table("t", {"id": "integer", "n": "integer"}, ["id"])
    direct.capture.insert(table, (1, 0), (2, 0))
    direct.apply()
    query("UPDATE t SET note = 'kept'")
    with direct.capture.begin() as transaction:
        transaction.update(table, (1, 0), (5, 1))
        transaction.update(table, (2, 0), (2, 1))
    for again_from in (None, 0):
        direct.apply(again_from=again_from)
        assert query("SELECT id, n, note FROM t ORDER BY id") == [(2, 1, "kept"), (5, 1, "kept")]


@on("sqlite")
def test_a_trigger_sees_every_change_in_order(direct):
    query = direct.target.query
    query("CREATE TABLE t (id INT PRIMARY KEY, n INT)")
    query("CREATE TABLE seen (n INT)")
    query("CREATE TRIGGER watch AFTER UPDATE ON t BEGIN INSERT INTO seen VALUES (new.n); END")
    table = direct.capture.table("t", {"id": "integer", "n": "integer"}, ["id"])
    with direct.capture.begin() as transaction:
        transaction.insert(table, (1, 0))
        transaction.update(table, (1, 0), (1, 1))
        transaction.update(table, (1, 1), (1, 2))
    direct.apply()
    assert query("SELECT n FROM seen") == [(1,), (2,)]


@on_every_target
def test_the_failing_record_is_named_inside_a_bulk_batch(direct):
    direct.target.query("CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY CHECK (id <> 412))")
    table = direct.capture.table("t", {"id": "integer"}, ["id"])
    for start in range(0, 600, 10):
        direct.capture.insert(table, *([number] for number in range(start, start + 10)))
    with pytest.raises(RefusedChangeError, match="change 3 of 10 in transaction 42"):
        direct.apply()
    direct.assert_rows(table)


@pytest.mark.parametrize("question", ["reset_offsets", "bounds"])
def test_a_start_outlasts_kafka_that_is_slower_than_the_idle_limit(direct, monkeypatch, question):
    answer, asked = getattr(Probe, question), []

    def slowly(*arguments):
        asked.append(time.sleep(1.5))
        assert len(asked) < 3, "the sink starts again and again"
        return answer(*arguments)

    monkeypatch.setattr(Probe, question, slowly)
    direct.sink["idle_transaction_seconds"] = 1
    direct.capture.insert(table := direct.capture.table("t", {"id": "integer"}), [1])
    direct.apply()
    direct.assert_rows(table, [1])
