"""DML reaches PostgreSQL through both commands. The source is the stand-in, not Informix."""

from datetime import date
from decimal import Decimal

import pytest

from tests.support.following import insert, with_table

TEXTS = {
    "en_US.819": "café ½",
    "en_US.utf8": "naïve \N{GRINNING FACE}",
    "de_de.819": "Größe, ÄÖÜ",
    "ja_jp.utf8": "東京の帳簿",
}


@pytest.fixture
def shop(pipeline, private_informix):
    pipeline.config["source"] = private_informix.settings | {"read_timeout": 1}
    pipeline.kafka["mark_interval_ms"] = 200
    return private_informix


def start_producer(pipeline, *arguments, failpoint=""):
    run = pipeline.start("oni-producer", *arguments, failpoint=failpoint)
    run.wait_until(lambda: "Capturing" in run.log, "the session")
    return run


def wait_for_changes(pipeline, run, count):
    run.wait_until(lambda: len(pipeline.topic.changes()) >= count, f"{count} changes")


@pytest.mark.parametrize("private_informix", TEXTS, indirect=True)
def test_dml_arrives_once_across_a_kill_and_a_server_restart(pipeline, standin, shop):
    text, amount, day = TEXTS[shop.locale], Decimal("-1234.50"), date(2024, 2, 29)
    shop.execute("CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(40), m DECIMAL(9,2), d DATE)")
    shop.execute("CREATE TABLE keyless (s CHAR(40))")
    producer = start_producer(pipeline)
    held = shop.connect(autocommit=False)
    held.execute("INSERT INTO keyless VALUES (?)", [text])
    for number in range(3):
        shop.execute("INSERT INTO t VALUES (?, ?, ?, ?)", number, text, amount, day)
    wait_for_changes(pipeline, producer, 3)
    shop.execute("UPDATE t SET id = 7, m = NULL WHERE id = 1")
    producer.process.kill()
    held.commit()

    producer = start_producer(pipeline)
    held.execute("INSERT INTO keyless VALUES ('lost in the restart')")
    shop.execute("DELETE FROM t WHERE id = 2")
    standin.stop()
    producer.wait_until(lambda: "will resume" in producer.log, "the loss to be noticed")
    standin.start()
    shop.reconnect()
    shop.execute("INSERT INTO keyless VALUES (?)", text)
    wait_for_changes(pipeline, producer, 7)
    producer.stop()
    pipeline.catch_up().succeeds()

    assert [change["seq"] for change in pipeline.topic.changes()] == [1, 2, 3, 4, 5, 6, 7]
    rows = pipeline.target.query("SELECT id, s, m, d FROM t ORDER BY id")
    assert rows == [(0, text, amount, day), (7, text, None, day)]
    assert pipeline.target.query("SELECT s FROM keyless") == [(text,), (text,)]


def test_a_row_survives_a_stop_before_the_first_change_a_kill_and_a_silent_server(
    pipeline, standin, shop
):
    insert(with_table(shop), 1)
    pipeline.start("oni-producer", failpoint="producer.started").is_killed()
    insert(shop, 7)
    pipeline.start("oni-producer", failpoint="producer.before_commit").is_killed()

    producer = start_producer(pipeline)
    standin.hang()
    producer.wait_until(lambda: "will resume" in producer.log, "the silence to be noticed")
    standin.resume()
    insert(shop, 8)
    wait_for_changes(pipeline, producer, 2)
    standin.hang()
    assert "Published 2 changes" in producer.stop().log
    standin.resume()

    pipeline.catch_up().succeeds()
    assert pipeline.target.query("SELECT id FROM t ORDER BY id") == [(7,), (8,)]


def test_a_check_changes_nothing_and_foresees_an_overwritten_position(pipeline, standin, shop):
    with_table(shop)
    pipeline.start("oni-producer", "-t", "postgres").succeeds()
    shop.execute("ALTER TABLE t ADD a INTEGER")
    assert (pipeline.target.table_names(), list(standin.cdc_sessions())) == (set(), [])

    start_producer(pipeline, "--record", "recorded").stop()
    assert (pipeline.folder / "recorded/stream.cdc").stat().st_mode & 0o777 == 0o600
    pipeline.start("oni-producer", "--full-row-logging", "off").succeeds()
    shop.execute("ALTER TABLE t ADD b INTEGER")
    standin.wrap_log()
    pipeline.start("oni-producer", "-t", "auto").fails("overwritten", "-R")

    producer = start_producer(pipeline, "-R")
    wait_for_changes(pipeline, producer, 6)
    insert(shop, 1)
    wait_for_changes(pipeline, producer, 7)
    published = [change["op"] for change in pipeline.topic.changes()]
    assert published == [*["gap"] * 3, "ddl", "load_begin", "load_end", "insert"]
