"""The files in `released` were written by commit cf47cfa."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

from confluent_kafka import Producer

from oni_producer.embedding.checkpoints import HostStore
from oni_producer.model.position import CatalogNotes, Commit, Load, SessionId
from oni_producer.outputs.archives.state import StateFile
from oni_producer.outputs.kafka.checkpoint import read_checkpoints
from oni_producer.outputs.kafka.topics import Topics
from oni_shared.config.kafka import KafkaConfig
from oni_tools.demo.brokers import remove_scratch
from tests.producer.buffering.rig import Rig, logged, rows_of

RELEASED = Path(__file__).with_name("released")
NOTES = CatalogNotes(
    {"informix.t": (100, 242768924311239)},
    SessionId("ol", 3, 4),
    {"informix.u": 5},
    {"informix.t": '[["id","integer",false]]'},
)


def assert_whole(position):
    assert vars(position) == {
        "restart_lsn": 10,
        "commit_lsn": 10,
        "last_commit": Commit(5, 10, 1, 2),
        "notes": NOTES,
        "load": Load("*", ("informix.t",)),
        "is_in_transaction": False,
    }


def test_the_checkpoint_topic(kafka_brokers, unique_name):
    kafka = KafkaConfig(brokers=kafka_brokers, topic=unique_name)
    Topics(kafka, may_create=True)
    try:
        producer = Producer({"bootstrap.servers": kafka_brokers})
        for key, value in json.loads((RELEASED / "checkpoints.json").read_text()).items():
            producer.produce(kafka.checkpoint_topic, value, key)
        assert producer.flush(30) == 0
        checkpoint, tables = read_checkpoints(kafka).state()
    finally:
        remove_scratch(kafka, [])
    assert_whole(checkpoint.position)
    assert (checkpoint.mark, checkpoint.since, tables["informix.t"].partition) == (2, (1, 1), 1)


def test_the_archives_state():
    state = StateFile(RELEASED / "archives.state").read()
    assert_whole(state.position)
    assert (state.stamp, state.incomplete, state.ddl) == (
        1,
        ((10, "no_commit 1"),),
        ((10, "digest"),),
    )


def test_an_embedded_position():
    host = SimpleNamespace(load=(RELEASED / "embedded.position").read_text)
    assert_whole(HostStore(host).read().position)


def test_a_buffer_file(tmp_path):
    shutil.copy(RELEASED / "1_1.buf", tmp_path)
    rig = Rig(tmp_path)
    assert_whole(rig.start())
    rig.close()
    assert rig.kafka.rows == rows_of(logged(1))
