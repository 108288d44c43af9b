from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event

import pytest

from oni_producer.model.events import Progress, Transaction
from oni_producer.model.position import CatalogNotes, Commit, Load, Position, SessionId
from oni_producer.outputs.archives.output import ArchiveOutput
from oni_producer.outputs.archives.state import StateFile
from oni_producer.outputs.fanout import FanOut
from oni_producer.pipeline import open_source, produce
from oni_shared.changes import Change
from oni_shared.config import Config
from oni_shared.errors import DataError
from oni_shared.record import Op
from oni_shared.schema import Table
from tests.support import capture as captures
from tests.support.archives import archive_settings, archived, complete
from tests.support.topics import Topic

TABLE = Table("informix", "t", ())


@pytest.fixture
def topic(kafka_brokers, unique_name):
    topic = Topic(kafka_brokers, unique_name)
    yield topic
    topic.delete()


@pytest.fixture
def run(capture, folder, topic, kafka_brokers, unique_name):
    def run(*modes, move_to=None):
        settings = archive_settings(capture, folder, modes)
        settings["target"]["kafka"] = {"brokers": kafka_brokers, "topic": unique_name}
        produce(Config(**settings), Event(), move_to)

    return run


def test_each_output_gets_what_it_lacks(capture, people, folder, topic, run):
    for number, modes in enumerate(["kafka json", "kafka", "kafka json", "json", "kafka json"]):
        capture.insert(people, (number, "a"))
        run(*modes.split())
    assert archived(folder) == complete(*range(5))
    assert len(topic.changes()) == 5

    run("kafka", "json", move_to=capture.lsn)
    assert archived(folder) == complete(*range(5), 4)
    assert len(topic.changes()) == 6


def test_new_archives_start_at_kafkas_checkpoint_and_a_gap_still_stops_kafka(
    capture, people, folder, topic, run
):
    capture.insert(people, (1, "a"))
    run("kafka")
    capture.insert(people, (2, "a"))
    with captures.Transaction(capture, 40, 0) as headless:
        headless.insert(people, (3, "a"))
    for _ in range(2):
        with pytest.raises(DataError, match="beginning is not in the stream"):
            run("kafka", "json")
    assert archived(folder) == [*complete(2), ("no_begin", [3])]
    assert len(topic.changes()) == 2


class Recording:
    """Stands where Kafka would, at a given checkpoint."""

    def __init__(self, position):
        self.position = position
        self.events = []

    def open(self):
        return self.position

    def write(self, batch):
        self.events += batch

    def flush(self):
        pass

    def close(self):
        pass


@pytest.fixture
def beside(capture, people, folder):
    config = Config(**archive_settings(capture, folder))

    @contextmanager
    def beside(kafka):
        with closing(FanOut(ArchiveOutput(config, open_source(config)), kafka)) as output:
            yield output, output.open()
            output.flush()

    return beside


def test_opaque_parts_survive_and_the_load_is_kafkas(beside, folder):
    notes = CatalogNotes({"informix.t": (100, 7)}, SessionId("ol", 3, 4))
    archived_at = Position(20, 30, Commit(20, 30, 5, 6), notes, Load("old", ("a",), cuts={"a": 1}))
    with beside(Recording(Position(1, 1))) as (output, _):
        output.write([Progress(archived_at, None)])
    assert vars(StateFile(Path(f"{folder}.state")).read().position) == vars(archived_at)

    published = Position(10, 50, load=Load("new", ()), is_in_transaction=True)
    with beside(Recording(published)) as (_, start):
        expected = replace(archived_at, restart_lsn=10, load=published.load, is_in_transaction=True)
        assert vars(start) == vars(expected)


def test_a_chunk_reaches_kafka_alone_and_cannot_move_its_checkpoint_back(beside, folder):
    behind, published = Position(10, 10), Position(50, 50)
    with beside(Recording(behind)):
        pass
    loading = replace(behind, load=Load("group", ("t",)))
    chunk = Transaction.made_of([Change(Op.READ, TABLE, 0, None, {})], behind, loading, "group")
    kafka = Recording(published)
    with beside(kafka) as (output, _):
        output.write([Progress(behind, 1)])
        output.write([chunk])
    progress, sent = kafka.events
    assert progress == Progress(published, None)
    assert (sent.after, sent.after.load) == (published, loading.load)
    assert archived(folder) == []


def test_ddl_becomes_one_file_though_it_comes_again_for_kafka(beside, folder):
    at, sql = Position(10, 10), "ALTER TABLE t ADD c1 INT"
    ddl = Transaction.made_of([Change(Op.DDL, TABLE, 0, None, None, {"sql": sql})], at, at)
    for _ in range(2):
        kafka = Recording(at)
        with beside(kafka) as (output, _):
            output.write([ddl])
        assert kafka.events == [ddl]
    (path,) = folder.glob("*_w0_tx_-1.sql")
    assert f"\n{sql};\n" in path.read_text()
