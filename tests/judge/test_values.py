"""IBM's conversion classes judge the product's decoder and the tests' encoder."""

import random
from dataclasses import dataclass
from decimal import Decimal

from tests.judge import ibm
from tests.support.canonical import canonical
from tests.support.cdc_values import (
    DECIMALS,
    TEMPORALS,
    UNITS,
    encode_value,
    source_type,
    temporal_fields,
)
from tests.support.random_values import DATETIME_TYPES, interval_types, random_value
from tests.support.records import decoded_value

PRECISIONS = range(1, 33)
# Each group's types, and how many values to draw for each.
GROUPS = {
    "integers": (["smallint", "integer", "bigint", "int8"], 1000),
    "serials": (["serial", "bigserial", "serial8"], 1000),
    "floats": (["smallfloat", "float"], 1000),
    "date": (["date"], 2000),
    "decimal": ([f"decimal({p},{s})" for p in PRECISIONS for s in range(p + 1)], 8),
    "money": ([f"money({p},{s})" for p in PRECISIONS for s in range(p + 1)], 4),
    "floating decimal": ([f"decimal({p})" for p in PRECISIONS], 100),
    "timestamp and time": (["datetime year to fraction(5)", "datetime hour to second"], 1000),
    "datetime": (DATETIME_TYPES, 100),
    "interval": (sorted({t for n in range(1, 10) for t in interval_types(f"({n})")}), 20),
}
STORED_AS = {"serial": "integer", "bigserial": "bigint", "serial8": "int8", "money": "decimal"}


@dataclass
class Case:
    spelling: str
    value: object
    our_bytes: bytes
    ibm_bytes: bytes
    ibm_reading: str
    """What the driver makes of our encoder's bytes."""


def column_length(type_):
    """`syscolumns.collength`, by the formulas of the SQL reference."""
    if type_.name in DECIMALS:
        return type_.size << 8 | (255 if type_.scale is None else type_.scale)
    if type_.name not in TEMPORALS:
        return type_.width
    codes = [2 * UNITS.index(unit) for unit in type_.units] or [12]
    last = 10 + type_.scale if type_.scale else codes[-1]
    return ((type_.size or 2) + last - codes[0]) << 8 | codes[0] << 4 | last


def conversion_and_text(type_, value):
    """How Values.java is to convert a value, and the value as that conversion takes it."""
    units = set(type_.units)
    if type_.name == "interval":
        return "months" if units & {"year", "month"} else "seconds", value
    if type_.name != "datetime":
        return STORED_AS.get(type_.name, type_.name), value
    _, fields, _ = temporal_fields(type_, value)
    clock = ":".join(f"{fields.get(unit, 0):02}" for unit in ("hour", "minute", "second"))
    if units >= {"year", "day"}:
        return "timestamp", value if type_.scale else f"{value[:10]} {clock}"
    if units <= {"hour", "minute", "second"} and not type_.scale:
        return "time", clock
    return "datetime", value


def request(spelling, value, stored):
    type_ = source_type(spelling)
    conversion, text = conversion_and_text(type_, value)
    return f"{conversion}\t{column_length(type_)}\t{text}\t{stored.hex()}"


def judged_cases():
    rng = random.Random(3)
    drawn = [
        (spelling, value, encode_value(spelling, value))
        for spellings, count in GROUPS.values()
        for spelling in spellings
        for value in (random_value(rng, spelling, nulls=0) for _ in range(count))
    ]
    answers = ibm.run("Values", lines=[request(*fields) for fields in drawn])
    return [
        Case(*fields, bytes.fromhex(written), reading.strip())
        for fields, (written, reading) in zip(drawn, answers, strict=True)
    ]


def driver_may_round(case):
    """It writes 16 base-100 digits exactly, and counts leading zeros among them."""
    if source_type(case.spelling).name not in DECIMALS or "." not in case.value:
        return False
    whole, fraction = f"{Decimal(case.value).copy_abs():f}".split(".")
    return (len(whole) + 1) // 2 + (len(fraction.rstrip("0")) + 1) // 2 > 16


def as_stored(spelling, sent):
    """A client may send a packed number with leading zeros. A row has none, and a fixed width."""
    type_ = source_type(spelling)
    if type_.name not in DECIMALS + TEMPORALS:
        return sent
    head, digits = sent[0], sent[1:].rstrip(b"\0")
    if not digits:
        return b"\x80".ljust(type_.width, b"\0")
    zero, step = (0, -1) if head >= 0x80 else (99, 1)
    while digits[0] == zero and len(digits) > 1:
        head, digits = head + step, digits[1:]
    return bytes([head, *digits]).ljust(type_.width, b"\0")


def decoded(spelling, stored):
    return canonical(spelling, decoded_value(spelling, stored, "ascii"))


def test_our_codecs_and_ibms_agree_on_every_scalar_type():
    cases, written = judged_cases(), 0
    for case in cases:
        meaning = canonical(case.spelling, case.value)
        assert canonical(case.spelling, case.ibm_reading) == meaning, case
        assert decoded(case.spelling, case.our_bytes) == meaning, case
        if case.ibm_bytes and not driver_may_round(case):
            stored = as_stored(case.spelling, case.ibm_bytes)
            assert decoded(case.spelling, stored) == meaning, case
            assert stored == case.our_bytes, case
            written += 1
    assert written > 0.85 * len(cases)
