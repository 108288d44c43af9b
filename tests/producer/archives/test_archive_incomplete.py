import logging
from threading import Event

from oni_producer.outputs.archives.output import ArchiveOutput
from oni_producer.pipeline import produce
from oni_shared.config import Config
from tests.support import cdc_records as records
from tests.support.archives import archive_settings, archived, complete, write_archives
from tests.support.capture import Transaction
from tests.support.pipeline import wait_until


def half_update(tx, table, kind):
    tx.raw(kind, table.id, *records.row_image(table.columns, (9, "half"), "utf-8"))


def test_each_kind_has_its_suffix_and_tag_and_is_written_once(capture, people, folder, caplog):
    caplog.set_level(logging.INFO, "oni_producer")
    with Transaction(capture, 40, 0) as headless:
        half_update(headless, people, records.UPDAFT)
        headless.insert(people, (1, "a"))
    capture.insert(people, (2, "b"))
    unfinished = capture.begin(41)
    unfinished.insert(people, (3, "c"))
    half_update(unfinished, people, records.UPDBEF)
    Transaction(capture, 42, 0).insert(people, (4, "d"))
    capture.begin(43)

    write_archives(capture, folder)
    write_archives(capture, folder)

    statuses = ["no_begin", "complete", "no_commit", "fragment"]
    assert archived(folder) == [(status, [n]) for n, status in enumerate(statuses, 1)]
    files = sorted(folder.glob("*.sql"))
    names = [path.stem.partition("_tx_")[2] for path in files]
    assert names == ["40_NO_BEGIN", "25", "41_NO_COMMIT", "42_FRAGMENT"]
    endings = [path.read_text().split()[-2] for path in files]
    assert endings == ["COMMIT", "COMMIT", "ROLLBACK", "ROLLBACK"]
    tags = [message.split()[0] for message in caplog.messages if message.startswith("[TX")]
    assert tags == ["[TX-NO-BEGIN]", "[TX]", "[TX-NO-COMMIT]", "[TX-FRAGMENT]"]


def test_an_open_transaction_comes_whole_after_the_restart(capture, people, folder):
    with capture.begin() as tx:
        tx.insert(people, (1, "a"))
        capture.insert(people, (2, "b"))
        write_archives(capture, folder)
        tx.insert(people, (3, "c"))
    write_archives(capture, folder)
    assert archived(folder) == [*complete(2), ("no_commit", [1]), ("complete", [1, 3])]


def test_transforms_hide_values_in_incomplete_transactions(capture, people, folder):
    Transaction(capture, 40, 0).insert(people, (1, "secret"))
    capture.begin().insert(people, (2, "secret"))
    tables = [{"name": "people", "transform": [{"column": "name", "op": "redact"}]}]
    write_archives(capture, folder, source={"tables": tables})
    assert archived(folder) == [("fragment", [1]), ("no_commit", [2])]
    assert not any(b"secret" in path.read_bytes() for path in folder.glob("*_tx_*"))


def test_a_bad_value_that_may_yet_roll_back_is_no_error(capture, people, folder, caplog):
    tx = capture.begin()
    tx.insert(people, (1, "a"))
    tx.raw(records.INSERT, people.id, *records.row_image(people.columns, (2, "é"), "latin-1"))
    capture.insert(people, (3, "c"))
    write_archives(capture, folder)
    assert archived(folder) == complete(3)
    assert "gets no archive" in caplog.text


def test_sigterm_archives_what_is_open_on_the_stand_in(pipeline, private_informix, folder):
    shop = private_informix
    pipeline.config["source"] = shop.settings | {"read_timeout": 1}
    pipeline.config["target"] |= {"mode": ["kafka", "json"], "json": {"directory": str(folder)}}
    pipeline.config["logging"]["state_file"] = f"{folder}.state"
    shop.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    producer = pipeline.start("oni-producer")
    producer.wait_until(lambda: "Capturing" in producer.log, "the session")
    held = shop.connect(autocommit=False)
    held.execute("INSERT INTO t VALUES (1)")
    shop.execute("INSERT INTO t VALUES (2)")
    wait_until(lambda: archived(folder), "the first file")
    producer.stop()
    assert archived(folder) == [*complete(2), ("no_commit", [1])]
    assert len(pipeline.topic.changes()) == 1

    held.execute("INSERT INTO t VALUES (3)")
    held.commit()
    producer = pipeline.start("oni-producer")
    producer.wait_until(lambda: len(archived(folder)) == 3, "the whole transaction")
    producer.stop()
    assert archived(folder)[2:] == [("complete", [1, 3])]
    assert len(pipeline.topic.changes()) == 3


def test_what_is_salvaged_at_a_stop_does_not_pass_over_what_was_read_and_not_written(
    capture, people, folder, monkeypatch
):
    capture.begin(41).insert(people, (9, "open"))
    for number in range(1, 4):
        capture.insert(people, (number, "a"))
    # As when large objects swell one read into several batches.
    monkeypatch.setattr(
        "oni_producer.pipeline.StagedSource._staged", lambda _, batch: ([e] for e in batch)
    )
    stop, write = Event(), ArchiveOutput.write
    monkeypatch.setattr(ArchiveOutput, "write", lambda *given: write(*given) or stop.set())
    produce(Config(**archive_settings(capture, folder)), stop)
    write_archives(capture, folder)
    assert archived(folder) == [*complete(1), ("no_commit", [9]), *complete(2, 3)]
