"""ALTER TABLE through both commands and Kafka. The source is the stand-in, not Informix."""

import pytest

from tests.e2e.test_live import start_producer
from tests.support.fixtures import on


@pytest.fixture
def shop(pipeline, private_informix):
    folders = {"control_dir": str(pipeline.folder), "schema_archive_dir": str(pipeline.folder)}
    pipeline.config["source"] = private_informix.settings | folders
    private_informix.execute("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(3), old INT)")
    return private_informix


def ask(pipeline, producer, name):
    (path := pipeline.folder / name).touch()
    producer.wait_until(lambda: not path.exists(), name)


def wait_for(pipeline, producer, op, count):
    def published():
        return sum(change["op"] == op for change in pipeline.topic.changes())

    producer.wait_until(lambda: published() >= count, op)


@on("mysql")
def test_a_change_is_applied_once_across_kills_and_reaches_the_archives(pipeline, shop):
    archives = pipeline.folder / "archives"
    pipeline.config["target"] |= {"mode": ["kafka", "file"], "file": {"directory": str(archives)}}
    pipeline.config["logging"]["state_file"] = str(pipeline.folder / "state")
    producer = start_producer(pipeline, failpoint="schemas.acquired")
    shop.execute("INSERT INTO t VALUES (1, 'a', 1)")
    ask(pipeline, producer, "release_t")
    statements = [
        "RENAME COLUMN t.v TO w",
        "ALTER TABLE t MODIFY (w VARCHAR(9)), ADD (d INT DEFAULT 7 NOT NULL)",
    ]
    (pipeline.folder / f"{shop.name}_t.sql").write_text(";\n".join(statements))
    for statement in statements:
        shop.execute(statement)
    (pipeline.folder / "acquire_t").touch()
    producer.is_killed()
    shop.execute("INSERT INTO t VALUES (2, 'longer', 2, 2)")
    producer = start_producer(pipeline)
    wait_for(pipeline, producer, "insert", 2)
    producer.stop()
    assert [c["op"] for c in pipeline.topic.changes()] == ["insert", "ddl", "ddl", "insert"]

    rows = [(1, "a", 1, 7), (2, "longer", 2, 2)]
    pipeline.catch_up(failpoint="sink.altered").is_killed()
    assert pipeline.target.query("SELECT id, w, d FROM t") == [(1, "a", None)]
    pipeline.catch_up().succeeds()
    assert pipeline.target.query("SELECT * FROM t ORDER BY id") == rows
    pipeline.reset("--to-earliest", "--execute")
    pipeline.catch_up().succeeds()
    assert pipeline.target.query("SELECT * FROM t ORDER BY id") == rows

    assert len(list(archives.glob("*tx_-1.sql"))) == 1
    pipeline.target.query("DROP TABLE t")
    pipeline.start("oni-sink", "mysql", "replay", str(archives)).succeeds()
    assert pipeline.target.query("SELECT * FROM t ORDER BY id") == rows


def test_a_change_while_the_producer_is_down_stops_a_sink_until_accepted(pipeline, shop):
    pipeline.sink["schema_changes"] = "additive"
    producer = start_producer(pipeline)
    shop.execute("INSERT INTO t VALUES (1, 'a', 1)")
    wait_for(pipeline, producer, "insert", 1)
    producer.stop()
    pipeline.start("oni-producer", "--full-row-logging", "off").succeeds()
    shop.execute("ALTER TABLE t DROP (old)")
    shop.execute("UPDATE t SET v = 'b'")
    producer = start_producer(pipeline)
    wait_for(pipeline, producer, "load_end", 1)
    producer.stop()
    pipeline.catch_up().fails("DROP (old)", "oni-sink postgres accept-change")
    assert pipeline.target.query("SELECT * FROM t") == [(1, "a", 1)]
    pipeline.start("oni-sink", "postgres", "accept-change").succeeds()
    pipeline.catch_up().succeeds()
    assert pipeline.target.query("SELECT * FROM t") == [(1, "b")]


def test_a_rewind_to_before_an_alter_ends_with_what_the_alter_gave_old_rows(pipeline, shop):
    producer = start_producer(pipeline)
    shop.execute("INSERT INTO t VALUES (1, 'a', 1)")
    ask(pipeline, producer, "release_t")
    shop.execute("ALTER TABLE t ADD (d INT DEFAULT 7)")
    ask(pipeline, producer, "acquire_t")
    shop.execute("INSERT INTO t VALUES (2, 'b', 2, 2)")
    wait_for(pipeline, producer, "insert", 2)
    producer.stop()
    first = pipeline.topic.changes()[0]["commit_lsn"]

    producer = start_producer(pipeline, "-l", f"0x{first}")
    wait_for(pipeline, producer, "insert", 4)
    wait_for(pipeline, producer, "load_end", 1)
    shop.execute("DELETE FROM t WHERE id = 2")
    wait_for(pipeline, producer, "delete", 1)
    producer.stop()
    pipeline.catch_up().succeeds()
    assert pipeline.target.query("SELECT id, d FROM t") == [(1, 7)]
    last = pipeline.topic.changes()[-1]["commit_lsn"]
    for arguments in ((), ("-l", hex(int(last, 16) + 1))):
        assert "loaded again" not in start_producer(pipeline, *arguments).stop().log


@pytest.mark.parametrize("is_released", [False, True])
def test_a_restart_from_now_still_tells_of_an_alter(pipeline, shop, is_released):
    producer = start_producer(pipeline)
    shop.execute("INSERT INTO t VALUES (1, 'a', 1)")
    wait_for(pipeline, producer, "insert", 1)
    if is_released:
        ask(pipeline, producer, "release_t")
    producer.stop()
    pipeline.start("oni-producer", "--full-row-logging", "off").succeeds()
    shop.execute("UPDATE t SET v = 'b'")
    if not is_released:
        shop.execute("ALTER TABLE t ADD (d INT DEFAULT 7)")
    producer = start_producer(pipeline, "-R")
    wait_for(pipeline, producer, "load_end", 1)
    producer.stop()
    pipeline.catch_up().fails("accept-gap")
    pipeline.start("oni-sink", "postgres", "accept-gap").succeeds()
    pipeline.catch_up().succeeds()
    expected = (1, "b", 1) if is_released else (1, "b", 1, 7)
    assert pipeline.target.query("SELECT * FROM t") == [expected]


def test_so_do_archives_alone(pipeline, shop):
    archives = pipeline.folder / "archives"
    pipeline.config["target"] = {"mode": "file", "file": {"directory": str(archives)}}
    start_producer(pipeline).stop()
    pipeline.start("oni-producer", "--full-row-logging", "off").succeeds()
    shop.execute("ALTER TABLE t ADD (d INT)")
    start_producer(pipeline, "-R").stop()
    [archive] = archives.glob("*.sql")
    assert "ALTER TABLE t ADD (d integer" in archive.read_text()
