"""An image reads as the dict of its JSON does, and is spelled as its values are."""

import json
import pickle
from datetime import date, timedelta

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oni_shared.core.cells import Cells
from oni_shared.core.image import Image, image_of, shape_of
from oni_shared.core.notation import Notation
from tests.support.records import decoded_value

texts = st.text() | st.text("\"\\\0\n\r\t\x1f\x7f'un0,:{}é😀", max_size=6)
values = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**63),
    st.floats(allow_nan=False, allow_infinity=False),
    texts,
)
rows = st.dictionaries(texts, values, max_size=5)
QUOTED = Notation(b"NULL", b"'", {b"'": b"''", b"\\": b"\\\\", b"\0": b"\\0"}, exponent=b"e0")


@given(rows, rows, st.sampled_from([orjson.dumps, lambda row: json.dumps(row, indent=1).encode()]))
def test_any_spelling_under_any_expected_shape_reads_as_its_dict(row, other, dumps):
    for likely in (None, shape_of(tuple(row)), shape_of(tuple(other))):
        image = Image(dumps(row), likely)
        assert repr([(name, image[name]) for name in image]) == repr(list(row.items()))
        assert image.has_nul == any("\0" in v for v in row.values() if isinstance(v, str))
        assert (len(image), image.get("absent", 1), "absent" in image) == (len(row), 1, False)
        assert (image | other, other | image) == (row | other, other | row)
        assert pickle.loads(pickle.dumps(image)) == image == row


@pytest.mark.parametrize(
    "value",
    [b"", b"01", b"1--", b"1e999", b"nul", b"[1]", b"{}", b'"\\x"', b'"\xff"', b'"\n"', b'"'],
)
def test_what_is_no_plain_value_is_refused_though_the_shape_is_as_expected(value):
    with pytest.raises(ValueError):  # noqa: PT011
        Image(b'{"a":%b}' % value, shape_of(("a",))).scan()


def spelled(value):
    if isinstance(value, str):
        return "'" + value.replace("\\", "\\\\").replace("'", "''").replace("\0", "\\0") + "'"
    text = "NULL" if value is None else orjson.dumps(value).decode()
    return text + "e0" * (isinstance(value, float) and "e" not in text)


@given(st.lists(st.tuples(values, values, values), min_size=1, max_size=6), st.integers(0, 60))
def test_cells_are_spelled_alike_from_images_dicts_and_lists(triples, room):
    forms = [
        lambda a, b: image_of({"a": a, "b": b}),
        lambda a, b: image_of({"b": b, "other": 1, "a": a}),
        lambda a, b: {"a": a, "b": b},
    ]
    given_rows = [forms[n % 3](a, b) for n, (a, b, _) in enumerate(triples)]
    cells = Cells(given_rows, ["a", "b", [c for _, _, c in triples]])
    expected = [[spelled(value).encode() for value in triple] for triple in triples]
    lines, pieces = list(map(b",".join, expected)), list(cells.lines(QUOTED, b",", b";", room))
    assert list(cells) == triples
    assert b";".join(pieces) == b";".join(lines)
    assert all(len(piece) <= room or piece in lines for piece in pieces)
    assert cells.lists(QUOTED) == list(map(b",".join, zip(*expected, strict=True)))


def test_dates_are_those_of_the_calendar():
    zero = date(1899, 12, 31)
    first, last = (date.min - zero).days, (date.max - zero).days
    for day in (*range(first, last, 997), *range(-800, 800), *range(36_000, 37_000), last):
        assert decoded_value("date", day.to_bytes(4, signed=True)) == str(zero + timedelta(day))
    for day in (first - 1, last + 1):
        with pytest.raises(ValueError, match="years 1 to 9999"):
            decoded_value("date", day.to_bytes(4, signed=True))
