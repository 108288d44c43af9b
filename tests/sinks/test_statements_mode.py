"""`sink.apply: statements` ends where `batched` does, by way of each record's SQL."""

import pytest

from oni_shared.core.envelope import Decoder
from oni_shared.errors import OniError
from oni_sinks.drivers.base import Target
from oni_sinks.writing.refusals import RefusedChangeError
from tests.support.fixtures import on, on_every_target, on_two_targets
from tests.support.ledger_workload import DDL, LedgerWorkload
from tests.support.memory_kafka import MemoryTopic
from tests.support.records import encoded
from tests.support.workload import Workload


@pytest.fixture(autouse=True)
def statements_mode(direct):
    direct.sink["apply"] = "statements"


@pytest.fixture
def publish(monkeypatch):
    """Sets fields of every record."""
    send = MemoryTopic.send

    def setting(**fields):
        def altered(value):
            record = Decoder().decode(value)
            return encoded("avro", record.header, record.body() | fields)

        def sending(topic, batch, *rest):
            batch.items = [(p, key, altered(value)) for p, key, value in batch.items]
            send(topic, batch, *rest)

        monkeypatch.setattr(MemoryTopic, "send", sending)

    return setting


@pytest.fixture
def sent(monkeypatch):
    """The statements that reach the table `t`, each with its bound values."""
    statements, execute = [], Target.execute

    def watching(target, statement, values=()):
        if '"t"' in statement and not statement.startswith("CREATE"):
            statements.append((statement, list(values)))
        return execute(target, statement, values)

    monkeypatch.setattr(Target, "execute", watching)
    return statements


@on_every_target
def test_each_mode_finds_the_rows_that_the_other_wrote_and_both_end_equal(direct):
    workload = Workload(direct.capture, 11, tables=12, holds=direct.target.holds)
    for mode in ("statements", "batched", "statements"):
        direct.sink["apply"] = mode
        workload.run(250)
        direct.apply(20)
        direct.assert_replicated(workload)
    direct.apply(20, again_from=5)
    direct.assert_replicated(workload)


@on_two_targets
def test_foreign_and_unique_keys_hold(direct):
    for statement in DDL:
        direct.target.query(statement)
    workload = LedgerWorkload(direct.capture, 2, True)
    for again_from in (None, 7):
        workload.run(60)
        direct.apply(9, again_from)
        direct.assert_replicated(workload)


@on_two_targets
def test_each_change_is_one_statement_and_only_a_value_without_a_literal_is_bound(direct, sent):
    table = direct.capture.table("t", {"id": "integer", "s": "lvarchar", "f": "float"}, ["id"])
    with direct.capture.begin() as transaction:
        transaction.insert(table, (1, "a", None))
        transaction.update(table, (1, "a", None), (1, "? %s $1 :1", 5e-324))
    direct.apply()
    (insert, none), (update, bound) = sent
    assert insert.endswith("VALUES (1, 'a', NULL)")
    assert "'? %s $1 :1'" in update
    assert (none, bound) == ([], [5e-324])
    direct.assert_rows(table, (1, "? %s $1 :1", 5e-324))


@on_two_targets
def test_keys_may_shift(direct):
    table = direct.capture.table("t", {"id": "integer", "n": "integer"}, ["id"])
    direct.capture.insert(table, (1, 10), (2, 20))
    direct.apply()
    with direct.capture.begin() as shift:
        for number in (1, 2):
            shift.update(table, (number, number * 10), (number + 1, number * 10))
    direct.apply()
    direct.assert_rows(table, (2, 10), (3, 20))


@pytest.mark.parametrize(
    ("row", "reason"),
    [((2, "1.25", "a"), "would round"), ((2, "1.20", "a\0b"), "NUL"), ((1, None, None), "dupl")],
)
def test_both_modes_refuse_alike(direct, row, reason):
    direct.target.query("CREATE TABLE t (id INT PRIMARY KEY, n NUMERIC(5,1), s TEXT)")
    columns = {"id": "integer", "n": "decimal(5,2)", "s": "lvarchar"}
    table = direct.capture.table("t", columns, ["id"])
    direct.capture.insert(table, (1, None, None), row)
    messages = set()
    for direct.sink["apply"] in ("batched", "statements"):
        with pytest.raises(RefusedChangeError, match=reason) as refusal:
            direct.apply()
        messages.add(str(refusal.value))
    assert len(messages) == 1
    direct.assert_rows(table)


@on("sqlite")
def test_text_full_of_nuls_arrives(direct):
    table = direct.capture.table("t", {"s": "lvarchar"})
    direct.capture.insert(table, ["a\0b"], ["\0" * 2000])
    direct.apply()
    direct.assert_rows(table, ["a\0b"], ["\0" * 2000])


@on("sqlite")
def test_the_sql_decides_unless_the_change_came_in_parts(direct, publish):
    table = direct.capture.table("t", {"id": "integer"}, ["id"])
    direct.capture.insert(table, [1])
    publish(sql="INSERT INTO t (id) VALUES (7)")
    direct.apply()
    direct.capture.insert(table, [2])
    publish(sql=None)
    with pytest.raises(OniError, match="include_sql: false"):
        direct.apply()
    publish(sql="TRUNCATE TABLE t")
    with pytest.raises(RefusedChangeError, match="not the record's insert"):
        direct.apply()
    publish(sql=None, detail='{"parts":0}')
    direct.apply()
    direct.assert_rows(table, [7], [2])
