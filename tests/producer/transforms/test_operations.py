import hashlib
from base64 import b64encode

import pytest
from pydantic import ValidationError

from oni_producer.stages.transforms import Transforms
from oni_shared.config.source import SourceConfig
from oni_shared.errors import ConfigError, DataError
from oni_shared.schema import Column, Table
from oni_shared.types import parse_type

ABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
CARD = {"op": "mask", "match": "^[0-9]{12}([0-9]{4})$", "pattern": "'****${1}'"}
LEFT = {"when": "state = 'left'"}


def table(type_="varchar(20)", name="t", **keys):
    types = {"id": "integer", "state": "char(4)", "v": type_}
    columns = tuple(Column(name, parse_type(each), False) for name, each in types.items())
    return Table("informix", name, columns, **keys)


def transforms(*rules, name="t"):
    rules = [{"column": "v"} | rule for rule in rules]
    return Transforms(SourceConfig(tables=[{"name": name, "transform": rules}]).tables)


def cast(source, target, value):
    return transforms({"op": "cast", "to": target}).of(table(source)).row({"v": value}, 0x7A0)["v"]


@pytest.mark.parametrize(
    ("type_", "rule", "value", "new_type", "result"),
    [
        ("money(8,2)", {"op": "redact", "value": "0"}, "12.50", "money(8,2)", "0.00"),
        ("date", {"op": "redact"}, "2020-01-01", "date", None),
        ("serial", {"op": "redact", "value": "0"}, 7, "integer", 0),
        ("char(2)", {"op": "redact", "value": "'it''s é'"}, None, "varchar(7,0)", "it's é"),
        ("char(2)", {"op": "redact", "value": "0"}, "ab", "char(2)", "0"),
        ("integer", {"op": "redact", "value": "'***'"}, 7, "varchar(3,0)", "***"),
        ("integer", {"op": "redact", "value": "'*'", "when": "id = 2"}, 7, "varchar(11,0)", "7"),
        ("char(3)", {"op": "hash"}, "abc", "varchar(64,0)", ABC),
        ("char(3)", {"op": "hash"}, None, "varchar(64,0)", None),
        ("lvarchar(300)", {"op": "hash"} | LEFT, "abc", "lvarchar(300)", ABC),
        ("int8", {"op": "hash"}, "7", "varchar(64,0)", hashlib.sha256(b"7").hexdigest()),
        ("smallint", {"op": "hash"}, 7, "varchar(64,0)", hashlib.sha256(b"7").hexdigest()),
        ("byte", {"op": "hash"}, "YWJj", "byte", b64encode(bytes.fromhex(ABC)).decode()),
        (
            "text",
            {"op": "hash", "key": "Jefe"},
            "what do ya want for nothing?",
            "text",
            # RFC 4231, test case 2.
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843",
        ),
        ("char(16)", CARD, "1111222233334444", "varchar(20,0)", "****4444"),
        ("char(16)", CARD, "1111-2222", "varchar(20,0)", None),
        ("char(16)", CARD | {"value": "'?'"}, "1111-2222", "varchar(20,0)", "?"),
        ("char(16)", CARD | {"match": "([[:digit:]]{2})$"}, "a'b12", "varchar(20,0)", "****12"),
        ("char(16)", CARD | {"match": "(x)?b"}, "abc", "varchar(20,0)", "****"),
        ("decimal(5,2)", {"op": "cast", "to": "int"} | LEFT, "3.00", "decimal(5,2)", "3.00"),
        ("varchar(40)", {"op": "cast", "to": "varchar(2)"} | LEFT, "ab", "varchar(40,0)", "ab"),
    ],
)
def test_the_new_type_holds_the_result(type_, rule, value, new_type, result):
    transform = transforms(rule).of(table(type_))
    row = {"id": 1, "state": "left", "v": value}
    assert transform.row(row) == row | {"v": result}
    assert row["v"] == value
    assert str(transform.table.types["v"]) == new_type
    assert transform.table.columns[-1].nullable or result is not None or value is None


@pytest.mark.parametrize(
    ("source", "target", "value", "result"),
    [
        ("integer", "bigint", 5, "5"),
        ("integer", "VARCHAR(20)", -5, "-5"),
        ("integer", "boolean", 1, True),
        ("boolean", "smallint", False, 0),
        ("boolean", "char(1)", True, "t"),
        ("char(9)", "decimal(6,3)", " 1.5", "1.500"),
        ("float", "decimal(4,2)", 0.1, "0.10"),
        ("float", "bigint", 2.0**62, str(2**62)),
        ("decimal(9,1)", "float", "0.1", 0.1),
        ("decimal(9,1)", "decimal(2)", "1200.0", "1200"),
        ("date", "datetime year to minute", "2020-02-29", "2020-02-29 00:00"),
        ("interval day to hour", "interval hour(3) to hour", "-1 02", "-26"),
        ("byte", "blob", "YWJj", "YWJj"),
    ],
)
def test_a_cast_keeps_the_value(source, target, value, result):
    assert repr(cast(source, target, value)) == repr(result)


@pytest.mark.parametrize(
    ("source", "target", "value"),
    [
        ("varchar(9)", "varchar(5)", "secret"),
        ("varchar(9)", "integer", "secret"),
        ("varchar(9)", "date", "secret"),
        ("integer", "smallint", 98765),
        ("integer", "boolean", 98765),
        ("decimal(6,3)", "decimal(6,2)", "1.234"),
        ("decimal(6,3)", "decimal(3)", "1.234"),
        ("bigint", "float", str(2**53 + 1)),
        ("float", "smallfloat", 0.1),
        ("float", "integer", "NaN"),
        ("datetime year to minute", "date", "2020-02-29 00:01"),
    ],
)
def test_a_cast_that_would_lose_something_stops_without_showing_it(source, target, value):
    with pytest.raises(DataError, match=r"informix\.t, column v, LSN 0x7a0") as stopped:
        cast(source, target, value)
    assert str(value) not in str(stopped.value)


def test_rules_run_in_order_and_when_sees_the_untransformed_row():
    transform = transforms(
        {"column": "STATE", "op": "redact", "rename": "status"},
        CARD | LEFT,
        {"op": "mask", "match": "^(.{5})", "pattern": "'${1}'"},
        {"column": "id", "op": "rename", "rename": "n"},
    ).of(table(primary_key=("id",), unique=(("id", "v"),), configured_key=("id",)))
    row = transform.row({"id": 1, "state": "left", "v": "1111222233334444"})
    assert list(row.items()) == [("n", 1), ("status", None), ("v", "****4")]
    assert transform.row({"id": 1, "state": "left"}) == {"n": 1, "status": None}
    assert transform.table.keys == (("n",), ("n", "v"))


def test_values_that_miss_a_mask_are_counted_and_not_shown(caplog):
    transform = transforms(CARD).of(table())
    for _ in range(11):
        transform.row({"v": "secret"})
    assert [record.args[1] for record in caplog.records] == [1, 10]
    assert "secret" not in caplog.text


@pytest.mark.parametrize(
    "keys",
    [{"primary_key": ("id", "v")}, {"unique": (("id",), ("v",))}, {"configured_key": ("v",)}],
)
@pytest.mark.parametrize(
    "rule", [{"op": "redact"}, CARD, {"op": "hash"} | LEFT, {"op": "cast", "to": "integer"}]
)
def test_keys_that_could_collide_are_refused(keys, rule):
    with pytest.raises(ConfigError, match="column v: its transform could give two rows the same"):
        transforms(rule).of(table(**keys))
    assert transforms({"op": "hash"}).of(table(**keys)).table.keys == table(**keys).keys


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"op": "redact", "column": "w"}, "no captured column 'w'"),
        ({"op": "redact", "value": "hidden"}, "SQL's quotes"),
        ({"op": "redact", "value": "0; DROP TABLE t"}, "SQL's quotes"),
        ({"op": "redact", "column": "id", "value": "0.5"}, "rounded"),
        (CARD | {"match": "("}, "not a regular expression"),
        (CARD | {"match": "a"}, "no group 1"),
        ({"op": "cast", "to": "string"}, "not an Informix type"),
        ({"op": "cast", "column": "id", "to": "date"}, "cannot be cast"),
        ({"op": "cast", "to": "text"}, "cannot compare"),
        ({"op": "rename", "rename": "ID"}, "another column"),
        ({"op": "hash", "when": "state = left"}, "`when`.*single quotes"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause(rule, cause):
    with pytest.raises(ConfigError, match=cause):
        transforms(rule).of(table())


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"op": "mask", "match": "a"}, "needs `pattern`"),
        ({"op": "hash", "key": ""}, "`key` is empty"),
        ({"op": "rename", "rename": "w"} | LEFT, "takes no `when`"),
    ],
)
def test_settings_must_suit_the_op(rule, cause):
    with pytest.raises(ValidationError, match=cause):
        transforms(rule)


def test_a_misspelling_does_not_show_a_column():
    for name, column in [("other", "v"), ("*", "w")]:
        with pytest.raises(ConfigError, match="no captured table matches"):
            transforms({"op": "hash", "column": column}, name=name).check([table()])


def test_a_glob_passes_over_tables_without_the_column():
    plain = Table("informix", "plain", table().columns[:1])
    everywhere = transforms({"op": "hash"}, name="*")
    everywhere.check([plain, table()])
    assert everywhere.of(plain).table is plain


@pytest.mark.parametrize(
    ("rule", "result"),
    [
        ({"op": "redact"}, None),
        ({"op": "hash"}, ABC),
        ({"op": "mask", "match": "^(.)", "pattern": "'${1}*'"}, "a*"),
        ({"op": "cast", "to": "varchar(1)"}, "abc"),
    ],
)
def test_a_value_is_hidden_unless_the_condition_is_false(rule, result):
    transform = transforms(rule | {"when": "state <> 'open'"}).of(table())
    assert transform.row({"state": None, "v": "abc"})["v"] == result
    assert transform.row({"state": "open", "v": "abc"})["v"] == "abc"
