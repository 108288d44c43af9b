"""`oni verify` beside the real producer and sink. The live source is the stand-in, not Informix."""

import json
import random
from collections import Counter
from contextlib import closing, contextmanager
from threading import Event, Thread

import pytest
import yaml
from click.testing import CliRunner

from oni_shared.config import Config
from oni_shared.errors import OniError
from oni_tools.cli import main
from oni_tools.verify.sources import ServerRows
from tests.support.fixtures import on
from tests.support.verifying import CapturedRows, counts, reports

TABLES = ("account", "note")


def command(pipeline, *arguments):
    path = pipeline.folder / "verify.yml"
    path.write_text(yaml.safe_dump(pipeline.config))
    arguments = ["verify", pipeline.target.name, "-c", str(path), *arguments]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@on("postgres", "mysql", "mariadb")
def test_a_real_export_agrees_once_loaded(pipeline, shared_data):
    folder = shared_data / "informix/powdemo.exp"
    pipeline.config["source"] = {"dbexport": str(folder), "dbdate": "DMY4.", "dbmoney": ","}
    pipeline.replicate()
    result = command(pipeline)
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (
        0,
        "All 9 table(s) agree: 47 row(s).",
    )

    pipeline.target.query("UPDATE bank SET name = 'First National bank'")
    result = command(pipeline, "--json", "--table", "bank")
    [table] = json.loads(result.stdout)["tables"]
    assert result.exit_code == 1
    assert [(row["key"], row["columns"]) for row in table["rows"]] == [
        (
            {"banknr": 1},
            {"name": {"source": "First National Bank", "target": "First National bank"}},
        )
    ]
    assert command(pipeline, "--repair").exit_code == 0
    assert pipeline.target.query("SELECT name FROM bank") == [("First National Bank",)]


@pytest.mark.parametrize("way", ["streamed", "moved", "moved by the last release", "replayed"])
def test_a_target_with_later_rows_is_not_repaired_from_an_export(pipeline, way):
    pipeline.capture.insert(pipeline.capture.table("t", {"id": "integer"}), (1,))
    if way == "replayed":
        archives = str(pipeline.folder / "archives")
        pipeline.config["target"] |= {"mode": "file", "file": {"directory": archives}}
        pipeline.produce().succeeds()
        pipeline.start("oni-sink", "postgres", "replay", archives).succeeds()
    else:
        pipeline.replicate()
    if way.startswith("moved"):
        end = int(pipeline.topic.changes()[-1]["commit_lsn"], 16)
        pipeline.start("oni-producer", "-l", hex(end + 1)).succeeds()
        pipeline.catch_up().succeeds()
    if way == "moved by the last release":
        pipeline.target.query("UPDATE oni_checkpoint SET source_time = NULL")
    pipeline.target.query("INSERT INTO t VALUES (2)")
    config = Config(**pipeline.config)
    assert counts(reports(config, "postgres", CapturedRows(config))["t"]) == {"extra": 1}
    with pytest.raises(OniError, match="since the export"):
        reports(config, "postgres", CapturedRows(config), repair=True)
    assert pipeline.target.query("SELECT count(*) FROM t") == [(2,)]


class Live:
    def __init__(self, pipeline, source):
        self.pipeline, self.source, self.target = pipeline, source, pipeline.target
        pipeline.config["source"] = source.settings
        pipeline.config["threading"] = {"cdc_timeout": 1}
        pipeline.kafka["mark_interval_ms"] = 100
        source.execute("CREATE TABLE account (id INT PRIMARY KEY, n INT)")
        source.execute("CREATE TABLE note (id INT, n INT)")
        self.producer = pipeline.start("oni-producer")
        self.producer.wait_until(lambda: "Capturing" in self.producer.log, "the session")
        for number in range(30):
            self.in_both(source.execute, f"INSERT INTO {{}} VALUES ({number}, 0)")
        self.start_sink()

    def in_both(self, execute, statement):
        for table in TABLES:
            execute(statement.format(table))

    def start_sink(self):
        self.sink = self.pipeline.follow()
        self.sink.wait_until(self.is_equal, "the target to equal the source")

    def is_equal(self):
        return set(TABLES) <= self.target.table_names() and all(
            Counter(self.target.query(query)) == Counter(self.source.query(query))
            for query in (f"SELECT id, n FROM {table}" for table in TABLES)
        )

    def verify(self, after_read=lambda: None, **options):
        """`after_read` runs between each read of the source and that of the target."""

        class Meddling(ServerRows):
            def scan(self, table):
                yield from super().scan(table)
                after_read()

            def by_keys(self, table, keys):
                rows = super().by_keys(table, keys)
                after_read()
                return rows

        config = Config(**self.pipeline.config)
        with closing(Meddling(config, 10)) as rows:
            return reports(config, "postgres", rows, **options)

    def change_a_row(self):
        self.source.execute("UPDATE account SET n = n + 1 WHERE id = 7")
        self.sink.wait_until(self.is_equal, "the change")

    @contextmanager
    def writing(self):
        connection, stop, rng = self.source.connect(), Event(), random.Random(1)
        statements = ("INSERT INTO {0} VALUES ({1}, 0)", "UPDATE {0} SET n = n + 1 WHERE id = {2}")
        statements += ("DELETE FROM {0} WHERE id = {2}",)

        def write():
            connection.execute("SET LOCK MODE TO WAIT 10")
            number = 100
            while not stop.wait(0.01):
                number += 1
                earlier = rng.randint(max(100, number - 20), number)
                for table in TABLES:
                    connection.execute(rng.choice(statements).format(table, number, earlier))

        writer = Thread(target=write)
        writer.start()
        try:
            yield
            assert writer.is_alive()
        finally:
            stop.set()
            writer.join()


@pytest.fixture
def live(pipeline, private_informix):
    return Live(pipeline, private_informix)


def test_damage_is_told_from_changes_on_their_way_and_mended_under_writes(live):
    live.in_both(live.target.query, "UPDATE {} SET n = -1 WHERE id = 1")
    live.in_both(live.target.query, "DELETE FROM {} WHERE id = 2")
    live.in_both(live.target.query, "INSERT INTO {} VALUES (-3, 0)")
    with live.writing():
        found = live.verify(repair=True)
    for report in found.values():
        del report.counts["unsettled"]
    assert counts(found["account"]) == {"changed": 1, "missing": 1, "extra": 1, "repaired": 3}
    assert counts(found["note"]) == {"missing": 2, "extra": 2, "repaired": 4}
    live.sink.wait_until(live.is_equal, "the last writes")
    assert command(live.pipeline).exit_code == 0

    once = [live.change_a_row]
    report = live.verify(lambda: once and once.pop()(), tables=["account"])["account"]
    assert (once, report.agrees) == ([], True)
    live.sink.stop()


def test_a_row_with_a_change_on_its_way_is_neither_judged_nor_written(live, monkeypatch):
    live.sink.stop()
    live.in_both(live.source.execute, "INSERT INTO {} VALUES (50, 0)")
    live.in_both(live.source.execute, "DELETE FROM {} WHERE id = 3")
    # The source's row ends as it began, but the sink has yet to meet both changes.
    live.in_both(live.source.execute, "UPDATE {} SET n = 1 WHERE id = 4")
    live.in_both(live.source.execute, "UPDATE {} SET n = 0 WHERE id = 4")
    live.in_both(live.target.query, "INSERT INTO {} VALUES (-1, 0)")
    live.target.query("UPDATE account SET n = 9 WHERE id = 4")

    found = live.verify(repair=True)
    assert counts(found["account"]) == {"unsettled": 3, "extra": 1, "repaired": 1}
    assert counts(found["note"]) == {"unsettled": 2, "extra": 1, "repaired": 1}
    assert "The sink is not running" in found["note"].notes[0]
    live.start_sink()

    monkeypatch.setattr("oni_tools.verify.comparison.READINGS", 2)
    report = live.verify(live.change_a_row, tables=["account"], repair=True)["account"]
    assert (counts(report), report.agrees) == ({"unsettled": 1}, False)
    assert "changed during each" in report.notes[0]

    live.producer.stop()
    live.source.execute("INSERT INTO note VALUES (60, 0)")
    report = live.verify(tables=["note"], repair=True, wait=0)["note"]
    assert counts(report) == {"unsettled": 1}
    assert "The producer did not pass" in report.notes[0]
    live.sink.stop()
