from datetime import date, datetime, timedelta
from decimal import Decimal

import informix_db
import pytest
from informix_db.converters import IntervalYM

from tests.standin.client import Client

VALUES = {
    "smallint": -32767,
    "int8": -(2**63) + 1,
    "bigint": 2**63 - 1,
    "float": 0.1,
    "smallfloat": 0.5,
    "decimal(32,4)": Decimal("-1234567890123456789012345678.0123"),
    "decimal(10)": Decimal("0.00012"),
    "money(10,2)": Decimal("9.99"),
    "date": date(1, 1, 1),
    "datetime year to fraction(5)": datetime(2024, 2, 29, 1, 2, 3, 456780),
    "datetime year to minute": datetime(2024, 2, 29, 1, 2),
    "interval day(3) to fraction(3)": -timedelta(days=100, seconds=61, milliseconds=5),
    "interval year to month": IntervalYM(43),
    "boolean": True,
    "char(5)": "é",
    "varchar(20)": "it's",
    "lvarchar(400)": "x" * 301,
    "text": "long " * 999,
    "byte": bytes(range(256)) * 9,
}


@pytest.mark.parametrize(("spelling", "value"), VALUES.items(), ids=list(VALUES))
def test_a_bound_value_and_null_come_back_unchanged(server, sql, spelling, value):
    server.traits.takes_bound_null_object = True
    sql(f"create table t (id serial primary key, v {spelling})")
    sql("insert into t values (0, ?)", value)
    sql("insert into t (v) values (?)", None)
    assert sql("select * from t order by id") == [(1, value), (2, None)]
    if spelling not in ("text", "byte"):
        assert sql("select id from t where v = ?", value) == [(1,)]


def test_decimals_sort_and_add_up_by_value(sql):
    sql("create table t (v decimal(20,2))")
    for value in ("10", "9.5", "-100", "123456789012345678.01"):
        sql(f"insert into t values ({value})")
    assert sql("select first 2 v::lvarchar from t where v > -5 order by v") == [
        ("9.50",),
        ("10.00",),
    ]
    assert sql("select sum(v), count(*), min(v) from t") == [
        (Decimal("123456789012345597.51"), 4, -100)
    ]


def test_uncommitted_changes_are_locked_or_hidden(server, sql):
    other = Client(server)
    sql("create table t (id int primary key, v int)")
    sql("insert into t values (1, 1)")
    for statement in ("begin work", "update t set v = 2", "insert into t values (2, 2)"):
        sql(statement)
    assert other.error("select * from t") == other.error("select v from t where id = 2") == -244
    assert other("select * from t where id > 2") == []
    other("set isolation to committed read last committed")
    assert other("select * from t") == [(1, 1)]
    assert other.error("delete from t where id = 1") == -244
    sql("commit work")
    assert other("select * from t order by 1") == [(1, 2), (2, 2)]


def test_an_ansi_reader_keeps_its_locks_until_it_commits(server, sql):
    for statement in ("create database a with log mode ansi", "create table t (id int)", "commit"):
        sql(statement)
    other = Client(server, "a")
    other("select * from t, systables")
    assert other.error("begin work") == -535
    assert sql.error("insert into t values (1)") == -271
    assert sql.error("create table u (id int)") == -211
    other("commit")
    assert sql("insert into t values (1)") == 1


def test_keys_are_enforced_at_once_or_at_commit(sql):
    sql("create table p (id int primary key, n int not null)")
    sql("create table c (id int references p)")
    sql("insert into p values (1, 1)")
    assert sql.error("insert into p values (1, 1)") == -268
    assert sql.error("insert into p (id) values (2)") == -391
    assert sql.error("insert into c values (2)") == -691
    for statement in ("begin", "set constraints all deferred", "insert into c values (2)"):
        sql(statement)
    sql("update p set id = 2")
    sql("commit")
    assert sql.error("delete from p") == -692


def test_merge_updates_and_inserts(sql):
    sql("create table t (id int primary key, v varchar(9))")
    for key, value in ((1, "a"), (1, "b"), (2, "c")):
        sql(
            "merge into t using (select ?::int id, ?::varchar(9) v from sysmaster:sysdual) s"
            " on t.id = s.id when matched then update set t.v = s.v"
            " when not matched then insert (id, v) values (s.id, s.v)",
            key,
            value,
        )
    assert sql("select * from t order by id") == [(1, "b"), (2, "c")]


def test_the_catalog_follows_ddl(sql):
    sql('create table "Bob".t (a int, b char(3), gone date, primary key (b, a))')
    sql("insert into t values (1, 'x', today)")
    sql("alter table t add (c datetime year to fraction(5) before b), drop (gone)")
    sql("alter table t modify (a decimal(12,3) not null)")
    sql("rename column t.c to d")
    assert sql(
        "select colname, coltype, collength from informix.syscolumns c, systables t"
        " where t.tabid = c.tabid and owner = 'Bob' order by colno"
    ) == [("a", 261, 0x0C03), ("d", 10, 0x130F), ("b", 256, 3)]
    assert sql(
        "select part1, part2, part3 from sysconstraints c join sysindexes i"
        " on i.idxname = c.idxname where constrtype = 'P'"
    ) == [(3, 1, 0)]
    assert sql("select * from t") == [(1, None, "x")]


def test_every_system_table_can_be_read(sql):
    sql("create table p (id int default 1 primary key) fragment by round robin in a, b")
    sql("create table c (id int references p)")
    sql("create trigger g insert on c for each row (delete from p)")
    sql("begin")
    sql.capture("oni:informix.c", "id")
    for database, names in {
        "oni": "xtdtypes references defaults fragments triggers objstate",
        "sysmaster": "databases dbslocale logs ptnhdr tabnames dri trans txptab sessions env",
        "syscdcv1": "cdcerrcodes cdcsess cdctabs cdcvers",
    }.items():
        for name in names.split():
            assert sql(f"select * from {database}:sys{name}"), name


def test_a_database_opens_only_in_its_own_locale(server):
    japanese = Client(server, None, "ja_jp.utf8")
    japanese("create database j with log")
    japanese("create table t (v varchar(9))")
    japanese("insert into t values (?)", "日本語")
    assert japanese("select v, length(v) from t") == [("日本語", 9)]
    with pytest.raises(informix_db.Error, match="-23197"):
        Client(server, "j")


def test_smart_large_objects_travel_as_files(sql):
    content = bytes(range(251)) * 400
    sql("create table t (b blob)")
    cursor = sql.connection.cursor()
    cursor.write_blob_column("insert into t values (BLOB_PLACEHOLDER)", content)
    assert cursor.read_blob_column("select b from t") == content


def test_a_wrong_password_is_refused(server):
    with pytest.raises(informix_db.OperationalError, match="rejected"):
        Client(server, password="wrong")
