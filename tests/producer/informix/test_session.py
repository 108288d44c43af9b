"""Driven by SQL alone, so these run on whatever server ONI_TEST_INFORMIX names."""

import pytest

from oni_producer.informix.database import SourceDatabase
from oni_producer.model.events import Transaction
from oni_producer.sources.capture import CaptureSource
from oni_shared.config.source import SourceConfig
from oni_shared.errors import ConfigError, OniError
from tests.support.following import insert, with_table
from tests.support.informix import UNLOGGED, ScratchDatabase
from tests.support.records import events_in


@pytest.fixture
def shop(informix):
    return with_table(informix)


def begin(database, number):
    connection = database.connect(autocommit=False)
    connection.execute("INSERT INTO t (id) VALUES (?)", [number])
    return connection


def test_the_first_position_skips_what_has_committed_and_keeps_what_is_open(shop, follow):
    SourceDatabase(shop.config()).set_full_row_logging(True)
    held = begin(shop, 1)
    # Enough log to leave the open transaction's page behind.
    shop.execute("CREATE TABLE filler (id INTEGER, pad CHAR(200))")
    for number in range(100):
        shop.execute("INSERT INTO filler VALUES (?, 'x')", number)
    insert(shop, 2)
    follower = follow(shop, tables=["t"])
    insert(shop, 3)
    held.execute("INSERT INTO t (id) VALUES (4)")
    held.commit()
    follower.expects([3], [1, 4])


def test_a_restart_between_two_overlapping_commits_delivers_each_once(shop, follow):
    follower = follow(shop)
    held, undone = begin(shop, 1), begin(shop, 9)
    insert(shop, 2)
    position = follower.expects([2]).stop()
    undone.rollback()
    held.commit()
    insert(shop, 3)
    follow(shop, position).expects([1], [3])


def test_a_start_lsn_inside_a_transaction_delivers_it_whole(shop, follow):
    follower = follow(shop)
    held = begin(shop, 1)
    insert(shop, 2, 3)
    held.commit()
    follower.expects([2], [3], [1]).stop()
    follow(shop, start_lsn=follower.commits[1]).expects([3], [1])


def test_the_position_advances_while_the_captured_tables_are_idle(shop, follow):
    shop.execute("CREATE TABLE other (id INTEGER)")
    follower = follow(shop, tables=["t"])
    insert(shop, 1)
    follower.expects([1])
    shop.execute("INSERT INTO other VALUES (1)")
    position = follower.until(lambda: follower.position.restart_lsn > follower.commits[0]).stop()
    insert(shop, 2)
    follow(shop, position, tables=["t"]).expects([2])


@pytest.mark.parametrize(
    ("threading", "server_timeout"), [({}, 0), ({"cdc_timeout": 1}, 1), ({"cdc_timeout": 0}, 5)]
)
def test_a_configured_timeout_makes_the_server_wait(shop, follow, threading, server_timeout):
    follower = follow(shop, threading=threading).started()
    sql = "SELECT timeout FROM syscdcv1:informix.syscdcsess WHERE sessid = ?"
    assert shop.query(sql, follower.position.notes.session.number) == [(server_timeout,)]
    insert(shop, 1)
    follower.expects([1])


def test_full_row_logging_left_off_suspends_the_table_but_a_tidy_alter_does_not(shop, follow):
    position = follow(shop).started().stop()
    with pytest.raises(OniError):
        shop.execute("ALTER TABLE t ADD note VARCHAR(9)")
    database = SourceDatabase(shop.config())
    database.set_full_row_logging(False)
    follower = follow(shop, position)
    assert "full row logging" in follower.absence().cause
    follower.stop()
    database.set_full_row_logging(False)
    shop.execute("ALTER TABLE t ADD note VARCHAR(9)")
    database.set_full_row_logging(True)
    insert(shop, 1)
    follow(shop, position).expects([1])


def test_a_table_may_join_and_leave_the_capture(shop, follow, caplog):
    shop.execute("CREATE TABLE other (id INTEGER)")
    follower = follow(shop, tables=["other"])
    shop.execute("INSERT INTO other VALUES (1)")
    follower = follow(shop, follower.expects([1]).stop(), tables=["t"]).started()
    assert ".t is new to the capture. To load its earlier rows" in caplog.text
    insert(shop, 2)
    follower.expects([2])


def test_a_source_that_serves_no_loads_warns_once_of_a_request(shop, follow, tmp_path, caplog):
    (request := tmp_path / "snapshot_all").touch()
    follower = follow(shop, control_dir=tmp_path).started()
    follower.until(lambda: "snapshot_all is ignored: archives hold no loads" in caplog.text)
    insert(shop, 1)
    follower.expects([1])
    assert (request.exists(), caplog.text.count("is ignored")) == (True, 1)


def test_an_unlogged_database_is_refused_with_the_fix(informix_url, unique_name):
    database = ScratchDatabase(informix_url, unique_name, mode=UNLOGGED)
    with pytest.raises(OniError, match=f"not logged.*ontape.*{unique_name}"):
        SourceDatabase(database.config())
    database.drop()


def test_a_recording_that_was_cut_and_resumed_replays_each_transaction_once(shop, follow, tmp_path):
    follower = follow(shop, record_to=tmp_path)
    first = follower.position
    held = begin(shop, 1)
    insert(shop, 2)
    position = follower.expects([2]).stop()
    stream = tmp_path / "stream.cdc"
    stream.write_bytes(stream.read_bytes()[:-5])
    held.commit()
    insert(shop, 3)
    follow(shop, position, record_to=tmp_path).expects([1], [3]).stop()

    replay = CaptureSource(tmp_path, SourceConfig())
    events = events_in(replay.read(replay.first_position(first.commit_lsn + 1)))
    ids = [c.after["id"] for e in events if isinstance(e, Transaction) for c in e.changes]
    assert ids == [2, 1, 3]

    shop.execute("CREATE TABLE other (id INTEGER)")
    with pytest.raises(ConfigError, match=r"other tables.*new folder"):
        follow(shop, position, record_to=tmp_path)
