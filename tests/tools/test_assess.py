import json
import re
from html.parser import HTMLParser

import pytest

from oni_shared.targets import DIALECT_NAMES

SHOP = """
create table client (id serial primary key, code char(4) not null, mail varchar(40) unique,
  rate decimal(8), since date default today, place varchar(9) default dbservername,
  check (rate > 0) constraint positive, check (rate / 3 < 9) constraint third);
create table log (at date, who int references client, body text);
create table row_map (xmin int primary key);
create index by_since on client (since);
create sequence numbers;
create view recent as select id from client where since > today - 7;
create procedure tidy() end procedure;
create trigger audit insert on client for each row (execute procedure tidy());
grant select on client to clerk
"""
EXPECTED = {
    "table client": "carried",
    "table log": "differs",
    "table row_map": "blocked",
    "column client.id": "differs",
    "column client.code": "differs",
    "column client.mail": "carried",
    "column client.rate": "differs",
    "column log.body": "blocked",
    "key client (id)": "carried",
    "key client (mail)": "differs",
    "index client (since)": "carried",
    "foreign key log (who) to client": "carried",
    "default client.since": "carried",
    "default client.place": "to port",
    "check client positive": "carried",
    "check client third": "to port",
    "view recent": "carried",
    "counter client.id": "carried",
    "procedure tidy": "to port",
    "trigger audit": "to port",
}


@pytest.fixture
def assess(oni):
    return lambda dialect, *more, **given: oni("assess", "--to", dialect, *more, **given).stdout


def by_name(text):
    objects = json.loads(text)["objects"]
    return {f"{o['kind']} {o['name']}".replace("informix.", ""): o for o in objects}


def test_each_object_is_named_with_its_fate(assess):
    found = by_name(assess("postgres", "--json", text=SHOP))
    assert {name: found[name]["fate"] for name in EXPECTED} == EXPECTED
    reasons = {name: " ".join(each["reasons"]) for name, each in found.items()}
    assert "no key" in reasons["table log"]
    assert "'xmin'" in reasons["table row_map"]
    assert "An insert of 0" in reasons["column client.id"]
    assert "recover_unsupported_via_log" in reasons["column log.body"]
    assert "Rights" in reasons["grant select on client to clerk"]


def test_a_live_source_gives_the_same_with_sizes_and_is_not_changed(assess, private_informix):
    for statement in SHOP.split(";"):
        private_informix.execute(statement)
    private_informix.execute("INSERT INTO log (at) SELECT TODAY FROM systables WHERE tabid < 4")
    names = private_informix.query("SELECT tabname FROM systables")
    text = assess("postgres", "--json", config={"source": private_informix.settings})
    found = by_name(text)
    assert {name: found[name]["fate"] for name in EXPECTED} == EXPECTED
    assert found["sequence numbers"]["fate"] == "carried"
    assert "grant on client to clerk" in found
    sizes = {table["name"]: (table["rows"], table["bytes"]) for table in json.loads(text)["tables"]}
    assert sizes["informix.log"] == (3, 2048)
    assert private_informix.query("SELECT tabname FROM systables") == names


def test_the_target_and_the_settings_decide(assess):
    mysql, oracle = (by_name(assess(name, "--json", text=SHOP)) for name in ("mysql", "oracle"))
    assert [
        mysql[n]["fate"] for n in ("column client.id", "table row_map", "sequence numbers")
    ] == [*("carried", "carried", "to port")]
    assert "Empty text is NULL" in oracle["column client.mail"]["reasons"][0]
    renaming = {"column": "xmin", "op": "rename", "rename": "x_min"}
    tables = [
        "*",
        {"name": "log", "columns": ["!body"]},
        {"name": "row_map", "transform": [renaming]},
    ]
    assert "The data can move now" in assess("postgres", config={"source": {"tables": tables}})


def test_tables_that_would_land_on_one_name_are_blocked(assess):
    found = by_name(
        assess("mysql", "--json", text="create table a.t (n int); create table b.t (n int)")
    )
    assert (found["table a.t"]["fate"], found["table b.t"]["fate"]) == ("differs", "blocked")


@pytest.mark.parametrize("dialect", DIALECT_NAMES)
def test_published_schemas_and_an_export_are_assessed(assess, shared_data, dialect):
    files = sorted((shared_data / "informix").rglob("*.sql"))
    assert "27 table(s)" in assess(dialect, *files)
    assert re.match(
        rf"powdemo to {dialect}: 9 table\(s\), 47 row\(s\), [\d.]+ kB",
        assess(dialect, shared_data / "informix/powdemo.exp"),
    )


def test_names_stay_text_and_the_page_needs_no_other_file(assess):
    text = 'create table "<script src=x>\x1b[2J" ("</li><img src=y>" char(1))'
    assert "\x1b" not in assess("postgres", text=text)
    parser, tags, shown = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), shown.append
    parser.feed(page := assess("postgres", "--html"))
    assert "</li><img src=y>" in "".join(shown)
    assert [v for _, given in tags for n, v in given if n in ("src", "href") and v[0] != "#"] == []
    assert "url(" not in page
