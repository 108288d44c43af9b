import pytest

from oni_shared.core.envelope import Decoder, encoder
from tests.core.samples import released_stream, released_values, transactions_of, values_of


@pytest.mark.parametrize("format_", ["avro", "json"])
def test_a_capture_gives_the_very_bytes_that_the_first_release_published(format_):
    assert values_of(transactions_of(released_stream()), format_) == released_values(format_)


def test_what_the_first_release_published_reads_the_same_in_both_formats():
    decoder, as_json = Decoder(), encoder("json")
    avro, json = (
        [value for value in released_values(format_) if b"part" not in value]
        for format_ in ("avro", "json")
    )
    assert len(avro) > 90
    assert [as_json(decoder.decode(value)) for value in avro] == json
