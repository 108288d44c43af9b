"""Large objects reach PostgreSQL whole. The source is the stand-in, not Informix."""

import random

from oni_shared.core.framing import Framer
from tests.support.large_objects import store


def start_producer(pipeline, *arguments):
    run = pipeline.start("oni-producer", *arguments)
    run.wait_until(lambda: "Capturing" in run.log, "the session")
    return run


def stop_at(pipeline, run, count):
    def published():
        return sum(record["op"] != "part" for record in pipeline.topic.changes())

    run.wait_until(lambda: published() >= count, f"{count} changes")
    run.stop()


def test_objects_larger_than_a_message_arrive_across_a_kill_and_a_moved_key(pipeline, informix):
    photo, story = random.Random(1).randbytes(700_001), 'Grüße, "Welt"\\\n' * 20_000
    informix.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, photo BLOB, story CLOB, note TEXT NOT NULL)"
    )
    source = informix.settings | {"tables": [{"name": "t", "recover_unsupported_via_log": True}]}
    pipeline.config["source"] = source
    pipeline.kafka["max_message_bytes"] = 100_000
    pipeline.start("oni-producer", failpoint="producer.started").is_killed()

    # The producer is down, so the rows of the first changes have gone when it reads them.
    for id_ in (1, 2):
        informix.execute("INSERT INTO t (id, note) VALUES (?, ?)", id_, b"caf\xe9")
    store(informix, "t", "photo", photo, "id = 1")
    store(informix, "t", "story", story.encode("latin-1"), "id = 1", "FILETOCLOB")
    informix.execute("UPDATE t SET id = 3 WHERE id = 1")
    informix.execute("DELETE FROM t WHERE id = 2")
    pipeline.start("oni-producer", failpoint="producer.records_sent").is_killed()
    recording = pipeline.folder / "recording"
    stop_at(pipeline, start_producer(pipeline, "--record", recording), 6)
    pipeline.catch_up().succeeds()

    assert pipeline.target.query("SELECT * FROM t") == [(3, photo, story, "café")]
    assert sum(record["op"] == "part" for record in pipeline.topic.changes()) > 10

    # A read, and so a recording, may end within a record.
    stream = recording / "stream.cdc"
    stream.write_bytes(b"".join(record for _, record in Framer().records(stream.read_bytes())))
    pipeline.topic.delete()
    pipeline.topic.name = pipeline.kafka["topic"] = f"{pipeline.topic.name}-replay"
    source["replay"] = str(recording)
    assert "lacks the values" in pipeline.start("oni-producer").succeeds().log
    assert [change["after"] for change in pipeline.topic.changes()][-2:] == ['{"id":3}', None]


def test_a_value_that_became_secret_while_the_producer_was_behind_is_nowhere(pipeline, informix):
    informix.execute("CREATE TABLE t (id INT PRIMARY KEY, state CHAR(6), story CLOB)")
    rule = {"column": "story", "op": "redact", "value": "'-'", "when": "state = 'secret'"}
    pipeline.config["source"] = informix.settings | {"tables": [{"name": "t", "transform": [rule]}]}
    archives = pipeline.folder / "archives"
    pipeline.config["target"] |= {"mode": ["kafka", "file"], "file": {"directory": str(archives)}}
    pipeline.start("oni-producer", failpoint="producer.started").is_killed()
    for id_ in (1, 2):
        informix.execute("INSERT INTO t (id, state) VALUES (?, 'public')", id_)
    store(informix, "t", "story", b"harmless", "id > 0", "FILETOCLOB")
    informix.execute("UPDATE t SET state = 'secret' WHERE id = 1")
    store(informix, "t", "story", b"plutonium", "id = 1", "FILETOCLOB")
    stop_at(pipeline, start_producer(pipeline), 6)
    pipeline.catch_up().succeeds()

    files = [path.read_text() for path in archives.glob("*.sql")]
    for written in (repr(files), repr(pipeline.topic.changes())):
        assert "harmless" in written
        assert "plutonium" not in written
    assert pipeline.target.query("SELECT story FROM t ORDER BY id") == [("-",), ("harmless",)]


def test_a_row_over_the_limit_suspends_its_table_until_that_is_raised(pipeline, informix):
    informix.execute("CREATE TABLE t (id INT PRIMARY KEY, photo BLOB)")
    pipeline.config["source"] = source = informix.settings | {"max_row_bytes": 100_000}
    producer = start_producer(pipeline)
    informix.execute("INSERT INTO t (id) VALUES (1)")
    store(informix, "t", "photo", photo := bytes(200_000), "id = 1")
    producer.wait_until(lambda: "t is suspended" in producer.log, "the suspension")
    assert "source.max_row_bytes" in producer.stop().log
    del source["max_row_bytes"]
    producer = start_producer(pipeline)
    producer.wait_until(lambda: "load_end" in str(pipeline.topic.changes()), "the load")
    pipeline.catch_up().succeeds()
    assert pipeline.target.query("SELECT * FROM t") == [(1, photo)]
