import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
import yaml
from click.testing import CliRunner
from confluent_kafka.admin import AdminClient

from oni_producer.model.position import Load
from oni_shared.config import Config
from oni_tools.cli import main
from oni_tools.topic import status
from oni_tools.topic.screen import screen
from tests.support.fixtures import on

pytestmark = on("sqlite")
NASTY = "a\x1b[2J\x9b\n\u202eb"


@pytest.fixture
def oni(pipeline):
    def run(*arguments, code=0):
        path = pipeline.folder / "own.yml"
        path.write_text(yaml.safe_dump(pipeline.config))
        result = CliRunner().invoke(main, [*arguments, "-c", str(path)], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return run


def fill(pipeline, count):
    tables = [
        pipeline.capture.table(n, {"n": "integer", "v": "varchar(40,0)"}, ["n"]) for n in "abcd"
    ]
    for n in range(count):
        pipeline.capture.insert(tables[n % 4], (n, NASTY))
    pipeline.produce().succeeds()
    return tables


def test_status_counts_records_and_not_marks(pipeline, oni, monkeypatch):
    assert "Start oni-producer" in oni("status", code=1)
    pipeline.kafka["batch_records"] = 10
    tables = fill(pipeline, 80)

    def group():
        [found] = json.loads(oni("status", "--json"))["groups"]
        return found

    behind = group()
    assert (behind["lag_records"], behind["members"], behind["lag_is_estimate"]) == (80, [], False)
    assert 0 < behind["retention_seconds_left"] <= 168 * 3600
    with monkeypatch.context() as patch:
        patch.setattr(status, "MOST_COUNTED", 12)
        estimated = group()
    assert estimated["lag_is_estimate"]
    assert 60 <= estimated["lag_records"] <= 100

    sink = pipeline.follow()
    sink.wait_until(lambda: group()["lag_records"] == 0, "the sink")
    assert (group()["members"], group()["lag_seconds"]) == (["127.0.0.1"], 0)
    sink.stop()
    pipeline.capture.insert(tables[0], (100, ""), (101, ""))
    pipeline.produce().succeeds()
    assert group()["lag_records"] == 2
    assert group()["lag_seconds"] < 30
    assert "Published 82 changes in 81 transactions" in oni("status")

    config = Config(**pipeline.config)
    real = status.read_checkpoints(config.kafka)
    stored, entries = real.state()
    position = replace(stored.position, load=Load("*", ("informix.a",), rows=7))
    loading = replace(stored, position=position), entries
    for age, words in ((-60, "alive"), (60, "SILENT")):
        history = SimpleNamespace(
            state=lambda: loading, written=real.written - age, rows_loaded=dict
        )
        monkeypatch.setattr(status, "read_checkpoints", lambda _, found=history: found)
        text = "\n".join(screen(status.read_status(config)))
        assert words in text
        assert "informix.a for every group: 7 rows sent" in text


def test_tail_is_ordered_safe_and_leaves_no_trace(pipeline, oni, kafka_brokers):
    pipeline.kafka["include_sql"] = False
    tables = fill(pipeline, 1200)
    whole = ("tail", "--from-beginning", "--until-caught-up")
    text = oni(*whole, "--json")
    rows = [json.loads(line)["after"] for line in text.splitlines()]
    assert rows == [{"n": n, "v": NASTY} for n in range(1200)]
    sql = oni(*whole, "--table", "B*", "--dialect", "mysql")
    assert sql.count("INSERT INTO `b`") == sql.count("INSERT") == 300
    assert (text + sql).replace("\n", "").isprintable()
    assert oni("tail", "--until-caught-up") == ""
    said = pipeline.start("oni", *whole, "--table", "aa", "--table", "informix.B").succeeds().log
    assert "--table 'aa' matches no table of the topic so far. Did you mean a?" in said
    assert said.count("matches no") == 1

    command = [sys.executable, "-m", "oni_tools", *whole, "-c", pipeline.folder / "own.yml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"-- transaction 1,")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)

    following = pipeline.start("oni", "tail", "-v")
    following.wait_until(lambda: "Reading" in following.log, "its start")
    with pipeline.capture.begin() as transaction:
        transaction.update(tables[0], (0, NASTY), (0, "it's"))
    pipeline.produce().succeeds()
    following.wait_until(lambda: following.output.endswith(";\n"), "the change")
    assert following.output.splitlines()[1:] == [
        r"UPDATE a SET n = 0, v = 'it''s' WHERE n = 0 AND v = 'a\u001b[2J\u009b\u000a\u202eb';"
    ]
    admin = AdminClient({"bootstrap.servers": kafka_brokers})
    groups = admin.list_consumer_groups().result().valid
    assert [each for each in groups if pipeline.topic.name in each.group_id] == []
