"""After any reset of the group, a full or an emptied target ends equal to the source."""

import re
import subprocess
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from oni_sinks.cli import main
from oni_sinks.commands.reset import reset
from tests.conftest import CHECKOUT
from tests.support.ledger_workload import DDL, LedgerWorkload


@pytest.fixture
def workload(pipeline):
    """Replicated. Transactions of over four changes span marks."""
    pipeline.kafka["batch_records"] = 4
    pipeline.sink["batch_records"] = 10
    for statement in DDL:
        pipeline.target.query(statement)
    workload = LedgerWorkload(pipeline.capture, seed=2)
    workload.run(90)
    pipeline.replicate()
    assert all(workload.expected().values())
    return workload


def kafka_reset(pipeline, *how, partition=""):
    scope = ["--group", pipeline.sink["group"], "--topic", pipeline.topic.name + partition]
    tool = [CHECKOUT / "scripts/stack", "kafka-tool", "consumer-groups"]
    before = pipeline.positions()
    subprocess.run([*tool, *scope, "--reset-offsets", *how, "--execute"], check=True)
    assert pipeline.positions() != before


def empty(target):
    for table in ("audit", "posting", "account"):
        target.query(f"DELETE FROM {table}")


def reprocessed_from(run):
    return int(re.search(r"reprocessing marks (\d+) to", run.log)[1])


def marks(pipeline):
    """Partition 0's marks, from number 1 on."""
    return [r for r in pipeline.topic.records() if r["op"] == "mark" and r["partition"] == 0]


def test_resets_by_kafkas_own_tool(pipeline, workload):
    changes = pipeline.topic.changes()
    inside = next(c for c in changes[len(changes) // 2 :] if c["index"] == 4)
    kafka_reset(pipeline, "--to-offset", str(inside["offset"]), partition=f":{inside['partition']}")
    start = marks(pipeline)[reprocessed_from(pipeline.catch_up().succeeds()) - 1]
    assert (start["seq"], start["index"]) == (inside["seq"] - 1, start["count"])
    pipeline.assert_replicated(workload)

    written = sorted(message.timestamp()[1] for message in pipeline.topic.messages())
    middle = datetime.fromtimestamp(written[len(written) // 2] / 1000, UTC)
    kafka_reset(pipeline, "--to-datetime", f"{middle:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z")
    assert 0 < reprocessed_from(pipeline.catch_up().succeeds()) < len(marks(pipeline)) - 1
    pipeline.assert_replicated(workload)

    empty(pipeline.target)
    kafka_reset(pipeline, "--to-earliest")
    assert reprocessed_from(pipeline.catch_up().succeeds()) == 0
    pipeline.assert_replicated(workload)


@pytest.mark.parametrize(
    ("target", "is_emptied"), [("postgres", True), ("mariadb", False)], indirect=["target"]
)
def test_a_kill_in_mid_reprocess_changes_nothing(pipeline, workload, is_emptied):
    if is_emptied:
        empty(pipeline.target)
    pipeline.reset("--to-earliest", "--execute")
    pipeline.catch_up("sink.before_commit:6").is_killed()
    assert not pipeline.is_replicated(workload)
    workload.run(20)
    pipeline.replicate()
    pipeline.assert_replicated(workload)


def test_the_command_previews_refuses_and_resets(pipeline, workload):
    changes, all_marks = pipeline.topic.changes(), marks(pipeline)
    inside = next(c for c in changes[len(changes) // 2 :] if c["index"] == 4)
    start = [m for m in all_marks if m["seq"] < inside["seq"]][-1]
    later = sum(change["seq"] >= inside["seq"] for change in changes)
    moment = datetime.fromtimestamp(inside["committed"], UTC)
    before = pipeline.positions()
    number = all_marks.index(start) + 1

    sink = pipeline.follow()
    preview = pipeline.reset("--to-datetime", f"{moment:%Y-%m-%d %H:%M:%S}")
    assert f"To:    mark {number}, after transaction {start['seq']}," in preview
    assert re.search(rf"Records +{later} +0\n", preview), preview
    assert "add --execute" in preview

    sink.wait_until(lambda: "Applying partitions" in sink.log, "the sink to join")
    command = ("oni-sink", "postgres", "reset", "--to-earliest", "--execute")
    pipeline.start(*command).fails("has running sinks", "127.0.0.1", "Stop them")
    sink.stop()
    assert pipeline.positions() == before

    pipeline.reset("--to-lsn", f"0x{inside['commit_lsn']}", "--execute")
    assert reprocessed_from(pipeline.catch_up().succeeds()) == number
    pipeline.assert_replicated(workload)

    state = workload.expected()
    workload.run(10)
    pipeline.produce().succeeds()
    skipped = len(pipeline.topic.changes()) - len(changes)
    preview = pipeline.reset("--to-datetime", "2999-01-01", "--execute")
    assert re.search(rf"Records +0 +{skipped}\n\nSkipped records will never", preview), preview
    assert "are left out" in pipeline.catch_up().succeeds().log
    assert {table: pipeline.target.rows(table) for table in state} == state != workload.expected()


@pytest.mark.parametrize("text", ["2026-03-01 13:30", "2026-03-01T14:30+01:00", "20260301T1330Z"])
def test_a_time_is_in_utc_unless_it_says_otherwise(text):
    context = reset.make_context("reset", ["--to-datetime", text])
    assert context.params["to_datetime"] == datetime(2026, 3, 1, 13, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Give one of"),
        (["--to-earliest", "--to-lsn", "0"], "Give one of"),
        (["--to-datetime", "01/03/2026"], "write it like 2026-03-01T14:30"),
        (["--to-lsn", "56:2e018"], "hexadecimal like"),
        (["--to-lsn", ""], "hexadecimal like"),
        (["--to-lsn", "-5"], "an LSN lies between 0"),
    ],
)
def test_bad_usage_is_refused(arguments, words):
    result = CliRunner().invoke(main, ["postgres", "reset", *arguments])
    assert result.exit_code == 2
    assert words in result.output
