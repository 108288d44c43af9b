import pytest

from oni_shared.errors import OniError
from oni_shared.schema_change import Drop, Rename
from oni_shared.sql.ddl import read_ddl
from oni_shared.sql.ddl_changes import AddColumn, ModifyColumn
from oni_shared.sql.ddl_model import ColumnDefinition, Default, ForeignKey, Index, Reference

DBSCHEMA = """
DBSCHEMA Schema Utility       INFORMIX-SQL Version 14.10.FC9
{ TABLE "ann".item row size = 9 }
{ unload file name = item_00100.unl number of rows = 12 }
create raw table "ann".item (
    id serial8(500) not null constraint "ann".n1,
    desc character varying(20, 4) default 'it''s; ok' check (desc <> ')'),
    note text in table,
    tags set(integer not null),
    primary key (id) constraint "ann".pk,
    unique (desc) constraint "ann".off disabled
) with crcols fragment by expression (id < 5) in d1, remainder in d2
  extent size 16 next size 16 lock mode row;
create dba procedure "ann".p(n int) returning int;
  define x int; create table inner_one (a int);
  if n > 0 then return 1; end if;
end procedure document "a; b";
create function f(int) returning int external name "f.so" language c;
create temp table scratch (a int) with no log;
create index on_scratch on scratch (a);
create table line (item int8, n int, code char(2), up int8 references item);
create unique cluster index "ann".by_code on line (code, n desc) using btree in d1;
create index by_f on line (f(n));
alter table line add constraint (foreign key (item) references "ann".item
    on delete cascade constraint "ann".fk filtering without error);
create trigger t insert on line for each row (execute procedure p(1));
create view v (a) as select n from line;
grant select on line to "public" as "ann"
"""


def read(text):
    return read_ddl(text, "x.sql")


def test_dbschema_output_gives_its_tables_and_counts_the_rest():
    schema = read(DBSCHEMA)
    item, line = schema.definitions
    assert (item.unload, line.unload) == (("item_00100.unl", 12), None)
    assert item.columns == [
        ColumnDefinition("id", "serial8", False, serial_start=500),
        ColumnDefinition("desc", "character varying(20, 4)", default=Default("text", "it's; ok")),
        ColumnDefinition("note", "text"),
        ColumnDefinition("tags", "set(integer not null)"),
    ]
    assert (list(item.table.types), item.table.keys) == (["id", "desc", "note"], (("id",),))
    assert line.indexes == [Index("by_code", ("code", "n"), "unique index", ("n",))]
    assert line.foreign_keys == [
        ForeignKey("", ("up",), Reference("ann", "item"), ("id",)),
        ForeignKey("fk", ("item",), Reference("ann", "item"), ("id",), cascades=True),
    ]
    kinds = "disabled constraint,procedure,function,temp table,special index"
    assert schema.passed_over == dict.fromkeys(f"{kinds},trigger,grant".split(","), 1)
    assert (len(item.checks) + len(line.checks), len(schema.views)) == (1, 1)
    assert ["line 23" in note and "by_f" in note for note in schema.notes] == [True]


@pytest.mark.parametrize(
    "saved",
    ["\ufeff" + DBSCHEMA, DBSCHEMA.replace("\n", "\r\n"), DBSCHEMA.replace("create", "CREATE")],
    ids=["bom", "crlf", "capitals"],
)
def test_the_way_a_file_is_saved_changes_nothing(saved):
    assert read(saved) == read(DBSCHEMA)


@pytest.mark.parametrize("kind", ["large", "SMALL", "raw large", "raw small", "standard large"])
def test_a_table_may_name_its_size(kind):
    assert read(DBSCHEMA.replace("raw table", f"{kind} table")) == read(DBSCHEMA)


def test_a_boolean_may_have_its_length():
    [table] = read("create table t (ok boolean(1), bad boolean(2))").definitions
    assert [column.type and str(column.type) for column in table.columns] == ["boolean", None]


@pytest.mark.parametrize(
    "banner",
    [
        "DBSCHEMA Schema Utility       INFORMIX-SQL Version 15.0.0.0",
        "Copyright IBM Corporation 1996, 2004 All rights reserved\r",
        "Copyright (C) Informix Software, Inc., 1984-1998",
        "Software Serial Number AAA#B000000",
        "dbexport completed",
        "Database selected.",
    ],
)
def test_a_banner_may_stand_anywhere_but_in_a_string(banner):
    one, two = (
        f"create table a (s lvarchar default '\n{banner}\n');",
        "create table b (\nCopyright int\n)",
    )
    schema = read("\n".join((banner, one, banner, two, banner)))
    assert schema == read(f"\n{one}\n\n{two}")
    assert banner in schema.definitions[0].columns[0].default.text
    assert schema.definitions[1].columns[0].name == "copyright"


@pytest.mark.parametrize(
    ("definition", "default"),
    [
        ("decimal(5,2) default 1,50", ("number", "1.50")),
        ("decimal(5,2) default '1,50'", ("number", "1.50")),
        ("decimal(5,2) default -,5", ("number", "-0.5")),
        ("money default -$1.50 not null", ("number", "-1.50")),
        ("int default 1", ("number", "1")),
        ('char(4) default "1,50"', ("text", "1,50")),
        ("date default TODAY", ("function", "today")),
        ("datetime year to day default current year to day", ("function", "current year to day")),
        ("interval day(3) to hour default interval(-1 02) day(3) to hour", ("temporal", "-1 02")),
        ("int default null", None),
    ],
)
def test_a_default_keeps_its_value(definition, default):
    first, second = read(f"create table t (a {definition},b int)").definitions[0].columns
    assert (first.default, second.name) == (default, "b")


def test_alterations_are_listed_and_applied():
    schema = read("""
        create table t (a int primary key, b int not null unique, c int, d int);
        create table child (a int references t, b int references t (b));
        create index by_c on t (c, d);
        alter table t add (e date before b), drop c, modify (b bigint), lock mode (row);
        rename column t.a to id; rename table t to u;
        alter table ann.elsewhere drop (x)""")
    table, child = schema.definitions
    assert [(c.name, c.type_text, c.nullable) for c in table.columns] == [
        ("id", "int", False), ("e", "date", True), ("b", "bigint", True), ("d", "int", True),
    ]  # fmt: skip
    assert table.indexes == [Index("", ("id",), "primary key")]
    assert child.foreign_keys == [ForeignKey("", ("a",), Reference("informix", "u"), ("id",))]
    (_, first), (_, rename), _, undefined = schema.alterations
    assert first == (
        AddColumn(ColumnDefinition("e", "date"), before="b"),
        Drop("c"),
        ModifyColumn(ColumnDefinition("b", "bigint")),
    )
    assert rename == (Rename("a", "id"),)
    assert undefined == (("ann", "elsewhere"), (Drop("x"),))
    assert "ann.elsewhere" in schema.notes[0]


def test_what_is_dropped_is_gone():
    [table] = read("""
        create table t (x int); drop table t;
        create table t (a int, b int, unique (a) constraint one); create unique index i on t (b);
        create table if not exists t (y int);
        alter table t drop constraint one; drop index i""").tables
    assert (list(table.types), table.keys) == (["a", "b"], ())


def test_a_typed_table_inherits_fields_and_keys():
    _, staff = read("""
        create row type person_t (id int not null);
        create row type staff_t (pay money) under person_t;
        create table person of type person_t (primary key (id));
        create table staff of type staff_t under person""").tables
    assert (list(staff.types), staff.key) == (["id", "pay"], ("id",))


def test_an_ansi_database_has_no_floating_decimal_and_may_repeat_a_name():
    tables = read("""create database d with log mode ansi;
        create table ann.t (a decimal(5)); create table "bob".t (a decimal)""").tables
    assert [(table.full_name, str(table.types["a"])) for table in tables] == [
        ("ANN.t", "decimal(5,0)"),
        ("bob.t", "decimal(16,0)"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("create table t (a int\nb int)", "expected ',' or '\\)', found 'b'"),
        ("create table t (a int)\ncreate table u (a int)", "semicolon is missing"),
        ("grant dba to ann\ncreate table u (a int)", "semicolon is missing"),
        ("\ncraete table t (a int)", "expected an SQL statement"),
        ("\ncreate tabel t (a int)", "expected TABLE"),
        ("\ncreate procedure p(); create table t (a int);", "no END PROCEDURE"),
        ("\ncreate table t (a int, primary key (b))", "no column 'b'"),
        ("\ncreate table t (a int, A int)", "two columns"),
        ("create table t (a int);\ncreate table t (b int)", "defined twice"),
        ("\ncreate table t of type r", "row type r"),
        ("\n{ create table t (a int)", "never closed"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(text, cause):
    with pytest.raises(OniError, match=f"^x.sql, line 2: .*{cause}"):
        read(text)


def test_a_file_that_is_cut_anywhere_gives_tables_or_a_message():
    outcomes = set()
    for length in range(0, len(DBSCHEMA), 3):
        try:
            outcomes.add(len(read(DBSCHEMA[:length]).tables))
        except OniError:
            outcomes.add("refused")
    assert outcomes == {0, 1, 2, "refused"}


@pytest.mark.parametrize(
    ("path", "tables", "keyed", "columns", "not_carried"),
    [
        ("debezium-types/types.sql", 6, 6, 38, []),
        ("informixcdc/informixcdc.sql", 2, 2, 5, []),
        ("informixcdc/informixcdc_test.sql", 1, 0, 20, []),
        ("informix-iot/iot_db.sql", 2, 1, 6, ["timeseries(iot_data_t)"]),
        ("pool-doctors/create_db.sql", 7, 0, 51, []),
        ("powdemo.exp/powdemo.sql", 9, 9, 35, []),
    ],
)
def test_published_schemas_are_read_whole(shared_data, path, tables, keyed, columns, not_carried):
    schema = read((shared_data / "informix" / path).read_text())
    found = [column for table in schema.definitions for column in table.columns]
    assert (len(schema.tables), sum(bool(table.key) for table in schema.tables)) == (tables, keyed)
    assert (len(found), schema.notes) == (columns, [])
    assert [column.type_text for column in found if not column.type] == not_carried


def test_a_dbexport_names_each_unload_file(shared_data):
    folder = shared_data / "informix/powdemo.exp"
    schema = read((folder / "powdemo.sql").read_text())
    unloads = [table.unload for table in schema.definitions]
    assert {unload.file for unload in unloads} == {path.name for path in folder.glob("*.unl")}
    assert (sum(unload.rows for unload in unloads), schema.delimiter) == (47, "|")
    assert sum(len(table.foreign_keys) for table in schema.definitions) == 6
