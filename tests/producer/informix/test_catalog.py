from oni_producer.informix.catalog import read_catalog
from oni_producer.informix.database import captured_columns
from oni_producer.model.selection import select_tables
from oni_shared.types import parse_type
from tests.support import random_values


def tables_of(informix, *statements):
    for statement in statements:
        informix.execute(statement)
    return {table.name: table for table in read_catalog(informix.connection)}


def test_every_type_reads_back_as_it_was_declared(informix):
    families = [
        random_values.PLAIN_TYPES,
        random_values.DATETIME_TYPES,
        ["varchar(255,200)", "decimal(32)", "decimal(32,31)", "text", "byte", "blob", "clob"],
        *(random_values.interval_types(digits) for digits in ("", "(1)", "(9)")),
    ]
    for number, types in enumerate(families):
        columns = ", ".join(f"c{n} {type_}" for n, type_ in enumerate(types))
        table = tables_of(informix, f"CREATE TABLE t{number} ({columns})")[f"t{number}"]
        assert [parse_type(c.type) for c in table.columns] == list(map(parse_type, types))


def test_keys_keep_their_column_order_and_the_best_comes_first(informix):
    [table] = tables_of(
        informix,
        "CREATE TABLE t (a INT NOT NULL, b INT NOT NULL, c INT, d INT NOT NULL, "
        "PRIMARY KEY (b, a))",
        "CREATE UNIQUE INDEX nullable ON t (c)",
        "CREATE UNIQUE INDEX wide ON t (d DESC, a)",
        "CREATE UNIQUE INDEX narrow ON t (d)",
        "CREATE INDEX repeating ON t (a)",
    ).values()
    assert table.key == ("b", "a")
    assert table.unique == (("d",), ("d", "a"), ("c",))
    assert [column.nullable for column in table.columns] == [False, False, True, False]


def test_views_are_left_out_and_raw_tables_are_marked(informix):
    tables = tables_of(
        informix,
        'CREATE TABLE "Odd Name" ("A b" INT)',
        "CREATE RAW TABLE staging (a INT)",
        "CREATE VIEW v AS SELECT a FROM staging",
    )
    assert {name: table.logged for name, table in tables.items()} == {
        "Odd Name": True,
        "staging": False,
    }
    odd = tables["Odd Name"]
    assert (odd.columns[0].name, odd.key) == ("A b", None)
    assert informix.query("SELECT tabname FROM systables WHERE tabid = ?", odd.id) == [(odd.name,)]


def test_cdc_is_asked_only_for_what_it_delivers(informix):
    [listed] = tables_of(
        informix,
        "CREATE TABLE t (id INT PRIMARY KEY, photo BLOB, note TEXT, doc JSON, packed BSON, "
        "place ROW(x INT), tags SET(INT NOT NULL), late INT, later CLOB)",
    ).values()
    assert [c.type for c in listed.columns[3:7]] == ["json", "bson", "row", "set"]
    entry = {"name": "t", "recover_unsupported_via_log": True, "columns": "!late"}
    config = informix.config(tables=[entry])
    table = select_tables([listed], config.source.tables, live=True)[listed.id]
    assert captured_columns(listed, table) == ["id", "photo"]
