"""Short ways to put bytes through the reader."""

from oni_producer.cdc.assembly import Assembler
from oni_producer.cdc.buffer import BufferPool
from oni_producer.cdc.changes import ChangeDecoder
from oni_producer.model.catalog import CatalogTable
from oni_producer.model.events import Transaction
from oni_producer.model.position import Position
from oni_producer.model.selection import select_tables
from oni_shared.config.source import SourceConfig
from tests.support.records import events_in

START = Position(0, 0)


def assembler_of(capture, pool, position=START, tables=()):
    catalog = [CatalogTable(**entry) for entry in capture.catalog["tables"]]
    selected = select_tables(catalog, SourceConfig(tables=tables).tables)
    return Assembler(ChangeDecoder(catalog, selected, capture.encoding), pool, position, live=True)


def events_of(capture, position=START, stream=None, read_bytes=2**16, cap=2**20, tables=()):
    stream = bytes(capture.stream if stream is None else stream)
    assembler = assembler_of(capture, BufferPool(cap, None), position, tables)
    reads = (stream[start : start + read_bytes] for start in range(0, len(stream), read_bytes))
    return [event for data in reads for event in events_in(assembler.feed(data))]


def transactions(events):
    return [event for event in events if isinstance(event, Transaction)]


def new_rows(events):
    return [change.after.row() for each in transactions(events) for change in each.changes]


def ids(events):
    """Each transaction's list of the `id` column."""
    return [[change.after["id"] for change in each.changes] for each in transactions(events)]
