"""A workload's changes as Debezium's Informix connector would write them, in a topic."""

import json
import os
from base64 import b64encode
from datetime import datetime, timedelta

import orjson
from confluent_kafka import Producer

from benchmarks.processes import BenchError

PARTITIONS = 2
"""Each gets one of a table's two closing rows."""
_EPOCH = datetime(1970, 1, 1)
_SOURCE = {
    "version": "3.5.0.Final",
    "connector": "informix",
    "name": "bench",
    "ts_ms": 1_700_000_000_000,
    "db": "bench",
    "schema": "informix",
    "table": "",
    "commit_lsn": "8589934656",
    "change_lsn": "8589934592",
}


def _unscaled(text):
    number = int(text.replace(".", ""))
    return b64encode(number.to_bytes(number.bit_length() // 8 + 1, signed=True)).decode()


def _since_epoch(unit):
    return lambda text: (datetime.fromisoformat(text) - _EPOCH) // unit


def _field(spelling):
    """A type's Connect schema, and what turns a value into its JSON if it needs turning."""
    name, _, size = spelling.removesuffix(")").partition("(")
    if name == "decimal":
        precision, scale = size.split(",")
        parameters = {"scale": scale, "connect.decimal.precision": precision}
        logical = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": parameters}
        return {"type": "bytes", **logical}, _unscaled
    if name == "date":
        return {"type": "int32", "name": "io.debezium.time.Date"}, _since_epoch(timedelta(1))
    if name.startswith("datetime"):
        milliseconds = _since_epoch(timedelta(milliseconds=1))
        return {"type": "int64", "name": "io.debezium.time.Timestamp"}, milliseconds
    return {"type": {"integer": "int32", "smallint": "int16"}.get(name, "string")}, None


def _struct(name, fields, optional=False):
    listed = [schema | {"field": field} for field, schema in fields.items()]
    return {"type": "struct", "name": name, "optional": optional, "fields": listed}


def schemas(workload):
    """The key's and the value's, which all tables of a workload share."""
    columns = {
        name: _field(types[0])[0] | {"optional": name != "id"}
        for name, types in workload.tables[0].columns.items()
    }
    row = _struct("bench.Value", columns, optional=True)
    source = {k: {"type": "string" if isinstance(v, str) else "int64"} for k, v in _SOURCE.items()}
    envelope = {
        "before": row,
        "after": row,
        "source": _struct("io.debezium.connector.informix.Source", source),
        "op": {"type": "string"},
        "ts_ms": {"type": "int64"},
    }
    key = _struct("bench.Key", {"id": columns["id"]})
    return json.dumps(key), json.dumps(_struct("bench.Envelope", envelope))


def publish(workload, topic):
    """Table by table, which gives the sink the longest batches that a topic for each could."""
    columns = workload.tables[0].columns
    converters = [(n, turn) for n, types in columns.items() if (turn := _field(types[0])[1])]

    def fields(row):
        values = dict(zip(columns, row, strict=True))
        for name, turn in converters:
            values[name] = values[name] and turn(values[name])
        return values

    by_table = {table: [] for table in workload.tables}
    for transaction in workload.transactions():
        for table, old, new in transaction:
            by_table[table].append((old, new))
    topic.create(PARTITIONS)
    settings = {"bootstrap.servers": os.environ["ONI_TEST_KAFKA"], "enable.idempotence": True}
    producer = Producer(settings | {"linger.ms": 50, "queue.buffering.max.messages": 0})
    for table, changes in by_table.items():
        source = _SOURCE | {"table": table.name}
        for old, new in changes:
            key = (new or old)[0]
            event = {
                "before": old and fields(old),
                "after": new and fields(new),
                "source": source,
                "op": "u" if old and new else "d" if old else "c",
                "ts_ms": source["ts_ms"],
            }
            producer.produce(topic.name, orjson.dumps(event), b'{"id":%d}' % key, key % PARTITIONS)
            producer.poll(0)
    if producer.flush(60):
        raise BenchError("Kafka did not take the peer's events")
