"""Short ways into the core, with plain values."""

import json
from itertools import chain

from oni_producer.model.events import Flush
from oni_shared.core.avro import Record
from oni_shared.core.buffer import Buffer
from oni_shared.core.envelope import encoder
from oni_shared.core.rows import value_reader
from oni_shared.types import parse_type


def decoded_value(spelling, raw, encoding="utf-8"):
    reader, out = value_reader(parse_type(spelling), encoding), Buffer()
    assert reader.width in (0, len(raw))
    return json.loads(out.take()) if reader.write(out, raw, 0, len(raw)) else None


def control_body(op, index, detail):
    absent = dict.fromkeys(("lsn", "before", "after", "schema", "sql"))
    return absent | {"index": index, "op": op.value, "owner": "", "table": "", "detail": detail}


def encoded(format_, header, body):
    record = Record(header, 0, "")
    record.fill(header, body)
    return encoder(format_)(record)


def fields(record):
    return record.header, record.body()


def events_in(batches):
    """A source's transactions and progress, one by one."""
    try:
        yield from (event for event in chain.from_iterable(batches) if not isinstance(event, Flush))
    finally:
        batches.close()
