import itertools
import re
import signal
import time
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka.admin import AdminClient

from oni_shared.types import parse_type
from oni_tools.demo.capture import encode
from oni_tools.doctor.assumptions import TRIALS, UNTRIABLE, try_assumptions
from oni_tools.doctor.extremes import EXTREMES, OBJECTS
from oni_tools.doctor.scratch import Scratch
from tests.standin import ddl
from tests.standin.schema import Table
from tests.standin.tokens import SqlError
from tests.support.cdc_records import BEGINTX, split
from tests.support.cdc_values import encode_value
from tests.support.fixtures import on
from tests.support.informix import ANSI, BUFFERED
from tests.support.recordings import assert_replays
from tests.support.targets import TARGETS


def scratch_name(run):
    return "oni_doctor_" + run.output.partition("named oni_doctor_")[2][:8]


def left_in_kafka(brokers, run):
    admin = AdminClient({"bootstrap.servers": brokers})
    groups = [each.group_id for each in admin.list_consumer_groups().result().valid]
    return [n for n in [*admin.list_topics(timeout=10).topics, *groups] if scratch_name(run) in n]


def source_tables(informix):
    return {n.strip() for (n,) in informix.query("SELECT tabname FROM systables WHERE tabid > 99")}


def ended(run):
    code = run.process.wait(90)
    assert "Traceback" not in run.log, run.log
    return code


@pytest.fixture
def live(pipeline, informix):
    informix.execute("CREATE TABLE books (n INTEGER PRIMARY KEY)")
    pipeline.config["source"] = informix.settings | {"tables": ["books"]}
    return pipeline


def test_generated_bytes_equal_those_of_the_independent_encoder():
    for spelling, values in EXTREMES.items():
        for value in (*values, None):
            ours = encode(parse_type(spelling), value, "utf-8")
            assert ours == encode_value(spelling, value), (spelling, value)


def test_a_live_round_trip_reaches_three_targets_and_leaves_nothing(
    live, informix, kafka_brokers, mariadb_url, unique_name, tmp_path
):
    with closing(TARGETS["mariadb"](mariadb_url, unique_name)) as mariadb:
        live.config["target"] |= {"mariadb": mariadb.settings, "sqlite": {"path": "new.db"}}
        run = live.start("oni", "doctor", "--round-trip", "-v")
        assert ended(run) == 0, run.output
        assert mariadb.table_names() == live.target.table_names() == set()
    assert run.output.count(f"All {len(EXTREMES | OBJECTS)} types came through") == 3
    assert source_tables(informix) == {"books"}
    assert left_in_kafka(kafka_brokers, run) == []
    assert [*tmp_path.glob("*.db*"), *tmp_path.glob("oni_doctor*")] == []
    for settings in (informix.settings, mariadb.settings, live.target.settings):
        assert settings["password"] not in run.output + run.log
    report = run.output.partition("Report to send us")[2]
    assert "psycopg 3" in report
    assert "MariaDB" in report
    assert [word for word in (unique_name, "books", "127.0.0.1") if word in report] == []


@on("informix")
def test_a_strict_server_is_examined_and_recorded(pipeline, standin, private_database, tmp_path):
    standin.traits.timeout_number = "zero"
    books = private_database(locale="en_US.utf8", mode=ANSI)
    books.execute("CREATE TABLE books (n INTEGER PRIMARY KEY)")
    pipeline.config["source"] = books.settings
    run = pipeline.start("oni", "doctor", "--round-trip", "--record", tmp_path / "sent")
    numbers = itertools.count()
    while run.process.poll() is None:
        books.execute("INSERT INTO books VALUES (?)", next(numbers))
        time.sleep(0.05)
    assert ended(run) == 0, run.output
    report = (tmp_path / "sent" / "report.txt").read_text()
    assert report in run.output
    assert (report.count(" held"), report.count("could not be tried")) == (len(TRIALS), 2)
    assert "Types not tried: decimal(32)." in report
    assert source_tables(books) == {"books"}
    changes = assert_replays(tmp_path / "sent")
    stream = (tmp_path / "sent" / "stream.cdc").read_bytes()
    assert [kind for kind, _ in split(stream)].count(BEGINTX) == changes
    assert books.name not in (tmp_path / "sent" / "catalog.json").read_text()
    pipeline.start("oni", "doctor", "--round-trip", "--record", tmp_path / "sent").fails(
        "not empty", code=2
    )


def test_an_assumption_that_is_wrong_or_cannot_be_tried_is_told_apart(
    private_informix, monkeypatch
):
    monkeypatch.setattr(Table, "count_writes", lambda *_: None)
    monkeypatch.setattr(ddl, "_storage_options", refusing_intervals(ddl._storage_options))
    scratch = Scratch(private_informix.config().source, "oni_doctor_test")
    verdicts = {outcome.claim: outcome.verdict for outcome in try_assumptions(scratch)}
    scratch.remove()
    assert {claim: verdicts[claim] for claim in TRIALS if verdicts[claim] != "held"} == {
        "sysptnhdr counts a write at once": "did not hold",
        "A session captures a fragment for a new interval": "could not be tried",
    }
    assert source_tables(private_informix) == set()


def refusing_intervals(read_options):
    def read(engine, tokens, table):
        read_options(engine, tokens, table)
        if table.interval:
            raise SqlError(-26453)

    return read


def test_the_manual_lists_each_assumption():
    manual = (Path(__file__).parents[2] / "docs" / "informix.md").read_text().replace("`", "")
    assert [claim for claim in (*TRIALS, *UNTRIABLE) if f"| {claim} |" not in manual] == []


def test_all_of_a_sources_problems_come_in_one_run(pipeline, standin, private_database):
    source = private_database(mode=BUFFERED)
    source.execute("CREATE RAW TABLE staging (n INT PRIMARY KEY)")
    source.execute("CREATE TABLE letters (n INT PRIMARY KEY, body TEXT, scan BYTE)")
    source.execute("CREATE TABLE journal (n INT)")
    standin.remove_syscdcv1()
    hidden = [{"column": "ssn", "op": "hash"}]
    pipeline.config["source"] = source.settings | {
        "tables": ["*", "!jornal", {"name": "letters", "transform": hidden}]
    }
    run = pipeline.start("oni", "doctor")
    assert ended(run) == 1
    lines = run.output.splitlines()
    faults = ("syscdcv1.sql", "RAW table", "column body", "column scan", "'!jornal'", "'ssn'")
    for verdict, expected in (("FAIL", faults), ("warn", ("buffered log", "informix.journal"))):
        found = [line for line in lines if line.startswith(f"{verdict}  source")]
        assert [sum(words in line for line in found) for words in expected] == [1] * len(found)


def test_the_producers_check_lists_tables_without_a_key_and_writes_nothing(live, informix):
    informix.execute("CREATE TABLE journal (n INT)")
    del live.config["source"]["tables"]
    run = live.start("oni-producer", "-t", "auto").succeeds()
    assert re.search(r"Without a key: \w+\.journal\..*snapshot_lock_seconds", run.log)
    assert source_tables(informix) == {"books", "journal"}


def test_a_planted_fault_is_found_a_refusal_passes_and_the_users_rows_stay(pipeline, kafka_brokers):
    table = pipeline.capture.table("books", {"n": "integer"}, ["n"])
    pipeline.capture.insert(table, [1])
    pipeline.replicate()
    target = pipeline.target
    target.query(
        """CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS
             $$ BEGIN NEW.v = trunc(NEW.v, 1); RETURN NEW; END $$;
           CREATE FUNCTION plant() RETURNS event_trigger LANGUAGE plpgsql AS $$
           DECLARE t text := (SELECT min(object_identity) FROM pg_event_trigger_ddl_commands()
                              WHERE object_type = 'table');
                   v text := (SELECT format_type(atttypid, atttypmod) FROM pg_attribute
                              WHERE attrelid = t::regclass AND attname = 'v');
           BEGIN
             IF v = 'numeric(16,2)' THEN EXECUTE 'CREATE TRIGGER s BEFORE INSERT ON ' || t
               || ' FOR EACH ROW EXECUTE FUNCTION spoil()';
             ELSIF v = 'numeric(32,0)' THEN EXECUTE 'ALTER TABLE ' || t || ' ALTER v TYPE integer';
             END IF;
           END $$;
           CREATE EVENT TRIGGER plant ON ddl_command_end WHEN TAG IN ('CREATE TABLE')
             EXECUTE FUNCTION plant()"""
    )

    def contents():
        return {n: sorted(target.query(f"SELECT * FROM {n}")) for n in target.table_names()}

    before = contents()
    run = pipeline.start("oni", "doctor", "--round-trip")
    assert ended(run) == 1
    report = [" ".join(line.split()) for line in run.output.partition("send us --")[2].split("\n")]
    assert [line for line in report if "FAIL" in line] == [
        "money(16,2) FAIL: '99999999999999.99' differs after inserts with a key"
    ], run.output
    assert "decimal(32,0) ok: 2 of 4 values refused by name" in report
    assert contents() == before
    assert left_in_kafka(kafka_brokers, run) == []
    assert len(pipeline.topic.changes()) == 1


@on("sqlite")
def test_ctrl_c_removes_everything(live, informix, kafka_brokers):
    run = live.start("oni", "doctor", "--round-trip")
    run.wait_until(lambda: any("doctor" in n for n in live.target.table_names()), "a table")
    assert len(source_tables(informix)) > 1
    run.process.send_signal(signal.SIGINT)
    assert ended(run) == 1
    assert "Report" not in run.output
    assert (source_tables(informix), live.target.table_names()) == ({"books"}, set())
    assert left_in_kafka(kafka_brokers, run) == []


def test_each_failure_gets_a_fix_and_hides_no_other(live):
    live.config["source"]["password"] = "wrong-secret-1"
    live.config["target"] |= {
        "postgres": live.target.settings | {"password": "wrong-secret-2"},
        "mariadb": {"database": "d", "password": "${ONI_TEST_NOT_SET}"},
        "sqlite": {"path": "absent/replica.db"},
    }
    run = live.start("oni", "doctor", "-v")
    assert ended(run) == 1
    assert "Failed: config, source, postgres, sqlite." in run.output
    for words in ("Export it", "source.password", "target.postgres", "Create it", "ok    kafka"):
        assert words in run.output
    assert "wrong-secret" not in run.output + run.log
