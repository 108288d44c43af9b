import pytest

from oni_producer.model.catalog import CatalogTable
from oni_producer.model.selection import select_tables
from oni_shared.config.source import SourceConfig
from oni_shared.errors import ConfigError


def listed(id_, full_name, last_type="integer"):
    owner, name = full_name.split(".")
    types = {"id": "integer", "secret": "char(9)", "note": last_type}
    columns = [{"name": column, "type": type_} for column, type_ in types.items()]
    return CatalogTable(
        id=id_, owner=owner, name=name, columns=columns, key=["id"], unique=[["secret"]]
    )


CATALOG = [listed(1, "informix.orders"), listed(2, "informix.order_log"), listed(3, "ann.orders")]


def select(*entries, catalog=CATALOG, live=False):
    return select_tables(catalog, SourceConfig(tables=entries).tables, live)


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        ([], [1, 2, 3]),
        (["ORDERS"], [1, 3]),
        (["Ann.*"], [3]),
        (["!*_log"], [1, 3]),
        (["!ann.orders", "order*"], [1, 2]),
        (["*info*", "order_lo?"], [2]),
    ],
)
def test_patterns_choose_tables(patterns, expected):
    assert list(select(*patterns)) == expected


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["!SECRET"], ["id", "note"]),
        (["note", "id"], ["id", "note"]),
        (["*e*", "!note"], ["secret"]),
    ],
)
def test_a_column_filter_holds_even_when_a_glob_also_selects_the_table(patterns, expected):
    tables = select("*", {"name": "orders", "columns": patterns})
    assert list(tables[1].types) == expected
    assert len(tables[2].columns) == 3


def test_a_configured_key_comes_first():
    table = select({"name": "orders", "key": ["NOTE", "id"]})[1]
    assert table.keys == (("note", "id"), ("id",), ("secret",))


def test_a_key_that_loses_a_column_is_dropped_with_a_warning(caplog):
    table = select({"name": "order_log", "columns": ["!secret"], "key": ["id", "secret"]})[2]
    assert table.keys == (("id",),)
    assert "secret" not in str(table.to_json())
    assert "(id, secret) loses a column" in caplog.text


def test_a_pattern_that_matches_nothing_is_a_warning(caplog):
    assert list(select("odrers", {"name": "order_log", "columns": ["!pin"]})) == [2]
    assert "'odrers' matches no table" in caplog.text
    assert "'!pin' matches no column" in caplog.text


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        (["nothing"], "selects none"),
        ([{"name": "orders", "columns": ["!*"]}], "no column"),
        ([{"name": "orders", "key": ["num"]}], "no column 'num'"),
        ([{"name": "orders", "key": "id"}, {"name": "*", "key": "note"}], "two different keys"),
    ],
)
def test_a_selection_that_cannot_be_honoured_is_refused(entries, cause):
    with pytest.raises(ConfigError, match=cause):
        select(*entries)


def with_types(types, **fields):
    columns = [{"name": name, "type": type_, "nullable": False} for name, type_ in types.items()]
    return [CatalogTable(id=1, owner="informix", name="t", columns=columns, **fields)]


RECOVER = {"name": "t", "recover_unsupported_via_log": True}
SKIP = {"name": "t", "skip_unsupported_columns": True}


@pytest.mark.parametrize(
    "type_", ["text", "byte", "json", "set(integer not null)", "opaque type x"]
)
def test_an_unsupported_column_is_left_out_only_on_request(type_):
    catalog = [listed(1, "informix.t", type_)]
    with pytest.raises(ConfigError, match="!note"):
        select(catalog=catalog)
    for entry in (SKIP, {"name": "t", "columns": "!note"}):
        assert list(select(entry, catalog=catalog)[1].types) == ["id", "secret"]


@pytest.mark.parametrize(
    ("live", "notice"), [(True, "decrypt_keystore is not needed"), (False, "lacks the values")]
)
def test_columns_read_by_key_are_nullable_and_announced(caplog, live, notice):
    caplog.set_level("INFO")
    types = ["blob", "clob", "byte", "text", "json", "bson", "row", "list", "set"]
    catalog = with_types({"id": "integer"} | {f"a_{type_}": type_ for type_ in types}, key=["id"])
    key, *fetched = select(RECOVER, catalog=catalog, live=live)[1].columns
    assert [str(column.type) for column in fetched] == ["blob", "clob", "byte", *["text"] * 6]
    assert all(column.nullable for column in fetched)
    assert not key.nullable
    assert notice in caplog.text


def test_a_value_cannot_be_read_without_a_key():
    catalog = with_types({"n": "integer", "photo": "blob"})
    for entry in ("t", RECOVER, {"name": "t", "key": "photo"}):
        with pytest.raises(ConfigError, match=r"has no key.*!photo"):
            select(entry, catalog=catalog, live=True)
    assert list(select(SKIP, catalog=catalog, live=True)[1].types) == ["n"]
    assert len(select({"name": "t", "key": "n"}, catalog=catalog, live=True)[1].columns) == 2


AFTER_A_SET = {"id": "integer", "tags": "set", "total": "integer", "photo": "blob"}


@pytest.mark.parametrize("entry", [RECOVER, {"name": "t", "columns": "!tags"}])
def test_a_column_after_a_collection_is_not_lost_unasked(entry):
    with pytest.raises(ConfigError, match=r'no column after a SET.*add "!total"'):
        select(entry, catalog=with_types(AFTER_A_SET, key=["id"]), live=True)


@pytest.mark.parametrize("entry", [SKIP, RECOVER | {"columns": "!total"}])
def test_a_column_after_a_collection_is_never_sent_as_null(entry):
    table = select(entry, catalog=with_types(AFTER_A_SET, key=["id"]), live=True)[1]
    assert table.types.keys() - {"tags"} == {"id", "photo"}


@pytest.mark.parametrize(
    ("entry", "meant"),
    [
        ("!order_lgo", "order_log"),
        ("!an.orders", "ann.orders"),
        ("!odrer_*", "order_"),
        ({"name": "orders", "columns": "!secrte"}, "secret"),
        ({"name": "ordres", "columns": "!secret"}, "orders"),
    ],
)
def test_a_misspelt_filter_shows_nothing(entry, meant):
    with pytest.raises(ConfigError, match=f"matches no .*If '{meant}' is meant"):
        select("*", entry)


def test_a_raw_table_is_refused_only_when_selected():
    catalog = [*with_types({"id": "integer"}, logged=False), CATALOG[1]]
    with pytest.raises(ConfigError, match=r"RAW.*!informix\.t"):
        select(catalog=catalog)
    assert list(select("!informix.t", catalog=catalog)) == [2]
