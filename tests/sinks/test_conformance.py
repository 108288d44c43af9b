"""What every target must do, in both ways of applying."""

import random

import pytest

from oni_sinks.writing.refusals import RefusedChangeError
from tests.support.capture import Capture
from tests.support.fixtures import on
from tests.support.hosted import HOSTED
from tests.support.ledger_workload import DDL, LedgerWorkload
from tests.support.random_values import AWKWARD_TEXT, DATETIME_TYPES, interval_types, random_value
from tests.support.targets import TARGETS
from tests.support.workload import Workload

pytestmark = on(*TARGETS, *HOSTED)

BIGGEST = "9223372036854775807"
EXTREMES = {
    "smallint": (-32767, 32767),
    "integer": (-2147483647, 2147483647),
    "serial": (0, 2147483647),
    "bigint": (-int(BIGGEST), int(BIGGEST)),
    "int8": (-int(BIGGEST), int(BIGGEST)),
    "serial8": (1, int(BIGGEST)),
    "smallfloat": (3.4028234663852886e38, -1.1754943508222875e-38, 0.10000000149011612),
    "float": (1.7976931348623157e308, -2.2250738585072014e-308, 0.1),
    "decimal(32,0)": ("9" * 32, "-" + "9" * 32, "0"),
    "decimal(32,32)": ("0." + "9" * 32, "-0." + "0" * 31 + "1"),
    "decimal(32)": ("77.323", "-" + "9" * 32, "1" + "0" * 123, "0." + "0" * 129 + "1"),
    "money(16,2)": ("99999999999999.99", "-0.01"),
    "boolean": (True, False),
    "date": ("0001-01-01", "1582-10-10", "1899-12-31", "9999-12-31"),
    "datetime year to fraction(5)": ("0001-01-01 00:00:00.00001", "9999-12-31 23:59:59.99999"),
    "datetime hour to fraction(5)": ("00:00:00.00000", "23:59:59.99999"),
    "interval day(9) to fraction(5)": ("999999999 23:59:59.99999", "-0 00:00:00.00001"),
    "interval year(8) to month": ("99999999-11", "-1-06", "-0-01"),
    "char(5)": ("", " a", "abcde"),
    "nchar(9)": ("日本語",),
    "varchar(255,0)": ("x" * 255, "2026-04-01 09:15:30", "t", *AWKWARD_TEXT),
    "lvarchar(32000)": ("y" * 32000, "é" * 16000),
}


@pytest.fixture(params=["batched", "statements"])
def direct(direct, request):
    direct.sink["apply"] = request.param
    return direct


def test_every_type_at_its_extremes_arrives_and_is_found_again(direct):
    """Without a key, each value must also compare equal to itself and to no other."""
    chance = random.Random(1)
    qualified = {
        spelling: [random_value(chance, spelling, nulls=0) for _ in range(3)]
        for spelling in (*DATETIME_TYPES, *interval_types("(3)"))
    }
    expected = {}
    for number, group in enumerate([*({s: v} for s, v in EXTREMES.items()), qualified]):
        held = [[v for v in values if direct.target.holds(s, v)] for s, values in group.items()]
        table = direct.capture.table(f"t{number}", {f"c{n}": s for n, s in enumerate(group)})
        expected[table] = [*zip(*held, strict=False), (None,) * len(group)]
        direct.capture.insert(table, *expected[table], *expected[table])
    direct.apply()
    for table, rows in expected.items():
        direct.assert_rows(table, *rows, *rows)
        with direct.capture.begin() as transaction:
            for row in rows:
                transaction.delete(table, row)
    direct.apply()
    for table, rows in expected.items():
        direct.assert_rows(table, *rows)


def test_a_value_beyond_the_engine_or_the_column_is_refused_by_name(direct):
    direct.target.query("CREATE TABLE narrow (v INTEGER)")
    beyond = [
        (f"t{n}_{m}", spelling, value)
        for n, (spelling, values) in enumerate(EXTREMES.items())
        for m, value in enumerate(values)
        if not direct.target.holds(spelling, value)
    ]
    for name, spelling, value in [("narrow", "decimal(16)", "62.7"), *beyond]:
        direct.capture = Capture(direct.capture.folder.with_name(name))
        direct.source["replay"] = str(direct.capture.folder)
        table = direct.capture.table(name, {"v": spelling})
        direct.capture.insert(table, [value])
        with pytest.raises(RefusedChangeError, match=r"(?i)column v\b"):
            direct.apply()
    assert direct.target.query("SELECT COUNT(*) FROM narrow") == [(0,)]


def test_latin_1_text_arrives_and_keys_tell_case_and_accents_apart(direct):
    direct.capture = Capture(direct.capture.folder, locale="de_de.819")
    columns = {"order": "varchar(9,0)", "user": "char(96)"}
    keyed, keyless = (
        direct.capture.table("k", columns, ["order"]),
        direct.capture.table("n", columns),
    )
    high = "".join(map(chr, range(0xA0, 0x100)))
    rows = [(key, high) for key in ("a", "A", "ä", "ss", "ß")]
    for table in (keyed, keyless):
        direct.capture.insert(table, *rows)
    direct.apply()
    with direct.capture.begin() as transaction:
        for table in (keyed, keyless):
            transaction.delete(table, rows[1])
            transaction.update(table, rows[4], ("ß", "\x80"))
    direct.apply()
    for table in (keyed, keyless):
        direct.assert_rows(table, rows[0], rows[2], rows[3], ("ß", "\x80"))


def test_random_tables_with_key_changes_and_duplicates_equal_the_model(direct):
    workload = Workload(direct.capture, 7, holds=direct.target.holds)
    workload.run(600)
    direct.apply(batch=12)
    direct.assert_replicated(workload)


def test_foreign_keys_hold(direct):
    for statement in DDL:
        direct.target.query(statement)
    workload = LedgerWorkload(direct.capture, 2, with_keyless=False)
    workload.run(60)
    direct.apply(batch=15)
    direct.assert_replicated(workload)


def test_an_identity_column_keeps_the_value_of_the_source(direct):
    direct.target.query(f"CREATE TABLE t (id {direct.target.identity} PRIMARY KEY, n INTEGER)")
    table = direct.capture.table("t", {"id": "serial", "n": "integer"}, ["id"])
    direct.capture.insert(table, (42, 1), (7, None))
    direct.apply()
    with direct.capture.begin() as transaction:
        transaction.update(table, (42, 1), (42, 2))
    direct.apply()
    direct.assert_rows(table, (42, 2), (7, None))


def test_a_failure_undoes_a_truncate_and_all_else_in_its_batch(direct):
    table = direct.capture.table("t", {"id": "integer"}, ["id"])
    direct.capture.insert(table, [1])
    direct.apply()
    direct.capture.insert(table, [2])
    with direct.capture.begin() as transaction:
        transaction.truncate(table)
    direct.capture.insert(direct.capture.table("fresh", {"id": "integer"}), [1])
    with direct.capture.begin() as transaction:
        transaction.delete(table, [1])
    with pytest.raises(RefusedChangeError, match="has no such row"):
        direct.apply()
    direct.assert_rows(table, [1])
