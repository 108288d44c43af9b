"""`released` holds a capture of random types, and the records that commit cf47cfa made of it."""

import gzip
from functools import cache
from pathlib import Path

from oni_producer.cdc.assembly import Assembler
from oni_producer.cdc.buffer import BufferPool
from oni_producer.cdc.changes import ChangeDecoder
from oni_producer.model.events import Transaction
from oni_producer.model.position import Position
from oni_producer.model.selection import select_tables
from oni_producer.outputs.kafka.checkpoint import Checkpoint
from oni_producer.outputs.kafka.placement import Placement
from oni_producer.outputs.kafka.records import Messages, RecordEncoder
from oni_producer.sources.capture_catalog import read_catalog
from oni_shared.config.kafka import KafkaConfig
from tests.support.records import events_in

RELEASED = Path(__file__).with_name("released")
_START = Position(0, 0)
_MESSAGE_BYTES = 16_384


def released_stream():
    return (RELEASED / "capture/stream.cdc").read_bytes()


@cache
def released_values(format_):
    """In the file, each follows its length."""
    data, values, at = gzip.decompress((RELEASED / f"{format_}.gz").read_bytes()), [], 0
    while at < len(data):
        end = at + 4 + int.from_bytes(data[at : at + 4])
        values.append(data[at + 4 : end])
        at = end
    return values


def transactions_of(stream, encoding="utf-8"):
    catalog, selected = _tables()
    pool = BufferPool(2**20, None)
    assembler = Assembler(ChangeDecoder(catalog, selected, encoding), pool, _START, live=False)
    return [e for e in events_in(assembler.feed(stream)) if isinstance(e, Transaction)]


def values_of(transactions, format_):
    encoder = RecordEncoder(_kafka(format_), "db", Placement((), 1, ()), _MESSAGE_BYTES)
    values = []
    for seq, transaction in enumerate(transactions, 1):
        header = encoder.header(transaction, seq, Checkpoint("", "", "", None, _START))
        # The name is looked up on the producer's host.
        header = header._replace(user="informix")
        chunk = encoder.chunk(header, iter(transaction.changes), 0, Messages())
        values += [value for _, _, value in chunk.items]
    return values


@cache
def _tables():
    catalog = read_catalog(RELEASED / "capture/catalog.json").tables
    return catalog, select_tables(catalog, ())


@cache
def _kafka(format_):
    return KafkaConfig(brokers="unused", topic="t", format=format_)
