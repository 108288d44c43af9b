import random
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.producer.cdc.reading import events_of, new_rows
from tests.support import cdc_records as records
from tests.support.capture import Capture
from tests.support.cdc_values import encode_value
from tests.support.random_values import DATETIME_TYPES, interval_types, random_type, random_value
from tests.support.records import decoded_value


@pytest.fixture
def capture(tmp_path):
    return Capture(tmp_path / "capture")


def image_of(spelling, value):
    """What a row image holds for a value as the vectors or the generator spell it."""
    name = spelling.partition("(")[0]
    if value is None:
        return None
    if name in ("smallint", "integer", "serial"):
        return int(value)
    if name in ("float", "smallfloat"):
        return float(value)
    if name in ("char", "nchar"):
        return value.rstrip(" ")
    if name == "decimal" and "," not in spelling and "." in value:
        return value.rstrip("0").rstrip(".")
    return value if name == "boolean" else str(value)


def test_every_recorded_value_decodes_to_what_the_server_held(vectors):
    for vector in vectors["sqli_values"]:
        spelling = "varchar(255)" if vector["type"] == "varchar" else vector["type"]
        value = decoded_value(spelling, bytes.fromhex(vector["hex"]))
        assert repr(value) == repr(image_of(spelling, vector["expected"])), vector


def test_every_recorded_row_decodes_under_its_recorded_tabschema(vectors, capture):
    expected = []
    for vector in vectors["cdc_rows"]:
        columns = vector["columns"]
        table = capture.table(vector["id"], {c["name"]: c["type"] for c in columns})
        counts = (vector[name] for name in ("fixed_bytes", "fixed_columns", "variable_columns"))
        fields = struct.pack(">5I", table.id, 0, *counts)
        capture.append(records.record(records.TABSCHEMA, fields, vector["tabschema_text"].encode()))
        with capture.begin() as tx:
            payload = bytes.fromhex(vector["payload_hex"])
            tx.raw(records.INSERT, table.id, payload, vector["variable_sizes"])
        expected.append({c["name"]: image_of(c["type"], c["expected"]) for c in columns})
    assert repr(new_rows(events_of(capture))) == repr(expected)


def test_every_temporal_qualifier_and_decimal_size_round_trips():
    rng = random.Random(1)
    spellings = [
        *DATETIME_TYPES,
        *(spelling for digits in range(1, 10) for spelling in interval_types(f"({digits})")),
        *(f"decimal({p},{s})" for p in range(1, 33) for s in range(p + 1)),
        *(f"decimal({p})" for p in range(1, 33)),
    ]
    for spelling in spellings:
        for value in (None, *(random_value(rng, spelling, nulls=0) for _ in range(8))):
            raw = encode_value(spelling, value)
            assert decoded_value(spelling, raw) == image_of(spelling, value), (spelling, raw.hex())


@given(st.integers(0, 2**32))
def test_random_rows_round_trip_in_declared_order(seed):
    rng, capture = random.Random(seed), Capture("unsaved")
    columns = {f"c{number}": random_type(rng) for number in range(rng.randint(1, 12))}
    rows = [{name: random_value(rng, type_) for name, type_ in columns.items()} for _ in range(4)]
    capture.insert(capture.table("t", columns), *rows)
    expected = [{name: image_of(columns[name], row[name]) for name in row} for row in rows]
    assert repr(new_rows(events_of(capture))) == repr(expected)


@pytest.mark.parametrize(
    ("spelling", "raw", "expected"),
    [
        ("float", "7ff8000000000000", "NaN"),
        ("float", "7ff0000000000000", "Infinity"),
        ("smallfloat", "ff800000", "-Infinity"),
        ("smallfloat", "3dcccccd", 0.10000000149011612),
        ("char(4)", "61006220", "a\0b"),
        ("char(4)", "00612020", "\0a"),
        ("char(4)", "20610920", " a\t"),
        ("char(4)", "20202020", ""),
        ("char(4)", "00000000", None),
        ("varchar(4)", "026120", "a "),
        ("lvarchar(4)", "00020000", "\0"),
        ("decimal(4)", "ff010000", "1" + "0" * 124),
        ("decimal(4)", "00630000", "-1" + "0" * 124),
        ("decimal(4)", "80010000", "0." + "0" * 129 + "1"),
        ("datetime year to day", "c71418021d", "2024-02-29"),
        ("datetime month to day", "c5021d", "02-29"),
        ("datetime hour to minute", "800000", "00:00"),
    ],
)
def test_edge_values_are_exact(spelling, raw, expected):
    assert decoded_value(spelling, bytes.fromhex(raw)) == expected


@pytest.mark.parametrize(
    ("spelling", "raw", "cause"),
    [
        ("decimal(4,2)", "c16400", "above 99"),
        ("decimal(4,2)", "c20100", "more digits"),
        ("decimal(4,2)", "bf0100", "more digits"),
        ("decimal(3,1)", "c10101", "more digits"),
        ("decimal(4,2)", "3e0000", "no digits"),
        ("datetime year to day", "c71417021d", "no such day"),
        ("datetime month to day", "c5041f", "no such day"),
        ("datetime year to day", "c714170d01", "out of range"),
        ("datetime year to day", "c501010000", "out of range"),
        ("datetime hour to minute", "c31800", "out of range"),
        ("datetime hour to minute", "3c6300", "negative"),
        ("datetime hour to minute", "c20101", "more digits"),
        ("interval year to month", "c6010c00", "out of range"),
        ("interval day(1) to hour", "c40a00", "more digits"),
        ("interval hour to minute", "c3013c", "out of range"),
        ("date", "7fffffff", "years 1 to 9999"),
        ("boolean", "0002", "not true"),
        ("int8", "00020000000100000000", "impossible"),
        ("int8", "00010000000080000000", "impossible"),
        ("varchar(4)", "0361", "prefix"),
        ("varchar(4)", "", "prefix"),
        ("varchar(1)", "026161", "longer"),
        ("lvarchar(4)", "00030061", "prefix"),
        ("lvarchar(1)", "0003006161", "longer"),
        ("lvarchar(4)", "00020161", "NULL flag"),
    ],
)
def test_bytes_that_no_value_has_are_refused(spelling, raw, cause):
    with pytest.raises(ValueError, match=cause):
        decoded_value(spelling, bytes.fromhex(raw))
