"""A table without a key needs an exact cut, and may not cost its writers anything."""

import pytest

from oni_producer.load import live_rows
from oni_shared.informix.errors import LockedError
from tests.support.fixtures import on
from tests.support.informix import BUFFERED
from tests.support.loading import Loader, contents, open_shop

INSERT = "INSERT INTO keyless VALUES (1, 'new')"


@pytest.fixture
def around_reads(monkeypatch):
    """Takes what is to happen just before and after each reading of a whole table."""
    select = live_rows.select_images

    def arrange(before=lambda: None, after=lambda: None):
        def selecting(*arguments):
            before()
            yield from select(*arguments)
            after()

        monkeypatch.setattr(live_rows, "select_images", selecting)

    return arrange


@on("sqlite")
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_busy_table_waits_unlocked_while_the_rest_load(
    shop, load, apply, around_reads, caplog, moment
):
    around_reads(**{moment: lambda: shop.execute(INSERT)})
    loader = load()
    loader.until(lambda: loader.records("load_end", "parent") and len(loader.records("insert")) > 1)
    assert loader.begun() == ["child", "parent"]
    assert "informix.keyless waits" in caplog.text
    assert "source.snapshot_lock_seconds" in caplog.text
    assert loader.supervisor.stats.snapshot().tables_waiting == 1
    around_reads()
    assert apply(loader.finish().transactions) == contents(shop)
    loader.until(lambda: not loader.supervisor.stats.snapshot().tables_waiting)


@on("sqlite")
def test_writes_to_other_tables_do_not_cost_a_copy(shop, load, apply, around_reads, caplog):
    lingering = shop.connect(autocommit=False)
    lingering.execute("INSERT INTO child VALUES (1, 0)")
    around_reads(lingering.commit, lambda: shop.execute("UPDATE parent SET n = 1"))
    assert apply(load().finish().transactions) == contents(shop)
    assert "keyless waits" not in caplog.text


@on("sqlite")
@pytest.mark.parametrize("later_logs", [0, 2])
def test_a_write_from_long_before_that_commits_meanwhile_counts(
    shop, standin, load, apply, around_reads, later_logs
):
    loader, writer = load(tables=["keyless"]), shop.connect(autocommit=False)
    writer.execute(INSERT)
    standin.switch_log(later_logs)
    around_reads(writer.commit)
    assert apply(loader.finish().transactions, ["keyless"]) == contents(shop, ["keyless"])


def test_a_row_that_stays_locked_keeps_the_table_waiting(shop, load, caplog):
    writer = shop.connect(autocommit=False)
    writer.execute(INSERT)
    loader = load(snapshot_lock_seconds=5)
    loader.until(lambda: loader.records("load_end", "parent"))
    assert loader.begun() == ["child", "parent"]
    writer.commit()
    loader.until(lambda: loader.records("load_end", "keyless"))
    assert len(loader.records("read", "keyless")) == 31


@on("sqlite")
def test_a_busy_table_is_locked_if_that_is_allowed(shop, load, apply, around_reads, caplog):
    refusals = []

    def write():
        try:
            shop.execute(INSERT)
        except LockedError as error:
            refusals.append(error)

    around_reads(write, write)
    loader = load(snapshot_lock_seconds=20)
    loader.until(lambda: loader.records("read", "keyless"))
    # The lock has gone before the first row is handed on.
    shop.execute(INSERT)
    assert apply(loader.finish().transactions) == contents(shop)
    assert (len(refusals), "locked in share mode" in caplog.text) == (2, True)


def test_a_lock_that_lasts_too_long_is_released(shop, load, around_reads):
    shop.execute("SET LOCK MODE TO WAIT 20")
    around_reads(lambda: shop.execute(INSERT))
    loader = load(tables=["keyless"], snapshot_lock_seconds=0.5)
    loader.until(lambda: loader.position.notes.absent)
    assert "snapshot_lock_seconds" in loader.position.notes.absent["informix.keyless"].cause
    assert not loader.records("load_begin", "keyless")


@on("sqlite")
@pytest.mark.parametrize("number", ["sent", "zero"])
def test_a_row_still_in_the_log_buffer_is_loaded_once(standin, private_database, apply, number):
    standin.traits.timeout_number = number
    shop = open_shop(private_database(mode=BUFFERED))
    loader = Loader(shop, tables=["keyless"], check_interval=0.1)
    shop.execute(INSERT)
    loader.until(lambda: loader.records("load_end")).finish().close()
    assert apply(loader.transactions, ["keyless"]) == contents(shop, ["keyless"])


def test_a_copy_that_is_spoilt_is_not_read_to_its_end(
    shop, load, around_reads, monkeypatch, caplog
):
    monkeypatch.setattr(live_rows, "_LOOK_SECONDS", 0)
    around_reads(lambda: shop.execute(INSERT), lambda: pytest.fail("It was read to its end."))
    loader = load(tables=["keyless"]).until(lambda: "keyless waits" in caplog.text)
    assert loader.begun() == []
