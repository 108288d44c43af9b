"""Faults that only the stand-in can be told to have."""

import time
from contextlib import closing

import pytest

from oni_producer.informix.api import CdcError
from oni_producer.informix.database import SourceDatabase
from oni_producer.informix.session import Pace, Session
from oni_shared.errors import ConfigError, LoginError, OniError
from tests.support import cdc_records
from tests.support.following import insert, with_table


@pytest.fixture
def shop(private_informix):
    return with_table(private_informix)


def test_a_silent_server_is_noticed_and_capture_resumes(standin, shop, follow, caplog):
    follower = follow(shop, read_timeout=0.5)
    insert(shop, 1)
    follower.expects([1])
    standin.hang()
    follower.until(lambda: "Capture will resume" in caplog.text)
    standin.resume()
    insert(shop, 2)
    follower.expects([1], [2])


def test_a_lost_session_is_closed_and_another_products_is_not(standin, shop, follow):
    follower = follow(shop).started()
    with closing(SourceDatabase(shop.config()).connect_api()) as api:
        foreign = Session(api, Pace()).number
        standin.drop_connections()
    shop.reconnect()
    insert(shop, 1)
    follower.expects([1])
    assert set(standin.cdc_sessions()) == {foreign, follower.position.notes.session.number}
    follower.stop()
    assert set(standin.cdc_sessions()) == {foreign}


def test_orphans_stay_when_cleaning_up_is_off(standin, shop, follow):
    follower = follow(shop, threading={"cleanup_orphans": False}).started()
    standin.drop_connections()
    follower.started()
    assert len(standin.cdc_sessions()) == 2


def test_a_server_that_holds_reads_until_they_are_full_delivers_a_lone_row(standin, shop, follow):
    standin.blocks_until_full = True
    follower = follow(shop).started()
    insert(shop, 1)
    follower.expects([1])


def test_a_position_near_its_end_is_a_warning_and_past_it_a_stop(standin, shop, follow, caplog):
    position = follow(shop).started().stop()
    insert(shop, 1)
    standin.switch_log(8)
    follow(shop, position).expects([1]).stop()
    assert "close to overwriting" in caplog.text
    standin.wrap_log()
    with pytest.raises(OniError, match=r"overwritten.*-R.*load the targets"):
        follow(shop, position).runs_to_an_error()


def test_an_idle_capture_outlives_the_log_that_held_its_last_commit(standin, shop, follow):
    follower = follow(shop)
    insert(shop, 1)
    follower.expects([1])
    for _ in range(3):
        standin.switch_log(4)
        follower.until(lambda: follower.position.restart_lsn >> 32 == standin.position() >> 32)
    position = follower.stop()
    insert(shop, 2)
    follow(shop, position).expects([2])


@pytest.mark.parametrize(("later_logs", "word"), [(0, "behind the checkpoint"), (2, "diverged")])
def test_a_log_that_lost_published_commits_stops_capture(standin, shop, follow, later_logs, word):
    follower = follow(shop).started()
    restore_point = standin.position()
    standin.switch_log()
    insert(shop, 1)
    position = follower.expects([1]).stop()
    standin.rewind_log(restore_point)
    shop.reconnect()
    standin.switch_log(later_logs)
    insert(shop, 2)
    with pytest.raises(OniError, match=f"{word}.*load the targets"):
        follow(shop, position).runs_to_an_error()


def test_commits_that_replace_a_lost_quiet_stretch_are_delivered(standin, shop, follow):
    follower = follow(shop)
    insert(shop, 1)
    restore_point = standin.position()
    standin.switch_log()
    follower.until(lambda: follower.position.restart_lsn >> 32 > restore_point >> 32)
    position = follower.stop()
    standin.rewind_log(restore_point)
    shop.reconnect()
    insert(shop, 2)
    standin.switch_log(2)
    follow(shop, position).expects([2])


def test_capture_waits_while_the_server_is_a_secondary(standin, shop, follow, caplog):
    follower = follow(shop).started()
    standin.set_role("secondary")
    standin.drop_connections()
    follower.until(lambda: "Capture will resume" in caplog.text)
    standin.set_role("primary")
    shop.reconnect()
    insert(shop, 1)
    follower.expects([1])


def test_a_database_that_was_created_again_is_another_source(standin, shop, follow):
    follower = follow(shop)
    created = int(time.time())
    shop.drop()
    # A server knows a database's age to the second.
    time.sleep(max(0, created + 1 - time.time()))
    shop.create()
    with pytest.raises(OniError, match="created again, or this is another server"):
        follower.runs_to_an_error()


def test_the_watch_finds_a_drop_after_the_tables_last_changes(shop, follow):
    follower = follow(shop, check_interval=0.05).started()
    insert(shop, 1)
    shop.execute("DROP TABLE t")
    assert (follower.absence().state, follower.transactions) == ("dropped", [[1]])


def test_each_fault_in_the_set_up_has_its_own_fix(standin, shop):
    with pytest.raises(OniError, match=r"source\.password"):
        SourceDatabase(shop.config(password="wrong"))
    standin.add_user("clerk", "secret")
    with pytest.raises(OniError, match=r"clerk lacks the privilege.*source\.user"):
        SourceDatabase(shop.config(user="clerk", password="secret"))
    standin.remove_syscdcv1()
    with pytest.raises(OniError, match=r"syscdcv1\.sql"):
        SourceDatabase(shop.config())


def test_an_error_of_the_api_has_the_servers_name_for_it(shop):
    api = SourceDatabase(shop.config()).connect_api()
    with closing(api), pytest.raises(CdcError, match="CDC_E_NOTAB"):
        api.call("cdc_set_fullrowlogging", f"{shop.name}:informix.absent", 1)


def test_an_error_record_is_retried_and_then_named(shop, follow, monkeypatch, caplog):
    follower = follow(shop)
    monkeypatch.setattr(Session, "read", lambda *_: cdc_records.error(-83790))
    with pytest.raises(OniError, match=r"CDC_E_INTERNAL.*3 times"):
        follower.runs_to_an_error()
    assert caplog.text.count("Opening another") == 2


def test_a_log_that_overtakes_a_running_capture_stops_it(standin, shop, follow):
    follower = follow(shop).started()
    standin.wrap_log()
    with pytest.raises(OniError, match="overwritten"):
        follower.runs_to_an_error()


def test_a_hexadecimal_position_without_a_letter_is_not_taken_for_an_overwritten_one(shop, follow):
    with pytest.raises(ConfigError, match="write it 0x100000018"):
        follow(shop, start_lsn=100000018)


def test_a_changed_password_is_not_tried_again(standin, shop, follow):
    standin.add_user("reader", "first", cdc=True)
    follower = follow(shop, user="reader", password="first").started()
    standin.add_user("reader", "second", cdc=True)
    standin.drop_connections()
    with pytest.raises(LoginError, match="-952"):
        follower.runs_to_an_error()
