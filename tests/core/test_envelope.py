import json
from contextlib import suppress

import pytest
from fastavro.schema import fingerprint, to_parsing_canonical_form
from hypothesis import given
from hypothesis import strategies as st

from oni_shared.core.envelope import Decoder, ForeignMessageError
from oni_shared.record import Header, Mark, Op
from tests.support.records import control_body, encoded, fields
from tests.support.topics import AVRO_SCHEMA, decode

HEADER = Header(1, "stores", 1, 7, 2, txid=25, commit_lsn="7000000c0")
BODY = control_body(Op.MARK, 0, "{}")
AVRO, JSON = (encoded(format_, HEADER, BODY) for format_ in ("avro", "json"))

longs = st.integers(0, 2**63 - 1)
maybe_text = st.none() | st.text()
headers = st.builds(
    Header, st.just(1), st.text(), st.integers(0, 2**31 - 1), longs, longs,
    **dict.fromkeys(("txid", "uid", "started", "committed"), st.none() | longs),
)  # fmt: skip
bodies = st.fixed_dictionaries(
    {"index": longs}
    | dict.fromkeys(("op", "owner", "table"), st.text())
    | dict.fromkeys(("lsn", "before", "after", "schema", "detail", "sql"), maybe_text)
)
records = st.tuples(st.sampled_from(("avro", "json")), st.just(HEADER) | headers, bodies)


@given(st.lists(records, max_size=5))
def test_our_decoder_and_a_plain_reader_both_get_back_what_was_written(written):
    decoder = Decoder()
    for format_, header, body in written:
        value = encoded(format_, header, body)
        assert fields(decoder.decode(value)) == (header, body)
        assert decode(value) == header._asdict() | body


def test_an_avro_value_opens_with_the_fingerprint_of_the_published_schema():
    schema = fingerprint(to_parsing_canonical_form(AVRO_SCHEMA), "CRC-64-AVRO")
    assert AVRO[:10].hex() == "c301" + schema


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (None, "empty"),
        (b"hello", "neither"),
        (b"\xc3\x01" + bytes(20), "another Avro schema"),
        (AVRO + b"\0", "fields"),
        (b'{"hello": "world"}', "fields"),
        (json.dumps(json.loads(JSON) | {"seq": "7"}).encode(), "fields"),
        (encoded("avro", HEADER._replace(version=2), BODY), "version is 2"),
        (encoded("json", HEADER._replace(version=2), BODY), "version is 2"),
    ],
)
def test_a_foreign_value_is_refused_with_the_reason(value, reason):
    with pytest.raises(ForeignMessageError, match=reason):
        Decoder().decode(value)


@pytest.mark.parametrize("value", [AVRO, JSON], ids=["avro", "json"])
def test_a_cut_value_is_refused_and_a_damaged_one_spoils_no_other(value):
    decoder = Decoder()
    for place in range(len(value)):
        with pytest.raises(ForeignMessageError):
            decoder.decode(value[:place])
        with suppress(ForeignMessageError):
            decoder.decode(value[:place] + b"\xff" + value[place + 1 :])
        assert fields(decoder.decode(value)) == (HEADER, BODY)


def test_a_mark_is_read_even_with_fields_of_a_later_release():
    mark = Mark("stream", number=4, since=1, partitions=6, records=2, source_time=None)
    assert Mark.from_json(json.dumps(json.loads(mark.to_json()) | {"later": 1})) == mark
