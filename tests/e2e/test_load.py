"""A load reaches PostgreSQL through both commands. The source is the stand-in, not Informix."""

import random
from functools import partial

import pytest

from tests.support.loading import SHOP, contents, open_shop, request, write_something
from tests.support.threads import repeating


@pytest.fixture
def shop(pipeline, private_informix, tmp_path):
    settings = {"snapshot": "initial", "snapshot_chunk_rows": 4, "control_dir": str(tmp_path)}
    settings["snapshot_lock_seconds"] = 20
    pipeline.config["source"] = private_informix.settings | settings
    pipeline.kafka["mark_interval_ms"] = 200
    return open_shop(private_informix)


def writers(shop):
    calls = (partial(write_something, shop.connect(), random.Random(n)) for n in range(2))
    return repeating(*((call, 0.03) for call in calls))


def published(pipeline, op, table):
    return [c for c in pipeline.topic.changes() if (c["op"], c["table"]) == (op, table)]


def drain(pipeline, shop, producer):
    shop.execute("INSERT INTO parent VALUES (777, 777, 777)")

    def has_the_last():
        return any("777" in c["after"] for c in published(pipeline, "insert", "parent"))

    producer.wait_until(has_the_last, "the last change")
    producer.stop()


def test_a_load_under_writes_and_kills_ends_equal_to_the_source(pipeline, shop, tmp_path):
    target = pipeline.target
    target.query(f"CREATE TABLE parent ({SHOP['parent']})")
    target.query(f"CREATE TABLE child ({SHOP['child']} REFERENCES parent)")
    pipeline.config["source"]["snapshot_rows_per_second"] = 25
    early = shop.connect(autocommit=False)
    early.execute("INSERT INTO parent VALUES (99, 99, 0)")
    with writers(shop):
        pipeline.start("oni-producer", failpoint="producer.started").is_killed()
        sink = pipeline.follow()
        for table in SHOP:
            producer = pipeline.start("oni-producer")
            producer.wait_until(lambda t=table: published(pipeline, "read", t), f"rows of {table}")
            producer.process.kill()
            if table == "keyless":
                sink.wait_until(lambda: target.query("SELECT 1 FROM child"), "the first rows")
                sink.process.kill()
                sink = pipeline.follow()
        producer = pipeline.start("oni-producer")
        early.commit()
        producer.wait_until(lambda: published(pipeline, "load_end", "parent"), "the load's end")
        file = request(tmp_path, "parent")
        producer.wait_until(lambda: not file.exists(), "the reload")
    drain(pipeline, shop, producer)
    sink.stop()
    pipeline.catch_up().succeeds()
    assert contents(target) == contents(shop)
    assert [len(published(pipeline, "load_begin", t)) for t in ("child", "parent")] == [1, 2]

    pipeline.reset("--to-earliest")
    pipeline.catch_up().succeeds()
    assert contents(target) == contents(shop)


def test_a_load_goes_beside_archives_and_a_buffer_and_survives_a_rewind(pipeline, shop, standin):
    archives, outputs = pipeline.folder / "archives", pipeline.config["target"]
    outputs |= {"mode": "json", "json": {"directory": str(archives)}}
    pipeline.config["logging"]["state_file"] = str(pipeline.folder / "state")
    pipeline.config["buffering"] = {"memory_max_bytes": 2**20}
    pipeline.start("oni-producer").fails("Add kafka to target.mode", code=2)

    outputs["mode"] = ["json", "kafka"]
    pipeline.config["source"]["snapshot"] = "only"
    start = standin.position()
    shop.execute("INSERT INTO keyless VALUES (1, 'early')")
    pipeline.start("oni-producer").succeeds()
    assert list(archives.glob("*.json")) == []

    pipeline.config["source"]["snapshot"] = "initial"
    shop.execute("INSERT INTO keyless VALUES (1, 'late')")
    drain(pipeline, shop, pipeline.start("oni-producer", "-l", str(start)))
    pipeline.catch_up().succeeds()
    assert contents(pipeline.target) == contents(shop)
    assert (len(published(pipeline, "read", "keyless")), len(list(archives.glob("*.json")))) == (
        31,
        3,
    )


def test_a_second_target_starts_from_a_trimmed_topic_with_a_load_of_its_own(
    pipeline, shop, tmp_path
):
    producer = pipeline.start("oni-producer")
    producer.wait_until(lambda: "0 tables to go" in producer.log, "the first load")
    pipeline.topic.trim()
    # A sink can start only at a mark, so one must come before the load.
    producer.wait_until(lambda: any(r["op"] == "mark" for r in pipeline.topic.records()), "a mark")
    pipeline.sink["wait_for_load"] = True
    with writers(shop):
        file = request(tmp_path, "all", pipeline.sink["group"])
        producer.wait_until(lambda: not file.exists(), "the second load")
    drain(pipeline, shop, producer)
    pipeline.catch_up().succeeds()
    assert contents(pipeline.target) == contents(shop)
