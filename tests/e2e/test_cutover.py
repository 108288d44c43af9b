"""A whole database moves under writes. The source is the stand-in, not Informix."""

import json
from collections import Counter
from itertools import count
from random import Random

import pytest

from oni_shared.informix.errors import InformixError
from tests.support.fixtures import on
from tests.support.pipeline import wait_until
from tests.support.schemas import takes
from tests.support.threads import repeating

BOOKS = """
create table client (
  id serial(100) primary key, code varchar(8) not null unique, seat int unique,
  kind char(1) default 'N' not null check (kind in ('N', 'G')), since date default today);
create table invoice (
  id bigserial primary key, code varchar(8) not null, number int,
  total money(10,2) default 0 not null check (total >= 0), note varchar(20) default 'none',
  foreign key (code) references client (code) on delete cascade);
create table line (
  invoice bigint references invoice on delete cascade, place smallint, amount int default 1,
  primary key (invoice, place), check (amount between 1 and 99));
create table visit (day date default today, code varchar(8));
create index by_number on invoice (number desc);
create sequence numbers start 5000 increment 10 nocache;
create view owed (client, invoices, total) as
  select c.id, count(*), sum(i.total) from client c, invoice i where c.code = i.code group by 1;
create view gold as select id, code, kind from client where kind = 'G'
"""
APPLICATION = (
    "INSERT INTO client (code) VALUES ('new')",
    "INSERT INTO client (code, seat) VALUES ('new  ', -1)",
    "INSERT INTO client (code, seat) VALUES ('NEW', -2)",
    "INSERT INTO client (code, seat, kind) VALUES ('odd', -3, 'g')",
    "INSERT INTO client (code, seat, kind) VALUES ('null', -4, NULL)",
    "INSERT INTO invoice (code) VALUES ('new ')",
    "INSERT INTO invoice (code, total) VALUES ('NEW', 12.5)",
    "INSERT INTO invoice (code, total) VALUES ('new', -1)",
    "INSERT INTO invoice (code) VALUES ('nobody')",
    "INSERT INTO line (invoice, place) SELECT id, 1 FROM invoice WHERE code = 'new'",
    "UPDATE line SET amount = 100",
    "UPDATE client SET kind = 'G' WHERE code = 'NEW'",
    "UPDATE client SET code = 'moved' WHERE code = 'new'",
    "DELETE FROM client WHERE code = 'c1'",
    "INSERT INTO visit (code) VALUES ('new')",
)
# A refused insert may or may not use up a number, so only the first new row's is compared.
QUERIES = (
    "SELECT id FROM client WHERE code = 'new'",
    "SELECT id FROM invoice WHERE code = 'new'",
    "SELECT code, seat, kind, since FROM client",
    "SELECT code, number, total, note FROM invoice",
    "SELECT place, amount FROM line",
    "SELECT invoices, total FROM owed",
    "SELECT code FROM gold",
    "SELECT * FROM visit WHERE code = 'new'",
)


class Office:
    """Each call is one transaction."""

    def __init__(self, informix):
        self._connection = informix.connect(autocommit=False)
        self._random, self._numbers = Random(7), count(1)
        self.transactions = 0

    def work(self):
        execute, number = self._connection.execute, next(self._numbers)
        code, other = f"c{number}", f"c{self._random.randint(2, number + 1)}"
        execute("INSERT INTO client (code, seat) VALUES (?, ?)", [code, number])
        execute("INSERT INTO invoice (code, number) VALUES (?, numbers.NEXTVAL)", [f"{code}  "])
        execute("INSERT INTO line SELECT id, 1, 5 FROM invoice WHERE code = ?", [code])
        execute("UPDATE invoice SET total = total + 1.25 WHERE code = ?", [other])
        execute("UPDATE client SET seat = ? - seat WHERE seat >= ?", [2 * number - 1, number - 1])
        if number % 4 == 0:
            execute("DELETE FROM client WHERE code = ?", [other])
        if number % 5 == 0:
            execute("INSERT INTO visit (code) VALUES (?)", [code])
        self._connection.commit()
        self.transactions += 1


@pytest.fixture
def books(pipeline, private_informix):
    for statement in BOOKS.split(";"):
        private_informix.execute(statement)
    pipeline.config["source"] = private_informix.settings | {"snapshot": "initial"}
    pipeline.kafka["mark_interval_ms"] = 100
    return private_informix


def running(pipeline):
    producer, sink = pipeline.start("oni-producer"), pipeline.follow()
    sink.wait_until(lambda: sink.log.count("Loaded") >= 4, "the loads")
    return producer, sink


@pytest.fixture
def command(oni, pipeline):
    return lambda name, *more, code=0: (
        oni(name, pipeline.target.name, *more, config=pipeline.config, code=code).stdout
    )


@pytest.fixture
def cutover(command):
    return lambda *more, code=0: command(
        "cutover", "--execute", "--quiet-for", 0.3, *more, code=code
    )


def source_takes(informix, statement):
    try:
        informix.execute(statement)
    except InformixError:
        return False
    return True


@on("postgres", "mysql", "mariadb")
def test_a_schema_moves_under_writes_and_behaves_as_it_did(
    pipeline, books, oni_ddl, command, cutover
):
    target, office = pipeline.target, Office(books)
    for _ in range(20):
        office.work()
    producer, sink = running(pipeline)
    with repeating((office.work, 0.03)):
        assert "--phase constraints" in command("cutover")
        for phase in ("indexes", "constraints") * 2:
            script = oni_ddl(target.name, "--post-load", "--phase", phase, config=pipeline.config)
            target.run_script(script.stdout)
        done = office.transactions
        sink.wait_until(lambda: office.transactions > done + 20, "more writes")
        assert "not quiet" in cutover(code=1)
    command("verify")
    for _ in range(5):
        office.work()
    report = json.loads(cutover("--json"))
    assert [t["table"] for t in report["tables"] if t["is_whole"]] == ["informix.visit"]
    assert report["position"]["offsets"].keys() == {"0", "1", "2"}
    last = max(int(change["commit_lsn"] or "0", 16) for change in pipeline.topic.changes())
    assert int(report["position"]["commit_lsn"], 16) >= last
    assert ["mysql has none" in each for each in report["left_to_you"]] == [True] * (
        target.name == "mysql"
    )
    assert "Final position" in cutover()
    producer.stop()
    sink.stop()

    assert [takes(target, s) for s in APPLICATION] == [source_takes(books, s) for s in APPLICATION]
    for query in QUERIES:
        assert Counter(target.query(query)) == Counter(books.query(query)), query
    if draw := {"postgres": "nextval('numbers')", "mariadb": "NEXTVAL(numbers)"}.get(target.name):
        following = books.query("SELECT numbers.NEXTVAL FROM sysmaster:sysdual")
        assert target.query(f"SELECT {draw}") == following


def test_it_refuses_until_nothing_is_in_the_way(pipeline, books, oni, command, cutover):
    target, office = pipeline.target, Office(books)
    pipeline.sink["on_error"] = "dead_letter"
    office.work()
    producer, sink = running(pipeline)

    def refuses(words):
        assert words in (said := cutover(code=1)), said
        assert target.query("SELECT pg_get_serial_sequence('client', 'id')") == [(None,)]

    assert "Would read 4 table(s) whole" in command("cutover")
    writer = books.connect(autocommit=False)
    writer.execute("INSERT INTO visit (code) VALUES ('open')")
    refuses("has an open transaction on visit")
    writer.rollback()
    with repeating((lambda: books.query("SELECT numbers.NEXTVAL FROM sysmaster:sysdual"), 0.05)):
        refuses("informix.numbers gave out a number")

    oni("table", "release", "visit")
    refuses("informix.visit is released at the source")
    oni("table", "acquire", "visit")

    target.query("ALTER TABLE client ADD CONSTRAINT mine CHECK (code <> 'c2')")
    office.work()
    refuses("dead letter(s)")
    assert "dead letter(s)" in command("cutover", code=1)
    target.query("ALTER TABLE client DROP CONSTRAINT mine")
    pipeline.start("oni-sink", "postgres", "dead-letters", "retry", "--all").succeeds()

    target.query("UPDATE invoice SET note = 'mine'")
    refuses("--since-last --repair")
    command("verify", "--since-last", "--repair")
    sink.stop()
    office.work()
    refuses("The sink is not running")
    pipeline.follow()
    assert "The target lacks: " in cutover()
    target.query("INSERT INTO client (code, kind) VALUES ('new', 'N')")
    assert target.query("SELECT MAX(id) FROM client") == [(103,)]
    producer.stop()


def test_since_last_reads_only_what_the_topic_shows_a_change_to(pipeline, books, oni, command):
    target, office = pipeline.target, Office(books)
    for _ in range(3):
        office.work()
    running(pipeline)

    def since_last(code=0):
        tables = json.loads(command("verify", "--since-last", "--json", code=code))["tables"]
        return {t["table"][9:]: "whole" if t["is_whole"] else t["source_rows"] for t in tables}

    assert set(since_last().values()) == {"whole"}
    assert set(since_last().values()) == {0}
    target.query("UPDATE client SET kind = 'X' WHERE code = 'c1'")
    assert "cannot see a write made directly to the target" in command("verify", "--since-last")

    books.execute("UPDATE line SET place = 2 WHERE invoice = 1")
    books.execute("DELETE FROM line WHERE invoice = 2")
    books.execute("INSERT INTO visit (code) VALUES ('x')")
    wait_until(lambda: target.query("SELECT 1 FROM visit"), "the changes")
    target.query("INSERT INTO line VALUES (1, 1, 1), (2, 1, 1)")
    for _ in range(2):
        assert command("verify", "--since-last", code=1).count("  extra") == 2
    target.query("DELETE FROM line WHERE amount = 1")
    assert since_last() == {"client": 0, "invoice": 0, "line": 3, "visit": 0}

    command("verify", "--table", "client", code=1)
    assert since_last(code=1)["client"] == "whole"
    command("verify", "--repair")
    books.execute("TRUNCATE TABLE line")
    oni("table", "release", "visit")
    assert since_last() == {"client": 0, "invoice": 0, "line": "whole", "visit": "whole"}


def test_an_export_alone_is_cut_over(pipeline, shared_data, oni_ddl, command, cutover):
    folder = shared_data / "informix/powdemo.exp"
    pipeline.config["source"] = {"dbexport": str(folder), "dbdate": "DMY4.", "dbmoney": ","}
    pipeline.replicate()
    command("verify")
    report = json.loads(cutover("--json"))
    assert (report["is_done"], any(t["is_whole"] for t in report["tables"])) == (True, False)
    pipeline.reset("--to-earliest", "--execute")
    pipeline.catch_up().succeeds()
    assert command("verify", "--since-last").count("Read whole") == 9
