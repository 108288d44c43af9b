"""What is idle, be it tables or open transactions, adds nothing to the cost of a commit."""

import random
from dataclasses import replace
from pathlib import Path

from oni_producer.cdc.buffer import BufferPool, RecordBuffer
from oni_producer.cdc.open_transactions import OpenTransaction, OpenTransactions
from oni_producer.model.gathering import gathered
from oni_producer.model.position import CatalogNotes, Position
from oni_producer.outputs.archives.state import State, StateFile
from oni_producer.outputs.kafka.checkpoint import read_checkpoints
from oni_shared.changes import Change
from oni_shared.config.kafka import KafkaConfig
from oni_shared.record import Op
from oni_shared.spill import Spill
from tests.producer.cdc.reading import assembler_of, ids
from tests.producer.kafka.stream import ORDERS, Stream
from tests.support.capture import Capture
from tests.support.records import events_in

NAMES = [f"informix.table_{number}" for number in range(2000)]
NOTES = CatalogNotes(dict.fromkeys(NAMES, (100, 2**40)), shapes=dict.fromkeys(NAMES, "[]"))


def test_kafka_stores_the_notes_only_when_they_change(kafka_brokers, unique_name):
    stream, later = Stream(kafka_brokers, unique_name), replace(NOTES, released={"informix.u": 1})
    for value, notes in zip("abcd", (NOTES, replace(NOTES), later, later), strict=True):
        stream.source.insert(value)
        transaction = stream.source._steps[-1]
        transaction.after = replace(transaction.after, notes=notes)
    stream.publish(batch_records=1)

    stored = [(message.key(), len(message.value())) for message in stream.checkpoints.messages()]
    assert [key for key, size in stored if size > 1000] == [b"notes", b"notes"]
    assert sum(key.startswith(b"shape:") for key, _ in stored) == len(NAMES)
    checkpoint, _ = read_checkpoints(KafkaConfig(**stream.settings)).state()
    assert checkpoint.position.notes == later
    stream.topic.delete()


def test_a_state_file_stores_them_once_and_passes_over_a_torn_write(tmp_path):
    file = StateFile(path := tmp_path / "state")
    file.write(State("source", Position(1, 1, notes=NOTES)))
    first = path.stat()
    file.write(State("source", Position(2, 2, notes=replace(NOTES))))
    assert (path.stat().st_ino, path.stat().st_size < first.st_size + 400) == (first.st_ino, True)
    path.write_bytes(path.read_bytes() + b'{"version":2,"source":"sou')
    assert vars(StateFile(path).read().position) == vars(Position(2, 2, notes=NOTES))

    for notes in (None, NOTES):
        file.write(State("source", Position(3, 3, notes=notes)))
        assert StateFile(path).read().position.notes == notes


def open_files():
    return len(list(Path("/dev/fd").iterdir()))


def test_spilled_transactions_share_one_file_which_goes_with_the_last():
    capture = Capture("unsaved")
    table = capture.table("t", {"id": "integer"})
    opened = [capture.begin(txid) for txid in range(100, 1600)]
    for number in range(2):
        for transaction in opened:
            transaction.insert(table, [transaction.txid + number])
    assembler, files = assembler_of(capture, BufferPool(0, None)), open_files()
    list(assembler.feed(bytes(capture.stream)))
    assert open_files() <= files + 1

    read = len(capture.stream)
    for transaction in opened:
        transaction.commit()
    delivered = ids(events_in(assembler.feed(bytes(capture.stream[read:]))))
    assert delivered == [[txid, txid + 1] for txid in range(100, 1600)]
    assert open_files() <= files


def test_a_long_transaction_reads_back_from_disk_as_often_as_it_is_asked():
    rows = [{"v": "x" * (number % 3000)} for number in range(3000)]
    changes = [Change(Op.UPDATE, ORDERS, n, {}, row, {"n": n}) for n, row in enumerate(rows)]
    held = gathered(changes, Spill(None))
    assert not isinstance(held, list)
    assert (len(held), list(held), list(held)) == (3000, changes, changes)


def test_the_oldest_beginning_is_known_in_any_order():
    chance, known, pool = random.Random(1), OpenTransactions(), BufferPool(0, None)
    known.add(0, OpenTransaction(500, RecordBuffer(pool)))
    for _ in range(5000):
        known.drop(txid := chance.randrange(1, 20))
        if chance.random() < 0.5:
            known.add(txid, OpenTransaction(chance.randrange(1000), RecordBuffer(pool)))
        assert known.oldest(700) == min(700, *(each.begin_lsn for each in known.by_id.values()))
