from collections import Counter
from contextlib import closing
from random import Random

import pytest

from oni_shared.types import parse_type
from oni_sinks.dialects import dialect_named
from oni_tools.verify import piles, values
from oni_tools.verify.piles import Pile, unmatched


@pytest.mark.parametrize("held_bytes", [10**7, 3000])
def test_every_copy_of_a_row_that_differs_is_found_and_no_other(held_bytes, monkeypatch):
    monkeypatch.setattr(piles, "_HELD_BYTES", held_bytes)
    source = [b"%d" % n for n in range(12_000)] + [b"twin"] * 99
    target = [*source[2:], b"new", b"7", b"twin"]
    Random(1).shuffle(target)
    found = Counter(), Counter()
    with closing(Pile()) as one, closing(Pile()) as other:
        one.fill([text] for text in source)
        other.fill([text] for text in target)
        for sides in unmatched(one, other):
            for counts, texts in zip(found, sides, strict=True):
                counts.update(texts)
    assert found == ({b"0": 1, b"1": 1, b"7": 1, b"twin": 99}, {b"new": 1, b"7": 2, b"twin": 100})


@pytest.mark.parametrize(
    "spelling", ["decimal(8,2)", "decimal(8,0)", "date", "integer", "varchar(9)"]
)
def test_a_column_is_spelled_as_each_of_its_values_would_be(spelling):
    dialect, type_ = dialect_named("postgres"), parse_type(spelling)
    storage = dialect.storage(dialect.column_type(type_))
    spell = values._target_speller(dialect, type_, storage)
    spell_all = values.column_speller(dialect, type_, storage)
    texts = (
        "1.50",
        "1.5",
        "-0.00",
        "-0",
        "0",
        "007",
        "-0.01",
        "12",
        "NaN",
        "2024-01-02",
        "infinity",
    )
    for value in (*texts, 7, 7.0, b"x"):
        assert list(spell_all((value, None))) == [spell(value), None], value
