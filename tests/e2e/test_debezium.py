"""`oni-sink debezium` on real Kafka. tests/judge has the programs that read its events."""

from collections import Counter
from contextlib import closing
from random import Random

import pytest

from tests.support.events import Events
from tests.support.fixtures import on
from tests.support.pipeline import wait_until

pytestmark = on("sqlite")
PEOPLE = {"id": "integer", "name": "varchar(9)"}


@pytest.fixture
def events(pipeline):
    with closing(Events(pipeline)) as events:
        yield events


def test_changes_become_events_with_keys_tombstones_and_metadata(pipeline, events):
    pipeline.kafka["partitions"] = 1
    types = {"big": "bigint", "pay": "money(8,2)", "rate": "decimal(8)", "day": "date"}
    types |= {"at": "datetime year to minute", "fine": "datetime hour to fraction(5)"}
    table = pipeline.capture.table("t", {"id": "integer", **types}, ["id"])
    rest = (2**62, "-1.28", "0.5", "1969-12-31", "1970-01-01 00:01", "00:00:01.00002")
    pipeline.capture.insert(table, (1, *rest))
    with pipeline.capture.begin() as transaction:
        transaction.update(table, (1, *rest), (1, *[None] * 6))
        transaction.update(table, (1, *[None] * 6), (2, *rest))
    pipeline.produce().succeeds()
    events.catch_up().succeeds()

    found = events.payloads("informix.t")
    assert [(key["id"], event and event["op"]) for key, event in found] == [
        *((1, "c"), (1, "u"), (1, "d"), (1, None), (2, "c"))
    ]
    first, record = found[0][1], pipeline.topic.changes()[0]
    assert first["after"] == {
        **{"id": 1, "big": 2**62, "pay": "gA==", "rate": {"scale": 1, "value": "BQ=="}},
        **{"day": -1, "at": 60_000, "fine": 1_000_020},
    }
    lsn, source = str(int(record["commit_lsn"], 16)), first["source"]
    assert [
        source[name] for name in ("connector", "db", "schema", "table", "commit_lsn", "ts_ms")
    ] == [*("informix", "stores", "informix", "t", lsn, 1000 * record["committed"])]
    assert first["transaction"]["id"] == f"{record['txid']}:{lsn}"
    schema = events.messages("informix.t")[0][1]["schema"]
    assert schema["name"] == f"{events.prefix}.informix.t.Envelope"
    assert {field["field"] for field in schema["fields"][2]["fields"]} == source.keys()
    marks = [(m["status"], m["event_count"]) for _, m in events.payloads("transaction")]
    assert marks == [("BEGIN", None), ("END", 1), ("BEGIN", None), ("END", 3)]


def test_each_change_comes_once_across_kills_and_rows_that_share_a_key(pipeline, events):
    pipeline.kafka["batch_records"] = 5
    table, random = pipeline.capture.table("t", PEOPLE, ["id"]), Random(5)
    log, rows = pipeline.capture.table("log", {"n": "integer"}), {}
    for number in range(60):
        with pipeline.capture.begin() as transaction:
            transaction.insert(log, (number,))
            for _ in range(random.randint(1, 3)):
                step, low = random.choice((-1, 0, 1)), random.randrange(12)
                if step and low - 1 not in rows:
                    moved = {id_: name for id_, name in rows.items() if id_ >= low}
                    for id_ in random.sample(list(moved), len(moved)):
                        transaction.update(table, (id_, moved[id_]), (id_ + step, moved[id_]))
                    rows = {id_ + step * (id_ in moved): name for id_, name in rows.items()}
                elif low in rows:
                    transaction.delete(table, (low, rows.pop(low)))
                else:
                    transaction.insert(table, (low, rows.setdefault(low, random.choice("ab"))))
        if number in (20, 40):
            pipeline.produce().succeeds()
            events.catch_up("sink.applied" if number == 20 else "sink.after_commit").is_killed()
    pipeline.produce().succeeds()
    events.catch_up().succeeds()
    assert events.rows("t") == Counter(rows.items())
    assert [event["after"]["n"] for _, event in events.payloads("informix.log")] == list(range(60))
    assert len(events.payloads("transaction")) == 120


@pytest.mark.parametrize("choice", ["default", "event", "stop"])
def test_a_truncate_leaves_no_stale_row_in_silence(pipeline, events, choice):
    events.settings |= {} if choice == "default" else {"on_truncate": choice}
    tables = pipeline.capture.table("t", PEOPLE, ["id"]), pipeline.capture.table("log", PEOPLE)
    for table in tables:
        pipeline.capture.insert(table, (1, "a"), (2, "b"), (3, "c"))
        with pipeline.capture.begin() as transaction:
            transaction.delete(table, (2, "b"))
            transaction.insert(table, (4, "d"))
            transaction.truncate(table)
        pipeline.capture.insert(table, (1, "new"))
    pipeline.produce().succeeds()
    run = events.catch_up()
    if choice == "stop":
        run.fails("informix.t is emptied", "on_truncate")
        assert events.rows("t").total() == 3
        return
    run.succeeds()
    if choice == "event":
        assert [e["op"] for _, e in events.payloads("informix.t") if e] == list("cccdctc")
    else:
        assert events.rows("t") == events.rows("log") == {(1, "new"): 1}


def test_a_load_is_read_events_and_an_alter_that_fills_rows_brings_another(
    pipeline, events, informix, oni
):
    informix.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    informix.execute("INSERT INTO t VALUES (1)")
    pipeline.config["source"] = informix.settings | {"snapshot": "initial"}
    pipeline.kafka["mark_interval_ms"] = 100
    producer = pipeline.start("oni-producer")
    producer.wait_until(lambda: "Loaded" in producer.log, "the load")
    events.catch_up().succeeds()
    [(_, event)] = events.payloads("informix.t")
    assert (event["op"], event["source"]["snapshot"], event["transaction"]) == ("r", "true", None)
    oni("table", "release", "t", config=pipeline.config)
    informix.execute("ALTER TABLE t ADD (n INT DEFAULT 7)")
    oni("table", "acquire", "t")
    sink = events.start()
    wait_until(lambda: events.rows("t") == {(1, 7): 1}, "the rows again")
    sink.stop()


def test_a_name_that_kafka_refuses_or_a_bad_registry_moves_nothing(pipeline, events):
    for name in ("fine", "größe"):
        pipeline.capture.insert(pipeline.capture.table(name, PEOPLE, ["id"]), (1, "a"))
    pipeline.produce().succeeds()
    events.catch_up().fails("größe", "sink.tables.rename")
    assert (events.offsets(), events.rows("fine")) == ({}, {})
    events.settings |= {"format": "avro", "schema_registry": "http://127.0.0.1:1"}
    events.catch_up().fails("http://127.0.0.1:1", "target.debezium.schema_registry")
    del events.settings["format"], events.settings["schema_registry"]
    pipeline.sink["tables"] = {"rename": {"größe": "size"}}
    events.catch_up().succeeds()
    assert events.rows("fine") == events.rows("size") == {(1, "a"): 1}
