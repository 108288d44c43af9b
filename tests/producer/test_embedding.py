import json
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from threading import Event, Thread

import pytest

from oni_producer.embedding import ConfigError, DataError, OniError, OutputInterruptedError, Stream
from oni_producer.outputs.archives.state import StateFile
from oni_producer.stages.transforms.plan import Transforms
from oni_shared.config import Config
from tests.support.capture import Capture
from tests.support.following import insert, with_table

EXAMPLE = Path(__file__).parents[2] / "examples/audit_trail.py"
ALL = [[1, 2], [99999], [4]]
KILLED_HOST = """
import logging, os, signal, sys
def settings():
    return [signal.getsignal(n) for n in signal.valid_signals()], logging.root.handlers[:]
before = settings()
from oni_producer.embedding import Stream
for number, transaction in enumerate(Stream(sys.argv[1])):
    assert settings() == before
    if number == 1:
        os.kill(os.getpid(), signal.SIGKILL)
"""


class Memory:
    text = None

    def load(self):
        return self.text

    def save(self, position):
        self.text = position


@pytest.fixture
def config(tmp_path):
    """The second transaction is open while the first commits."""
    capture = Capture(tmp_path / "capture")
    table = capture.table("t", {"id": "integer"}, key=["id"])
    long = capture.begin()
    long.insert(table, (99999,))
    capture.insert(table, (1,), (2,))
    long.commit()
    capture.insert(table, (4,))
    capture.begin().insert(table, (5,))
    return {
        "source": {"replay": str(capture.save())},
        "logging": {"state_file": str(tmp_path / "state/host.json")},
    }


@pytest.fixture
def config_file(config, tmp_path):
    (tmp_path / "cfg.yml").write_text(json.dumps(config))
    return tmp_path / "cfg.yml"


def ids(transaction):
    return [change.after["id"] for change in transaction]


def read(config, checkpoint=None):
    with Stream(config, checkpoint) as stream:
        return [ids(transaction) for transaction in stream]


@pytest.mark.parametrize("store", [lambda: None, Memory])
def test_only_what_the_host_finished_is_confirmed(config, store):
    def fail_at_the_second(transaction):
        assert len(transaction) == 2

    checkpoint = store()
    with Stream(config, checkpoint) as stream, pytest.raises(AssertionError):
        stream.run(fail_at_the_second)
    with Stream(config, checkpoint) as stream:
        assert ids(next(iter(stream))) == ids(next(iter(stream))) == ALL[1]
    assert read(config, checkpoint) == ALL[1:]
    assert read(Config(**config), checkpoint) == []


def test_a_killed_host_gets_the_transaction_again_and_its_process_was_left_alone(config_file):
    host = subprocess.run([sys.executable, "-c", KILLED_HOST, config_file], capture_output=True)
    assert (host.returncode, host.stderr) == (-9, b"")
    assert read(config_file) == ALL[1:]


def test_stopping_confirms_the_transaction_in_hand(config):
    with Stream(config) as stream:
        stream.run(lambda transaction: stream.stop())
    assert read(config) == ALL[1:]


def test_a_transaction_carries_the_position_after_it_and_can_be_kept(config):
    checkpoint = Memory()
    with Stream(config) as stream:
        first, *_ = stream
    assert ids(first) == ALL[0]
    checkpoint.save(first.position)
    assert read(config, checkpoint) == ALL[1:]


def test_catching_a_bad_value_does_not_pass_over_it(config):
    def careless(transaction):
        with suppress(DataError):
            ids(transaction)

    tables = [{"name": "t", "transform": [{"column": "id", "op": "cast", "to": "smallint"}]}]
    narrow = config | {"source": config["source"] | {"tables": tables}}
    with Stream(narrow) as stream, pytest.raises(DataError, match="column id"):
        stream.run(careless)
    assert read(config) == ALL[1:]


def test_an_interrupted_transaction_comes_again(config, monkeypatch):
    locks = [OutputInterruptedError("the row is locked")]

    def locked_once(transaction, change):
        if locks:
            raise locks.pop()
        return change

    monkeypatch.setattr(Transforms, "stage", lambda *_: locked_once)
    seen = []
    with Stream(config) as stream:
        stream.run(lambda transaction: seen.append(ids(transaction)))
    assert (seen, locks) == (ALL, [])


def test_a_live_stream_keeps_its_start_and_stops_from_another_thread(informix):
    config, checkpoint, seen, arrived = with_table(informix).config(), Memory(), [], Event()

    def handle(transaction):
        seen.append(ids(transaction))
        arrived.set()

    class StopsAtOnce:
        load = checkpoint.load

        def save(self, position):
            checkpoint.save(position)
            first.stop()

    with Stream(config, StopsAtOnce()) as first:
        first.run(handle)
    insert(informix, 7)
    with Stream(config, checkpoint) as stream:
        thread = Thread(target=stream.run, args=(handle,), daemon=True)
        thread.start()
        assert arrived.wait(30)
        stream.stop()
        thread.join(30)
        assert not thread.is_alive()
    assert seen == [[7]]


def test_a_checkpoint_that_is_not_this_streams_is_refused(config):
    checkpoint = Memory()
    read(config, checkpoint)
    good = checkpoint.text
    for checkpoint.text, cause in [
        (good[:20], "not a position"),
        (good.replace('"version":1', '"version":2'), "Upgrade"),
        (good.replace("stores", "other"), "position of capture:other"),
    ]:
        with pytest.raises(OniError, match=cause):
            read(config, checkpoint)
    with Stream(config), pytest.raises(OniError, match="Another producer"):
        Stream(config)
    read(config)
    path = Path(config["logging"]["state_file"])
    StateFile(path).write(replace(StateFile(path).read(), folders=("archive",)))
    with pytest.raises(ConfigError, match="of its own"):
        read(config)


def test_bad_settings_are_config_errors(config):
    with pytest.raises(ConfigError, match=r"logging\.state_file"):
        Stream({"source": config["source"]})
    with pytest.raises(ConfigError, match=r"source\.port"):
        Stream({"source": {"port": "many"}})


def test_the_example_keeps_each_change_once(config_file, tmp_path):
    for _ in range(2):
        subprocess.run([sys.executable, EXAMPLE, config_file, tmp_path / "audit.db"], check=True)
    with closing(sqlite3.connect(tmp_path / "audit.db")) as database:
        rows = database.execute("SELECT op, name, new FROM audit").fetchall()
    assert rows == [("insert", "informix.t", f'{{"id": {n}}}') for n in (1, 2, 99999, 4)]
