"""The source is the stand-in."""

import random
import time
from contextlib import closing
from dataclasses import replace
from unittest.mock import Mock

import pytest

from oni_producer.load import source as load_source
from oni_producer.model.events import Transaction
from oni_producer.model.position import Position
from oni_producer.model.roles import OutputInterruptedError
from oni_producer.outputs.fanout import FanOut
from oni_shared.errors import OniError
from tests.standin import Standin
from tests.support.fixtures import on, on_every_target
from tests.support.informix import ScratchDatabase
from tests.support.loading import SHOP, Loader, contents, open_shop, request, write_something


def under_writes(loader, rng, condition, kills=0.0):
    """Writes come in bursts, so that the stream lags behind the chunks."""

    def write_and_check():
        if condition():
            return True
        for _ in range(rng.choice((0, 0, 0, 0, 0, 1, 4))):
            write_something(loader.database.connection, rng)
        if rng.random() < kills:
            loader.restart()
        return False

    loader.until(write_and_check)


def is_copied(loader):
    return lambda: not (loader.position.load and loader.position.load.tables)


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """A load and a reload of two tables, under writes and kills, and the source at the end."""
    rng, folder = random.Random(1), tmp_path_factory.mktemp("control")
    with Standin() as server:
        shop = open_shop(ScratchDatabase(server.url, "shop"))
        early = shop.connect(autocommit=False)
        early.execute("INSERT INTO parent VALUES (99, 99, 0)")
        early.execute("INSERT INTO child VALUES (99, 99)")
        server.switch_log()
        with closing(Loader(shop, control_dir=folder)) as loader:
            under_writes(loader, rng, lambda: len(loader.records("read")) > 12, kills=0.05)
            early.commit()
            under_writes(loader, rng, is_copied(loader), kills=0.05)
            loader.finish()
            files = request(folder, "keyless"), request(folder, "parent")
            under_writes(loader, rng, lambda: not any(f.exists() for f in files), kills=0.03)
            loader.finish()
            for _ in range(30):
                write_something(shop.connection, rng)
            loader.finish()
        yield loader, contents(shop)
        shop.disconnect()


@on_every_target
@pytest.mark.parametrize("mode", ["batched", "statements"])
def test_a_load_and_a_reload_under_writes_end_equal_to_the_source(story, direct, apply, mode):
    loader, source = story
    assert loader.begun().count("child") == 1
    assert loader.begun().count("parent") == 2
    direct.sink["apply"] = mode
    assert apply(loader.transactions, batch=17) == source


@on("postgres", "mysql", "mariadb", "sqlite")
def test_a_target_with_foreign_keys_is_loaded_and_reprocessed(story, target, apply):
    loader, source = story
    target.query(f"CREATE TABLE parent ({SHOP['parent']})")
    reference = "FOREIGN KEY (parent) REFERENCES parent (id)"
    target.query(f"CREATE TABLE child ({SHOP['child']}, {reference})")
    assert apply(loader.transactions, batch=9) == source
    count = len(loader.transactions)
    for start in (0, count // 5, count // 2, 2 * count // 3):
        assert apply(loader.transactions, again_from=start) == source, start


@on("sqlite")
@pytest.mark.parametrize("seed", [2, 3, 4])
def test_other_interleavings_end_equal_too(shop, load, apply, seed):
    loader = load(snapshot_chunk_rows=seed)
    under_writes(loader, random.Random(seed), is_copied(loader), kills=0.02)
    assert apply(loader.finish().transactions, batch=seed) == contents(shop)


@on("sqlite")
def test_a_keyless_row_that_the_stream_has_yet_to_give_is_loaded_once(shop, load, apply):
    loader = load(tables=["keyless"], snapshot="only")
    shop.execute("INSERT INTO keyless VALUES (1, 'early')")
    loader.run_out()
    assert (len(loader.records("read")), loader.records("insert")) == (31, [])
    shop.execute("INSERT INTO keyless VALUES (1, 'late')")
    loader.restart(snapshot="never")
    loader.finish()
    assert [bool(change.detail) for change in loader.records("insert")] == [True, False, False]
    assert apply(loader.transactions, ["keyless"]) == contents(shop, ["keyless"])


@on("sqlite")
@pytest.mark.parametrize("group", ["group", "another"])
def test_a_load_for_one_group_leaves_the_others_alone(shop, load, direct, apply, tmp_path, group):
    loader, rng = load().finish(), random.Random(5)
    apply(loader.transactions)
    direct.target.query("INSERT INTO child VALUES (999, 0)")
    file = request(tmp_path, "all", f"\ufeff{group}\r\n")
    under_writes(loader, rng, lambda: not file.exists())
    expected = loader.finish() and contents(shop)
    if group == "another":
        expected["child"][999, 0] = 1
    assert apply(loader.transactions) == expected


@on("sqlite")
def test_a_second_target_waits_for_its_load(shop, load, direct, apply, tmp_path):
    loader, rng = load(snapshot="never"), random.Random(6)
    under_writes(loader, rng, lambda: len(loader.transactions) > 10)
    direct.sink["wait_for_load"] = True
    apply(loader.transactions, names=())
    assert direct.target.table_names().isdisjoint(SHOP)
    file = request(tmp_path, "all", "group")
    under_writes(loader, rng, lambda: not file.exists())
    assert apply(loader.finish().transactions) == contents(shop)


@on("sqlite")
def test_a_table_added_to_the_config_is_loaded(shop, load, apply):
    loader = load(tables=["keyless", "child"]).finish()
    loader.restart(tables=["*"])
    under_writes(loader, random.Random(7), lambda: loader.records("load_end", "parent"), 0.03)
    assert loader.finish().begun() == ["child", "keyless", "parent"]
    assert apply(loader.transactions) == contents(shop)


def test_a_request_is_served_once_even_in_the_midst_of_a_load(load, tmp_path):
    loader = load()
    loader.until(lambda: loader.records("read", "parent"))
    file = request(tmp_path, "all")
    loader.until(lambda: len(loader.records("load_end", "child")) == 2)
    loader.restart()
    loader.until(is_copied(loader)).restart()
    loader.until(lambda: not file.exists()).finish()
    assert sorted(loader.begun()) == sorted([*SHOP] * 2)


def test_a_file_that_names_no_table_is_ignored_and_stays(load, tmp_path, caplog):
    file = request(tmp_path, "parnet")
    loader = load(snapshot="never").until(lambda: "is ignored" in caplog.text)
    assert loader.finish().begun() == []
    assert (file.exists(), caplog.text.count("snapshot_parnet is ignored")) == (True, 1)


def test_a_table_whose_columns_change_starts_again(load):
    loader = load(tables=["parent", "keyless"])
    loader.until(lambda: loader.records("read", "parent"))
    loader.restart(tables=[{"name": "parent", "columns": ["!n"]}, "keyless"])
    assert loader.finish().begun() == ["keyless", "parent", "parent"]
    assert loader.records("load_end", "parent")[0].detail == {"rows": 30}


def test_a_hashed_key_reaches_neither_a_record_nor_the_checkpoint(shop, load):
    shop.execute("CREATE TABLE people (ssn VARCHAR(9) PRIMARY KEY)")
    for number in range(10):
        shop.execute("INSERT INTO people VALUES (?)", f"secret{number}")
    hashed = {"name": "people", "transform": [{"column": "ssn", "op": "hash"}]}
    loader = load(tables=[hashed, "keyless"])
    loader.until(lambda: loader.records("read", "people")).restart()
    loader.finish()
    assert len({str(change.after) for change in loader.records("read", "people")}) == 10
    assert loader.records("load_end", "people")[0].detail == {"rows": 10}
    assert "secret" not in repr([loader.transactions, loader.checkpoints])


def test_the_rate_limit_holds_back_the_load_and_not_the_stream(shop, load, monkeypatch):
    class Clock:
        now = 1000.0
        sleep = time.sleep

        def monotonic(self):
            return self.now

    monkeypatch.setattr(load_source, "time", clock := Clock())
    loader = load(tables=["parent"], snapshot_chunk_rows=100, snapshot_rows_per_second=10)
    for chunks in (1, 2, 3):
        for _ in range(2):
            updates = len(loader.records("update"))
            shop.execute("UPDATE parent SET n = n + 1 WHERE id = 0")
            loader.until(lambda seen=updates: len(loader.records("update")) > seen)
            clock.now += 0.3
        assert len(loader.records("read")) == 10 * chunks
        clock.now += 0.6


@on("sqlite")
@pytest.mark.parametrize(("table", "most_behind"), [("child", 2), ("keyless", 5)])
def test_a_load_gives_way_to_a_filling_log(shop, standin, load, apply, table, most_behind):
    """While each chunk is handed on, four of the ten logs fill."""
    loader = load(check_interval=0.05)
    loader.until(lambda: loader.records("read", table))
    for _ in range(3):
        reads = len(loader.records("read"))
        for _ in range(5):
            shop.execute("INSERT INTO keyless VALUES (0, 'x')")
        standin.switch_log(4)
        while len(loader.records("read")) == reads:
            # A slow output, so that the load's turn always comes.
            time.sleep(0.1 * isinstance(loader.step(), Transaction))
        assert (standin.position() >> 32) - (loader.position.restart_lsn >> 32) <= most_behind
    assert apply(loader.finish().transactions) == contents(shop)


@on("sqlite")
def test_changes_that_the_last_chunk_holds_already_are_no_conflict(shop, load, apply):
    loader = load(tables=["parent"], snapshot="only")
    shop.execute("INSERT INTO parent VALUES (1, 1, 0)")
    shop.execute("DELETE FROM parent WHERE id = 58")
    loader.run_out().restart(snapshot="never")
    shop.execute("UPDATE parent SET n = 1 WHERE id = 1")
    loader.until(lambda: loader.records("update"))
    assert [each.load for each in loader.transactions[-3:]] == ["*", "*", None]
    assert apply(loader.transactions, ["parent"], batch=1) == contents(shop, ["parent"])


@on("sqlite")
def test_a_released_table_waits_and_starts_again_in_its_new_shape(shop, load, apply, tmp_path):
    loader = load(snapshot_chunk_rows=1, snapshot_rows_per_second=2)
    loader.until(lambda: loader.records("read", "child"))
    (release := tmp_path / "release_child").touch()
    loader.until(lambda: not release.exists())
    reads = len(loader.records("read", "child"))
    loader.restart(snapshot_chunk_rows=10, snapshot_rows_per_second=0)
    loader.until(lambda: loader.records("load_end", "parent"))
    assert len(loader.records("read", "child")) == reads < 30

    loader.restart(snapshot="only")
    with pytest.raises(OniError, match=r"informix\.child is released"):
        loader.run_out()
    loader.restart(snapshot="initial")
    shop.execute("ALTER TABLE child ADD extra INT DEFAULT 7")
    (tmp_path / "acquire_child").touch()
    assert loader.finish().begun().count("child") == 2
    assert apply(loader.transactions) == contents(shop)


def test_archives_that_are_behind_let_no_load_into_a_partly_published_transaction():
    archives, kafka = Mock(), Mock()
    archives.open.return_value = behind = Position(1, 1)
    kafka.open.return_value = Position(5, 5, is_in_transaction=True)
    both, chunk = FanOut(archives, kafka), Transaction.made_of([], behind, behind)
    both.open()
    both.write([replace(chunk, is_logged=True, commit_lsn=5)])
    with pytest.raises(OutputInterruptedError):
        both.write([chunk])
    both.write([replace(chunk, is_logged=True, commit_lsn=9)])
    both.write([chunk])
    assert [call.args[0][0].is_logged for call in kafka.write.call_args_list] == [True, False]


def test_nothing_comes_before_the_rest_of_a_partly_published_transaction(shop, load):
    loader = load()
    loader.position = replace(loader.position, is_in_transaction=True)
    loader.restart()
    loader.until(lambda: len(loader.checkpoints) > 5)
    assert (loader.transactions, loader.position.is_in_transaction) == ([], True)
    shop.execute("DELETE FROM child WHERE id = 0")
    assert loader.finish().transactions[0].changes[0].op == "delete"


@on("sqlite")
def test_a_load_outlasts_a_server_restart(shop, standin, load, apply, caplog):
    loader = load()
    loader.until(lambda: loader.records("read", "child"))
    standin.stop()
    loader.until(lambda: "The load of informix.child waits" in caplog.text)
    standin.start()
    shop.reconnect()
    assert apply(loader.finish().transactions) == contents(shop)
    assert len(loader.records("read", "child")) == 30
