"""Defaults, checks, views, sequences and keys, on the real servers."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pytest

from oni_shared.targets import DIALECT_NAMES
from tests.support.fixtures import on
from tests.support.schemas import takes

on_servers = on("postgres", "mysql", "mariadb")
COLUMNS = "n int, d decimal(8,2), c char(4), v varchar(9), day date, at datetime year to second"
CHECKS = {
    "n > 0 and n <= 10": ("n", ["1", "10", "NULL"], ["0", "11"]),
    "n not between -1 and 1": ("n", ["2"], ["-1"]),
    "n * n < 5000000000": ("n", ["70000"], ["80000"]),
    "mod(n, 2) = 0 or abs(n) = 1": ("n", ["-4", "-1"], ["-3"]),
    "d / 100 >= 0.015": ("d", ["1.5"], ["1.49"]),
    "round(d) = trunc(d)": ("d", ["1.49"], ["1.5", "-1.5"]),
    "c in ('a', \"B  \")": ("c", ["'a'", "'B'", "'a '"], ["'A'", "'b'"]),
    "v <> ''": ("v", ["'x'"], ["''", "'  '"]),
    "v >= 'a'": ("v", ["'a'", "'é'"], ["'Z'", "'_'"]),
    "v = upper(v)": ("v", ["'AB'"], ["'Ab'"]),
    "v like 'a\\_%'": ("v", ["'a_b'"], ["'axb'", "'A_b'"]),
    "v matches '[A-C]?%*'": ("v", ["'Bx%'", "'Cx%y'"], ["'bx%'", "'Bxy'"]),
    "c matches '*x'": ("c", ["'ax'"], ["'xa'"]),
    "length(v) <= 2": ("v", ["'ab  '", "'é'"], ["'abc'", "'éa'"]),
    "v <> 'it''s $$ \\'": ("v", ["'its'"], []),
    "nvl(v, 'x') <> 'x'": ("v", ["'y'"], ["NULL", "'x '"]),
    "day > '12/31/1999'": ("day", ["'2000-01-01'"], ["'1999-12-31'"]),
    "year(day + 1) = 2024": ("day", ["'2023-12-31'"], ["'2024-12-31'"]),
    "at >= datetime(2020-01-01 10:00) year to minute": (
        "at",
        ["'2020-01-01 10:00:00'"],
        ["'2020-01-01 09:59:59'"],
    ),
    "case when n > 5 then 'big' else 'small' end = 'big'": ("n", ["6"], ["5"]),
}


def given(request, text, informix):
    """The keywords that have `oni ddl` read this from a file, or from a live catalog."""
    if request == "file":
        return {"text": text}
    for statement in filter(str.strip, text.split(";")):
        informix.execute(statement)
    return {"config": {"source": informix.settings}}


@on_servers
def test_a_check_takes_and_refuses_what_it_did(migrate, target):
    text = "".join(f"create table t{n} ({COLUMNS}, check ({c}));" for n, c in enumerate(CHECKS))
    assert "no check" not in migrate(text)
    for n, (check, (column, taken, refused)) in enumerate(CHECKS.items()):
        insert = f'INSERT INTO t{n} ("{column}") VALUES ({{}})'.format
        assert [v for v in (*taken, *refused) if takes(target, insert(v))] == taken, check


@pytest.mark.parametrize(
    ("check", "why"),
    [
        ("n / 3 > 1", "rounds a quotient"),
        ("day > '01/02/2003'", "DBDATE"),
        ("c[1,2] = 'ab'", "by bytes"),
        ("my_rule(n) = 1", "MY_RULE() has no exact translation"),
        ("n = v", "compares"),
        ("v like 'a_'", "padding"),
        ("(" * 70 + "n = 1" + ")" * 70, "nested"),
    ],
)
def test_a_check_that_cannot_be_exact_is_named_and_left_as_a_comment(oni_ddl, check, why):
    text = f"create table t ({COLUMNS}, check ({check}) constraint mine)"
    script, warnings = oni_ddl("postgres", "--post-load", text=text)
    assert re.search(f"informix.t mine: no check: .*{re.escape(why)}", warnings)
    assert f"-- CHECK ({check})" in script
    assert all(line.startswith("--") for line in script.splitlines())


DEFAULTS = """create table t (id int, n int default -7 not null, d money(8,2) default 1.50,
    f float default 0.25, c char(4) default ' ', v varchar(20) default 'it''s 100% \\ $$',
    long lvarchar(30000) default 'é', b boolean default 't', day date default today,
    fixed date default '1999-12-31', who char(32) default user,
    at datetime year to minute default current year to minute,
    clock datetime hour to second default current hour to second,
    then datetime year to second default datetime(2001-02-03 04:05:06) year to second,
    place varchar(128) default dbservername)"""


@on_servers
@pytest.mark.parametrize("origin", ["file", "server"])
def test_an_insert_gets_the_defaults(migrate, target, private_informix, origin):
    warnings = migrate(**given(origin, DEFAULTS, private_informix))
    assert re.findall(r"t\.(\w+): no default", warnings) == ["place"]
    target.query("INSERT INTO t (id) VALUES (1)")
    [(*fixed, at, clock, then, _)] = target.query("SELECT * FROM t")
    assert fixed == [
        *(1, -7, Decimal("1.50"), 0.25, "", "it's 100% \\ $$", "é", True),
        *(date.today(), date(1999, 12, 31), "oni"),
    ]
    assert (at.second, abs(datetime.now() - at) < timedelta(minutes=2)) == (0, True)
    assert isinstance(clock, time | timedelta)
    assert then == datetime(2001, 2, 3, 4, 5, 6)
    assert not takes(target, "INSERT INTO t (n) VALUES (NULL)")


@on_servers
def test_not_null_reaches_a_column_that_was_made_without_it(oni_ddl, target):
    target.query("CREATE TABLE t (n BIGINT, body TEXT)")
    text = "create table t (n int not null, body clob not null)"
    target.run_script(oni_ddl(target.name, "--phase", "constraints", text=text).stdout)
    inserts = [f"INSERT INTO t VALUES ({row})" for row in ("NULL, 'x'", f"{2**40}, NULL")]
    assert [takes(target, insert) for insert in inserts] == [False, True]
    target.query("DELETE FROM t")
    target.run_script(oni_ddl(target.name, "--phase", "counters").stdout)
    assert not takes(target, inserts[1])


TABLES = """create table client (id int primary key, code varchar(6) unique, name char(8));
    create table sale (client int, code varchar(6), amount decimal(8,2), day date);"""
ROWS = (
    "INSERT INTO client VALUES (1, 'AB ', 'Ada'), (2, 'ab', 'Bob'), (3, NULL, 'Cy')",
    "INSERT INTO sale VALUES (1, 'AB', 1.5, '2024-02-28'), (1, 'AB  ', 2, '2024-03-01'), "
    "(2, 'ab', 4, NULL)",
)
VIEWS = {
    "select x0.id, x0.code || '|' from \"informix\".client x0 where x0.name < 'a'": [
        (1, "AB |"),
        (2, "ab|"),
        (3, None),
    ],
    "select c.id, count(*) from client c, sale s where c.code = s.code group by 1": [
        (1, 2),
        (2, 1),
    ],
    "select c.id, s.amount from client c, outer sale s where c.id = s.client and s.amount > 3": [
        (1, None),
        (2, 4),
        (3, None),
    ],
    "select trim(code), sum(amount) from sale group by 1 having count(*) > 1": [("AB", 3.5)],
    "select id, decode(id, 1, 'a', 'b') from client where id not in (select client from sale)": [
        (3, "b")
    ],
    "select max(day) - min(day), count(distinct code) from sale": [(2, 2)],
    "select id, 0 from client where id = 1 union select client, 0 from sale": [(1, 0), (2, 0)],
    "select a, b from v1 where b > 1": [(1, 2)],
}


@on_servers
def test_a_view_gives_the_rows_that_it_did(migrate, target):
    views = "".join(f"create view v{n} (a, b) as {query};" for n, query in enumerate(VIEWS))
    assert "no view" not in migrate(TABLES + views, *ROWS)
    for n, (query, rows) in enumerate(VIEWS.items()):
        assert target.query(f"SELECT a, b FROM v{n} ORDER BY a") == rows, query


@on_servers
def test_a_live_catalog_gives_long_views_and_checks_whole(migrate, target, private_database):
    informix = private_database(locale="en_US.utf8")
    words = ", ".join(f"'é é{n}'" for n in range(60))
    text = f"""create table t (v varchar(9) check (v in ({words})));
        create view shown (w) as select v from t where v in ({words}) and v <> 'é é7'"""
    assert "[WARNING]" not in migrate(**given("server", text, informix))
    values = [f"é é{n}" for n in range(61)]
    assert [v for v in values if takes(target, f"INSERT INTO t VALUES ('{v}')")] == values[:60]
    assert len(target.query("SELECT w FROM shown")) == 59


def test_a_view_over_what_does_not_move_is_named(oni_ddl):
    text = f"""{TABLES} create view odd as select weekday(day) w from sale;
        create view over_odd as select * from odd; create view secret as select name from client;
        create view unwanted as select id from client"""
    transform = [{"column": "name", "op": "redact"}]
    source = {"tables": [{"name": "client", "transform": transform}, "sale"]}
    config = {"source": source, "sink": {"tables": {"exclude": ["unwanted"]}}}
    script, warnings = oni_ddl("postgres", "--post-load", text=text, config=config)
    assert re.findall(r"informix.(\w+): no view: (.*)\.", warnings) == [
        ("odd", "WEEKDAY() has no exact translation"),
        ("over_odd", "odd is not in the target"),
        ("secret", "the column name is transformed"),
    ]
    assert "-- CREATE VIEW informix.odd as select weekday(day)" in script
    assert "OR REPLACE" not in script


@on("postgres", "mariadb")
def test_a_sequence_goes_on_from_its_next_value_and_never_back(
    migrate, oni_ddl, target, private_informix
):
    text = """create table t (n int); create sequence up start 10 increment 5 nocache;
        create sequence down increment -1 nocache; create sequence cached;
        create sequence ring maxvalue 2 cycle nocache"""
    config = given("server", text, private_informix)
    names = ("up", "down", "cached", "ring")
    for name in names * 2:
        private_informix.execute(f"INSERT INTO t VALUES ({name}.NEXTVAL)")
    migrate(**config)

    def draw():
        form = "nextval('{}')" if target.name == "postgres" else "NEXTVAL({})"
        return target.query(f"SELECT {', '.join(map(form.format, names))}")[0]

    assert draw() == (20, -3, 21, 1)
    target.run_script(oni_ddl(target.name, "--phase", "counters").stdout)
    assert draw() == (25, -4, 22, 2)


def test_a_sequence_in_a_file_starts_where_the_file_leaves_it(oni_ddl):
    text = "create table t (n int); create sequence s start 5; alter sequence s restart with 90;"
    script, warnings = oni_ddl("postgres", "--post-load", text=text)
    assert ("START WITH 90" in script, "The source may be further" in warnings) == (True, True)
    assert "mysql has none. Its next value is 90" in oni_ddl("mysql", "--post-load").stderr


KEYS = """create table parent (code varchar(6) primary key, region char(2), n int,
      unique (n, region));
    create table child (id int primary key, code varchar(6) references parent on delete cascade,
      region varchar(2), n int, foreign key (region, n) references parent (region, n));"""
PADDED = (
    "INSERT INTO parent VALUES ('AB', 'x', 1), ('CD  ', 'y', 1)",
    "INSERT INTO child VALUES (1, 'AB  ', 'x ', 1), (2, 'CD', NULL, NULL), (3, 'CD  ', NULL, 1)",
)


def assert_keys_overlook_trailing_blanks(target):
    assert target.query("SELECT code FROM child ORDER BY id") == [("AB  ",), ("CD",), ("CD  ",)]
    statements = {
        "INSERT INTO child (id, code) VALUES (4, 'AB ')": True,
        "INSERT INTO child (id, code) VALUES (5, 'ab')": False,
        "INSERT INTO parent (code) VALUES ('AB ')": False,
        "INSERT INTO parent (code) VALUES ('ab')": True,
        "INSERT INTO parent (code) VALUES ('seventh')": False,
        "DELETE FROM parent WHERE code = 'CD'": True,
    }
    assert {statement: takes(target, statement) for statement in statements} == statements
    assert target.query("SELECT id FROM child ORDER BY id") == [(1,), (4,)]


@on_servers
def test_a_foreign_key_holds_across_trailing_blanks(migrate, target):
    assert "[WARNING]" not in migrate(KEYS, *PADDED)
    assert_keys_overlook_trailing_blanks(target)


@on_servers
def test_a_foreign_key_that_minded_blanks_is_replaced(oni_ddl, target):
    target.run_script(oni_ddl(target.name, text=KEYS).stdout)
    target.query(
        "ALTER TABLE child ADD CONSTRAINT child_code_fkey "
        "FOREIGN KEY (code) REFERENCES parent (code)"
    )
    target.run_script(oni_ddl(target.name, "--phase", "constraints").stdout)
    for statement in PADDED:
        target.query(statement)
    assert_keys_overlook_trailing_blanks(target)


@on_servers
@pytest.mark.parametrize("phases", ["indexes constraints counters", "counters constraints indexes"])
def test_phases_run_twice_and_in_any_order(oni_ddl, target, phases):
    text = f"{KEYS} create table t (n int, id serial(50), code varchar(6) references parent)"
    target.run_script(oni_ddl(target.name, text=text).stdout)
    for statement in (*PADDED, "INSERT INTO t (n, id) VALUES (1, 0), (2, -3), (3, 7)"):
        target.query(statement)
    for phase in phases.split() * 2:
        target.run_script(oni_ddl(target.name, "--post-load", "--phase", phase).stdout)
    target.query("INSERT INTO t (n) VALUES (4)")
    assert target.query("SELECT id FROM t ORDER BY n") == [(0,), (-3,), (7,), (50,)]
    assert_keys_overlook_trailing_blanks(target)


@pytest.mark.parametrize("dialect", DIALECT_NAMES)
def test_every_dialect_adds_each_object_or_names_it(oni_ddl, dialect):
    views = "".join(f"create view v{n} (a, b) as {query};" for n, query in enumerate(VIEWS))
    checks = ", ".join(f"check ({c}) constraint ck{n}_" for n, c in enumerate(CHECKS))
    text = f"{TABLES}{views}{DEFAULTS}; create table u ({COLUMNS}, {checks}); create sequence sq"
    script, warnings = oni_ddl(dialect, "--post-load", text=text)
    made = re.sub("(?m)^--.*", "", script).lower()
    for name in ("sq", *(f"ck{n}_" for n in range(len(CHECKS))), "v0", "v7"):
        assert bool(re.search(rf"\b{name}\b", made)) != (f"{name}: no " in warnings), name
