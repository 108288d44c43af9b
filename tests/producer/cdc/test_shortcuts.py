"""The quick ways from a record's bytes to its message, held to the general ones."""

import random

import pytest

from oni_producer.cdc.rows import RowDecoder
from oni_producer.model.events import Change
from oni_producer.outputs.kafka.placement import Placement
from oni_producer.outputs.kafka.records import Batch, RecordEncoder
from oni_shared import generated
from oni_shared.config.kafka import KafkaConfig
from oni_shared.envelope import encoder
from oni_shared.errors import DataError
from oni_shared.record import Header, Op, json_text
from oni_shared.schema import Column, Table
from oni_shared.sqltext import StatementWriter
from oni_shared.types import parse_type
from tests.support import cdc_records as records
from tests.support.random_values import AWKWARD_TEXT, random_type, random_value

HEADER = Header(1, "db", 1, 1, 60)
NAMES = (*AWKWARD_TEXT[1:], "data0", "record", "a\0b", '"""', "{1/0}")
TIMESTAMPS = ["datetime year to second", *(f"datetime year to fraction({n})" for n in range(1, 6))]
EDGE_BYTES = (0, 1, 9, 10, 13, 24, 32, 60, 99, 100, 128, 192, 193, 194, 198, 199, 200, 255)


@pytest.fixture(autouse=True)
def build_at_once(monkeypatch):
    monkeypatch.setattr(generated, "ROWS_TO_PAY", 0)


def random_table(rng):
    names = rng.sample(NAMES, rng.randint(1, 8))
    types = {
        name: rng.choice((random_type(rng),) * 5 + (rng.choice(TIMESTAMPS),)) for name in names
    }
    columns = {name: Column(name, parse_type(type_)) for name, type_ in types.items()}
    selected = [name for name in names if name == names[0] or rng.random() < 0.9]
    table = Table("owner", rng.choice(NAMES), tuple(map(columns.get, selected)))
    fixed, variable = records.stream_order(types)
    return types, RowDecoder(table, [columns[name] for name in fixed + variable], "utf-8")


def random_record(rng, types):
    values = {name: random_value(rng, type_) for name, type_ in types.items()}
    return records.row(records.INSERT, 1, 1, 1, *records.row_image(types, values))


def outcome(decode, record):
    try:
        return json_text(decode(record, 1))
    except DataError as error:
        return str(error)


def test_sound_and_damaged_records_give_the_same_rows_and_errors():
    rng, errors = random.Random(1), 0
    for _ in range(400):
        types, decoder = random_table(rng)
        for _ in range(5):
            sound = random_record(rng, types)
            assert json_text(decoder._read(sound)) == outcome(decoder.decode_by_column, sound)
            damaged = [sound[:-1], sound + b"\0", sound[:20]]
            for at in (3, *rng.choices(range(36, len(sound)), k=30)):
                damaged.append(sound[:at] + bytes([rng.choice(EDGE_BYTES)]) + sound[at + 1 :])
            for record in damaged:
                expected = outcome(decoder.decode_by_column, record)
                assert outcome(decoder.decode, record) == expected, (types, record)
                errors += expected.startswith("Table")
    assert errors > 10_000


def random_changes(rng, types, decoder):
    def row():
        image = decoder.decode_by_column(random_record(rng, types), 1)
        texts = [name for name in image if "char" in types[name]]
        if texts and rng.random() < 0.2:
            image[rng.choice(texts)] = rng.choice(("a\0b", "x" * rng.randint(8000, 8300)))
        items = list(image.items())
        return dict(rng.choice((items,) * 8 + (items[1:], items[::-1])))

    for _ in range(20):
        op = rng.choice((Op.INSERT, Op.UPDATE, Op.DELETE) * 3 + (Op.TRUNCATE,))
        before = row() if op in (Op.UPDATE, Op.DELETE) else None
        after = row() if op in (Op.UPDATE, Op.INSERT) else None
        detail = {"in_load": True} if rng.random() < 0.1 else None
        yield Change(op, decoder.table, rng.choice((0, 1, 2**40, 2**63)), before, after, detail)


@pytest.mark.parametrize(("width", "rows", "builds"), [(3, 2, 0), (3, 5, 2), (501, 5, 0)])
def test_nothing_is_compiled_for_a_quiet_or_very_wide_table(monkeypatch, width, rows, builds):
    built, build = [], generated.FunctionBuilder.build
    monkeypatch.setattr(generated, "ROWS_TO_PAY", 2)
    monkeypatch.setattr(generated.FunctionBuilder, "build", lambda b: built.append(b) or build(b))
    types = {f"c{number}": "integer" for number in range(width)}
    table = Table("owner", "t", tuple(Column(name, parse_type("integer")) for name in types))
    decoder, writer = RowDecoder(table, table.columns, "utf-8"), StatementWriter(table)
    record = random_record(random.Random(3), types)
    texts = {writer.statement(Op.INSERT, None, decoder.decode(record, 1)) for _ in range(rows)}
    assert (len(texts), len(built)) == (1, builds)


@pytest.mark.parametrize("include_sql", [True, False])
def test_messages_are_those_of_the_general_writers(include_sql):
    rng, encode = random.Random(2), encoder("avro", HEADER)
    kafka = KafkaConfig(brokers="unused", topic="t", include_sql=include_sql)
    for _ in range(150):
        types, decoder = random_table(rng)
        table, first = decoder.table, rng.choice((0, 50, 8180))
        changes, writer = list(random_changes(rng, types, decoder)), StatementWriter(table)
        expected = [
            {
                "index": index,
                "lsn": f"{lsn:x}" if lsn else None,
                "op": op.value,
                "owner": table.owner,
                "table": table.name,
                "before": None if before is None else json_text(before),
                "after": None if after is None else json_text(after),
                "schema": json_text(table.to_json()) if index == first else None,
                "detail": detail and json_text(detail),
                "sql": writer.statement_by_column(op, before, after) if include_sql else None,
            }
            for index, (op, _, lsn, before, after, detail) in enumerate(changes, first)
        ]
        messages = RecordEncoder(kafka, "db", Placement((), 1, ()), 10**6)
        chunk = messages.chunk(HEADER, iter(changes), first, Batch())
        assert [value for _, _, value in chunk.messages] == list(map(encode, expected))
