"""`oni table` and `sink.on_error: suspend_table`. The source is the stand-in, not Informix."""

import json
import signal

import pytest

from tests.e2e.test_live import start_producer
from tests.support.fixtures import on

NAMES = ("parent", "child", "other")


@pytest.fixture
def shop(pipeline, private_informix):
    pipeline.config["source"] = private_informix.settings | {"snapshot": "initial"}
    pipeline.kafka["mark_interval_ms"] = 200
    for name in NAMES:
        private_informix.execute(f"CREATE TABLE {name} (id INT PRIMARY KEY, n INT)")
    insert(private_informix, 1)
    return private_informix


def insert(shop, number):
    for name in NAMES:
        shop.execute(f"INSERT INTO {name} (id, n) VALUES ({number}, {number})")


def table(pipeline, *arguments):
    return pipeline.start("oni", "table", *arguments)


def copies(pipeline):
    tables = json.loads(table(pipeline, "list", "--json").succeeds().output)["tables"]
    return {t["table"].partition(".")[2]: t["groups"][0] for t in tables if t["groups"]}


def states(pipeline):
    return [copy["state"] for _, copy in sorted(copies(pipeline).items())]


def ids(pipeline, name):
    return [row[0] for row in pipeline.target.query(f"SELECT id FROM {name} ORDER BY id")]


def follow(pipeline):
    sink = pipeline.follow()
    sink.wait_until(lambda: sink.log.count("Loaded") == len(NAMES), "the load")
    return sink


def suspend_parent(pipeline, shop):
    pipeline.sink["on_error"] = "suspend_table"
    start_producer(pipeline)
    sink = follow(pipeline)
    pipeline.target.query("ALTER TABLE parent ADD CONSTRAINT small CHECK (n < 3)")
    pipeline.target.query("ALTER TABLE child ADD FOREIGN KEY (n) REFERENCES parent (id)")
    for number in (2, 3, 4):
        insert(shop, number)
    sink.wait_until(lambda: ids(pipeline, "other") == [1, 2, 3, 4], "the other table")
    assert {*ids(pipeline, "parent"), *ids(pipeline, "child")} <= {1, 2}
    return sink


@on("postgres", "mariadb")
def test_a_refusal_suspends_tied_tables_and_they_resume_from_the_topic(pipeline, shop):
    sink = suspend_parent(pipeline, shop)
    assert states(pipeline) == ["suspended", "streaming", "suspended"]
    assert "small" in pipeline.start("oni", "status").succeeds().output
    doctor = pipeline.start("oni", "doctor")
    assert (doctor.process.wait(), doctor.output.count("FAIL  tables")) == (1, 2)
    table(pipeline, "resume", "parent").fails("suspended", "small")

    table(pipeline, "release", "child").succeeds()
    shop.execute("ALTER TABLE child ADD (more INT DEFAULT 7)")
    table(pipeline, "acquire", "child").succeeds()
    pipeline.target.query("ALTER TABLE parent DROP CONSTRAINT small")
    sink.process.kill()
    sink = pipeline.follow()
    insert(shop, 5)
    sink.wait_until(lambda: 5 in ids(pipeline, "other"), "the new sink")
    table(pipeline, "resume", "parent").succeeds()
    assert ids(pipeline, "parent") == [1, 2, 3, 4, 5]
    assert pipeline.target.query("SELECT * FROM child ORDER BY 1") == [
        (n, n, 7) for n in range(1, 6)
    ]
    assert (states(pipeline), "Loaded" in sink.log) == (["streaming"] * 3, False)


def test_they_resume_by_a_load_once_the_topic_has_lost_their_changes(pipeline, shop):
    sink = suspend_parent(pipeline, shop)
    table(pipeline, "release", "child").succeeds()
    shop.execute("ALTER TABLE child ADD (more INT DEFAULT 7)")
    table(pipeline, "acquire", "child").succeeds()
    insert(shop, 5)
    sink.wait_until(lambda: 5 in ids(pipeline, "other"), "the change")
    pipeline.topic.trim(pipeline.target.checkpoint())
    pipeline.target.query("ALTER TABLE parent DROP CONSTRAINT small")
    table(pipeline, "resume", "child").succeeds()
    assert ids(pipeline, "parent") == [1, 2, 3, 4, 5]
    assert pipeline.target.query("SELECT * FROM child ORDER BY 1") == [
        (n, n, 7) for n in range(1, 6)
    ]
    assert [copies(pipeline)[name]["rows_loaded"] for name in NAMES] == [5, 5, 1]


def test_a_reload_is_all_that_a_gap_needs(pipeline, shop):
    producer, sink = start_producer(pipeline), follow(pipeline)
    producer.stop()
    insert(shop, 2)
    start_producer(pipeline, "-R")
    sink.fails("oni table reload all")
    shop.execute("UPDATE other SET n = 0")
    [group] = json.loads(pipeline.start("oni", "status", "--json").succeeds().output)["groups"]
    assert (group["last_stop"]["kind"], group["last_stop"]["is_over"]) == ("gap", False)

    assert "when it starts" in table(pipeline, "reload", "parent").succeeds().output
    sink = pipeline.follow()
    sink.wait_until(lambda: "Loaded" in sink.log, "the load")
    assert states(pipeline) == ["suspended", "suspended", "streaming"]
    assert "has applied them" in table(pipeline, "reload", "all").succeeds().output
    assert pipeline.target.query("SELECT * FROM other ORDER BY id") == [(1, 0), (2, 0)]
    assert "has gone on since" in pipeline.start("oni", "status").succeeds().output


def test_and_all_that_lost_retention_needs(pipeline, shop):
    producer = start_producer(pipeline)
    follow(pipeline).stop()
    insert(shop, 2)
    producer.wait_until(lambda: pipeline.topic.changes()[-1]["op"] == "insert", "the changes")
    pipeline.topic.trim()
    shop.execute("UPDATE other SET n = 0")
    pipeline.catch_up().fails("oni table reload all")
    table(pipeline, "reload", "all", "--group", pipeline.sink["group"]).succeeds()
    pipeline.catch_up().succeeds()
    pipeline.start("oni", "verify", "postgres").succeeds()


def test_a_later_target_starts_from_its_own_load_with_its_own_settings(pipeline, shop):
    pipeline.config["source"]["check_interval"] = 0.1
    producer = start_producer(pipeline)
    producer.wait_until(lambda: "0 tables to go" in producer.log, "the load")
    shop.execute("DROP TABLE other")
    producer.wait_until(lambda: "is gone" in producer.log, "the drop")
    pipeline.sink["targets"] = {
        "postgres": {"wait_for_load": True, "tables": {"exclude": ["child"]}}
    }
    sink = pipeline.follow()
    sink.wait_until(lambda: "Loaded" in sink.log, "its own load")
    assert ids(pipeline, "parent") == [1]
    assert not {"other", "child"} & set(pipeline.target.table_names())


def test_a_command_that_cannot_be_done_fails_and_is_not_done_later(pipeline, shop):
    producer = start_producer(pipeline)
    table(pipeline, "release", "nothing").fails("nothing", "no selected tables")
    table(pipeline, "reload", "nothing").fails("no captured tables")
    table(pipeline, "release", "child").succeeds()
    table(pipeline, "reload", "child").fails("released", "oni table acquire")
    assert "child is released" in pipeline.start("oni", "status").succeeds().output
    producer.process.send_signal(signal.SIGSTOP)
    table(pipeline, "release", "parent", "--timeout", "1").fails("the producer", "--timeout")
    producer.process.send_signal(signal.SIGCONT)
    table(pipeline, "acquire", "child").succeeds()
    assert "released" not in table(pipeline, "list").succeeds().output
