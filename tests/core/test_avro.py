"""Our own Avro codec, held to fastavro."""

from contextlib import suppress
from io import BytesIO

import fastavro
from hypothesis import given
from hypothesis import strategies as st

from oni_shared.core.envelope import SCHEMA, Decoder, ForeignMessageError
from oni_shared.record import Body, Header
from tests.support.records import encoded, fields

_SIZES = st.sampled_from([0, 63, 64, 127, 128, 8191, 8192, 70_000])
_TYPES = {
    "null": st.none(),
    "boolean": st.booleans(),
    "int": st.integers(-(2**31), 2**31 - 1),
    "long": st.integers(-(2**63), 2**63 - 1) | _SIZES,
    "string": st.text(max_size=9) | _SIZES.map("x".__mul__),
}
records = st.fixed_dictionaries(
    {
        field["name"]: st.one_of(*map(_TYPES.get, [kind] if isinstance(kind, str) else kind))
        for field in SCHEMA["fields"]
        for kind in [field["type"]]
    }
    | {"version": st.just(1)}
)


def written(record):
    header = Header(*map(record.get, Header._fields))
    body = {name: record[name] for name in Body.__annotations__}
    return header, body, encoded("avro", header, body)


@given(records)
def test_a_record_has_the_bytes_that_fastavro_writes_and_reads_back(record):
    header, body, value = written(record)
    fastavro.schemaless_writer(theirs := BytesIO(), SCHEMA, record)
    assert value[10:] == theirs.getvalue()
    decoder = Decoder()
    assert fields(decoder.decode(value)) == fields(decoder.decode(value)) == (header, body)


@given(st.lists(records, min_size=2, max_size=4))
def test_transactions_may_alternate_as_they_do_between_partitions(some):
    decoder, neighbour = Decoder(), some[0] | {"seq": some[0]["seq"] ^ 1}
    for header, body, value in map(written, [neighbour, *some] * 2 + [neighbour, some[0]]):
        assert fields(decoder.decode(value)) == (header, body)


@given(records, st.integers(10, 200), st.binary(max_size=2))
def test_damaged_bytes_are_foreign_or_mean_what_they_do_to_fastavro(record, at, damage):
    *_, value = written(record)
    decoder = Decoder()
    decoder.decode(value)
    damaged = value[:at] + damage + value[at + 1 :]
    with suppress(ForeignMessageError):
        header, body = fields(decoder.decode(damaged))
        assert header._asdict() | body == fastavro.schemaless_reader(BytesIO(damaged[10:]), SCHEMA)
