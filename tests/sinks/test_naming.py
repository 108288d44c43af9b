import re

import pytest

from oni_shared.errors import OniError
from tests.support.fixtures import on

COLUMNS = {"id": "integer"}


def test_tables_are_chosen_renamed_placed_and_typed(direct):
    direct.target.query("CREATE SCHEMA books")
    direct.sink["tables"] = {"include": ["*o*"], "exclude": "audit.log", "rename": {"Old": "new"}}
    direct.sink["schemas"] = {"acct": "books"}
    direct.sink["types"] = {"old.id": "numeric(12)"}
    for owner, name in (("informix", "old"), ("acct", "post"), ("audit", "log"), ("acct", "misc")):
        direct.capture.insert(direct.capture.table(name, COLUMNS, owner=owner), [1])
    direct.apply()
    assert direct.target.query(
        "SELECT table_schema, table_name, data_type FROM information_schema.columns "
        "WHERE column_name = 'id' AND table_schema IN ('public', 'books') ORDER BY 1"
    ) == [("books", "post", "integer"), ("public", "new", "numeric")]


@on("sqlite")
def test_two_owners_may_not_share_a_name_even_across_runs(direct):
    direct.capture.insert(direct.capture.table("t", COLUMNS, owner="sales"), [1])
    direct.apply()
    direct.capture.insert(direct.capture.table("t", COLUMNS, owner="stock"), [2])
    with pytest.raises(OniError, match=r"sales\.t and stock\.t would both land in main\.t"):
        direct.apply()


@pytest.mark.parametrize("skip", [False, True])
def test_a_floating_decimal_in_a_fixed_column_is_warned_of(direct, caplog, skip):
    direct.settings["logging"] = {"skip_decimal_check": skip}
    direct.target.query(f"CREATE TABLE t{skip:d} (d NUMERIC(16,0))")
    direct.capture.insert(direct.capture.table(f"t{skip:d}", {"d": "decimal(16)"}), ["62"])
    direct.apply()
    assert ("the source's floating decimal(16)" in caplog.text) is not skip


def test_a_session_that_is_not_in_unicode_takes_only_ascii(direct, monkeypatch):
    fault = "oni_sinks.drivers.postgres.PostgresTarget.charset_fault"
    monkeypatch.setattr(fault, lambda _: "it reads back as LATIN1")
    plain = direct.capture.table("plain", {"v": "varchar(9,0)"})
    direct.capture.insert(plain, ["ok"])
    direct.capture.insert(plain, ["é"])
    direct.capture.insert(direct.capture.table("national", {"v": "nchar(9)"}), ["ok"])
    with pytest.raises(OniError, match=r"national\.v is nchar\(9\).*LATIN1"):
        direct.apply()
    with pytest.raises(OniError, match=r"transaction 2.*column v .* ascii"):
        direct.apply(batch=1)
    direct.settings["skip_charset_check"] = True
    direct.apply()
    direct.assert_rows(plain, ["ok"], ["é"])


@on("postgres", "mysql", "mariadb", "sqlite")
def test_the_sink_does_not_warn_of_columns_that_it_created(direct, caplog):
    types = (
        "decimal(16)",
        "decimal(32,31)",
        "money(8,2)",
        "float",
        "smallfloat",
        "char(9)",
        "int8",
    )
    types += ("datetime year to fraction(5)", "interval day(9) to second", "nvarchar(9,0)", "date")
    table = direct.capture.table("own", {f"c{n}": type_ for n, type_ in enumerate(types)})
    direct.sink["types"] = {"own.c6": "integer"}
    for _ in ("created", "met again"):
        direct.capture.insert(table, [None] * len(types))
        direct.apply()
    assert len(direct.target.query("SELECT 1 FROM own")) == 2
    assert [r.message for r in caplog.records if r.levelname == "WARNING"] == []


@on("sqlite")
def test_a_setting_that_matches_nothing_says_so(pipeline):
    pipeline.capture.insert(pipeline.capture.table("stock", COLUMNS), [1])
    pipeline.config["sink"] |= {
        "types": {"STOCK.id": "text", "stock.di": "text", "stok.id": "text", "decimal": "text"},
        "schemas": {"sales": "books"},
        "tables": {"include": ["st*", "x*"], "rename": {"informix.stock": "s", "order": "o"}},
    }
    pipeline.produce().succeeds()
    log = pipeline.catch_up().succeeds().log
    assert "stock.di matches no column of informix.stock. Choose from id." in log
    assert re.findall(r"sink\.(\S+ \S+) matches no table", log) == [
        "types: decimal",
        "types: stok.id",
        "tables.rename: order",
        "schemas: sales",
        "tables.include: x*",
    ]


def test_two_owners_tables_of_one_name_stay_apart_within_a_transaction(direct):
    direct.target.query("CREATE SCHEMA books")
    direct.sink["schemas"] = {"acct": "books"}
    ours, theirs = (direct.capture.table("t", COLUMNS, owner=o) for o in ("informix", "acct"))
    with direct.capture.begin() as transaction:
        for number in range(6):
            transaction.insert(theirs if number % 2 else ours, [number])
    direct.apply()
    assert direct.target.query("SELECT id FROM public.t ORDER BY 1") == [(0,), (2,), (4,)]
    assert direct.target.query("SELECT id FROM books.t ORDER BY 1") == [(1,), (3,), (5,)]
