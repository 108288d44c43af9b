import json
import re

import pytest

from oni_shared.targets import DIALECT_NAMES
from tests.standin import catalog
from tests.support.fixtures import on
from tests.support.targets import TARGETS

on_real_servers = on(*(n for n in ("postgres", "sqlite", "mysql", "mariadb") if n in TARGETS))
LONG = "i" * 70
SHOP = f"""
create table client (id serial(100) primary key, code char(4) not null unique, mail varchar(40));
create unique index sale on client (mail);
create table sale (
  id bigserial, code char(4), client int, day date,
  foreign key (code) references client (code),
  foreign key (client) references client on delete cascade constraint client_pkey);
create index {LONG}1 on sale (day desc, client);
create index {LONG}2 on sale (day, code);
"""


def execute(target, done):
    target.run_script(done.stdout)


def cut_over(target, print_ddl):
    """Create, load and finish the shop, and try its keys. Returns the next two serial values."""
    execute(target, print_ddl())
    target.query("INSERT INTO client VALUES (7, 'a', 'a@x'), (8, 'A', 'b@x')")
    target.query("INSERT INTO sale VALUES (5000, 'a', 7, NULL)")
    finish = print_ddl("--post-load")
    execute(target, finish)
    assert len(set(re.findall(rf"{LONG[:60]}\w*", finish.stdout))) == 2
    with pytest.raises(Exception, match=r"(?i)unique|duplicate"):
        target.query("INSERT INTO client VALUES (9, 'c', 'a@x')")
    if target.name == "sqlite":
        assert (finish.stderr.count("no foreign key"), finish.stderr.count("no counter")) == (2, 2)
        return None
    with pytest.raises(Exception, match=r"(?i)foreign key"):
        target.query("INSERT INTO sale VALUES (1, 'none', 7, NULL)")
    target.query("INSERT INTO client (code) VALUES ('new')")
    target.query("INSERT INTO sale (client) VALUES (8)")
    [following] = target.query("SELECT MAX(client.id), MAX(sale.id) FROM client, sale")
    target.query("DELETE FROM client WHERE id = 8")
    assert target.query("SELECT id FROM sale") == [(5000,)]
    return following


@on_real_servers
def test_counters_from_files_pass_both_their_start_and_the_loaded_rows(oni_ddl, target):
    following = cut_over(target, lambda *options: oni_ddl(target.name, *options, text=SHOP))
    assert following == (None if target.name == "sqlite" else (100, 5001))


@on_real_servers
def test_a_live_source_gives_its_keys_and_counters(oni_ddl, target, private_informix):
    for statement in SHOP.split(";")[:-1]:
        private_informix.execute(statement)
    private_informix.execute("INSERT INTO sale (id) VALUES (9000)")
    config = {"source": private_informix.settings}
    following = cut_over(target, lambda *options: oni_ddl(target.name, *options, config=config))
    assert following == (None if target.name == "sqlite" else (100, 9001))


def test_counters_that_the_source_withholds_come_from_the_loaded_rows(
    oni_ddl, target, private_informix, monkeypatch
):
    monkeypatch.delitem(catalog._TABLES, "sysptnhdr")
    for statement in SHOP.split(";")[:-1]:
        private_informix.execute(statement)
    config = {"source": private_informix.settings}
    assert cut_over(target, lambda *o: oni_ddl(target.name, *o, config=config)) == (9, 5001)


@on_real_servers
def test_published_schemas_are_accepted(oni_ddl, target, shared_data):
    files = sorted((shared_data / "informix").rglob("*.sql"))
    created = oni_ddl(target.name, *files)
    execute(target, created)
    assert len(target.table_names()) == 27
    execute(target, oni_ddl(target.name, "--post-load", *files))
    for stream in (created.stdout, created.stderr):
        assert "iot_data_ts.data is left out: oni cannot carry timeseries" in stream


@pytest.mark.parametrize("dialect", sorted({*DIALECT_NAMES} - {"postgres", "mysql", "mariadb"}))
def test_an_unknown_counter_is_left_to_the_reader(oni_ddl, dialect):
    done = oni_ddl(dialect, "--post-load", text="create table t (id serial(77))")
    assert all(line.startswith("--") for line in done.stdout.splitlines())
    assert "informix.t.id" in done.stderr


def test_two_tables_may_not_land_on_one_name(oni_ddl):
    text = "create table ann.t (a int, b int); create table bob.t (a int); create table u (a int)"
    refused = oni_ddl("postgres", text=text, code=2)
    assert (refused.stdout, "ann.t and bob.t" in refused.stderr) == ("", True)
    sink = {"schemas": {"bob": "b"}, "types": {"ann.t.a": "bigint"}, "tables": {"exclude": ["u"]}}
    source = {"tables": [{"name": "*", "columns": ["!b"]}]}
    assert oni_ddl("postgres", text=text, config={"sink": sink, "source": source}).stdout == (
        'CREATE TABLE "t" (\n  "a" bigint\n);\nALTER TABLE "t" REPLICA IDENTITY FULL;\n\n'
        'CREATE TABLE "b"."t" (\n  "a" INTEGER\n);\nALTER TABLE "b"."t" REPLICA IDENTITY FULL;\n'
    )


def test_a_capture_folder_gives_its_selected_tables(oni_ddl, tmp_path):
    columns = [{"name": "n", "type": "serial"}]
    tables = [
        {"id": i, "owner": "o", "name": f"t{i}", "columns": columns, "key": ["n"]} for i in (1, 2)
    ]
    listing = {"version": 1, "database": "d", "locale": "en_US.819", "tables": tables}
    (tmp_path / "catalog.json").write_text(json.dumps(listing))
    done = oni_ddl("sqlite", config={"source": {"replay": str(tmp_path), "tables": ["t2"]}})
    assert done.stdout == 'CREATE TABLE "t2" (\n  "n" INT NOT NULL,\n  PRIMARY KEY ("n")\n);\n'


def test_another_encoding_must_be_named(oni_ddl):
    text = "create table größe (a int)".encode("latin-1")
    assert "--encoding" in oni_ddl("sqlite", text=text, code=1).stderr
    assert '"größe"' in oni_ddl("sqlite", "--encoding", "latin-1", text=text).stdout


def test_a_name_cannot_break_out_of_a_comment(oni_ddl):
    done = oni_ddl("sqlite", text='create table t (a int, "b\nDROP TABLE x;" json)')
    assert "\n-- DROP TABLE x;" in done.stdout


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_outranks_the_encoding(oni_ddl, codec):
    text = "create table café (n int);"
    marked = oni_ddl("postgres", "--encoding", "latin-1", text=text.encode(codec))
    assert marked.stdout == oni_ddl("postgres", text=text).stdout


def test_a_chosen_type_that_matches_nothing_is_named(oni_ddl):
    types = {"client.mail": "text", "client.mial": "text", "clients.mail": "text"}
    said = oni_ddl("postgres", text=SHOP, config={"sink": {"types": types}}).stderr
    assert said.count("sink.types") == 2
    assert "client.mial matches no column" in said
    assert "clients.mail matches none of the tables" in said
