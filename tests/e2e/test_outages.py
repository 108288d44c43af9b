"""A sink waits out any outage, and stops where Kafka no longer has what it needs."""

import re
import time
from contextlib import closing
from operator import eq
from pathlib import Path

import pytest

from tests.support.fixtures import on
from tests.support.proxy import Proxy

POLL_INTERVAL_SECONDS = 3
WIDE_ROWS = 4000
WIDE_TEXT = "x" * 25_000


@pytest.fixture
def proxy(pipeline):
    pipeline.config["buffering"] = {"target_check_seconds": 0.5}
    with closing(Proxy.before(pipeline.target.settings)) as proxy:
        yield proxy


@pytest.fixture
def item(pipeline):
    table = pipeline.capture.table("item", {"id": "integer"})
    pipeline.capture.insert(table, (1,))
    pipeline.produce().succeeds()
    return table


def follow_item(pipeline, item):
    sink = pipeline.follow()
    sink.wait_until(lambda: pipeline.target.rows(item), "the first row")
    sink.wait_until(lambda: eq(*pipeline.positions()), "its offsets")
    return sink


def megabytes(run):
    status = Path(f"/proc/{run.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


def test_a_long_outage_is_spent_in_the_group_and_in_bounded_memory(pipeline, proxy, item):
    pipeline.kafka["properties"] = {
        "session.timeout.ms": "2000",
        "max.poll.interval.ms": f"{POLL_INTERVAL_SECONDS}000",
    }
    sink = follow_item(pipeline, item)
    wide = pipeline.capture.table("wide", {"id": "integer", "body": "lvarchar(25000)"})
    for number in range(WIDE_ROWS):
        pipeline.capture.insert(wide, (number, WIDE_TEXT))

    proxy.down()
    sink.wait_until(lambda: "Unhealthy: postgres is offline since" in sink.log, "the idle probe")
    memory = megabytes(sink)
    # Each row travels as an image and as SQL: 200 MB in all.
    pipeline.produce().succeeds()
    time.sleep(POLL_INTERVAL_SECONDS + 1)
    assert megabytes(sink) - memory < 100
    assert pipeline.members() == 1
    proxy.up()

    sink.wait_until(lambda: "wide" in pipeline.target.table_names(), "the backlog")
    count = "SELECT count(*), count(DISTINCT id) FROM wide"
    sink.wait_until(lambda: pipeline.target.query(count)[0][1] == WIDE_ROWS, "all the backlog")
    assert sink.stop().log.count("Applying partitions") == 1
    assert "Healthy again" in sink.log
    assert pipeline.target.query(count) == [(WIDE_ROWS, WIDE_ROWS)]


@on("mariadb")
def test_a_sink_starts_and_goes_on_while_the_target_is_away(pipeline, proxy, item):
    proxy.down()
    sink = pipeline.follow()
    for outage in (1, 2):
        sink.wait_until(lambda n=outage: sink.log.count("Unhealthy: mariadb") == n, "a warning")
        pipeline.capture.insert(item, (1,))
        pipeline.produce().succeeds()
        proxy.up()
        sink.wait_until(lambda n=outage: pipeline.target.rows(item).total() > n, "the rows")
        proxy.down()
    sink.stop()
    pipeline.assert_rows(item, (1,), (1,), (1,))


def test_retention_is_foretold_and_never_skipped(pipeline, proxy, item):
    sink = follow_item(pipeline, item)
    proxy.down()
    pipeline.capture.insert(item, (2,))
    pipeline.produce().succeeds()
    pipeline.topic.configure({"retention.ms": "5000"})

    sink.wait_until(lambda: "Retention has deleted unread" in sink.log, "the deletion")
    assert "Retention may delete unread records" in sink.log.partition("Retention has deleted")[0]
    pipeline.topic.configure({"retention.ms": "-1"})
    pipeline.capture.insert(item, (3,))
    pipeline.produce().succeeds()
    proxy.up()
    sink.fails("retention has deleted records unread", "reset")
    pipeline.assert_rows(item, (1,))

    assert "Skipped records will never" in pipeline.reset("--to-earliest", "--execute")
    assert "are left out" in pipeline.catch_up().succeeds().log
    pipeline.assert_rows(item, (1,), (3,))


def test_a_re_created_topic_stops_the_sink_whether_shorter_or_longer(pipeline, item):
    sink = follow_item(pipeline, item)
    pipeline.topic.delete()
    pipeline.topic.create(3)
    sink.fails("re-created")

    pipeline.kafka["batch_records"] = 1
    for number in range(2, 9):
        pipeline.capture.insert(item, (number,))
    pipeline.produce().succeeds()
    pipeline.catch_up().fails("re-created")
    pipeline.assert_rows(item, (1,))

    pipeline.target.query("DELETE FROM item")
    assert "nothing applied yet" in pipeline.reset("--to-earliest", "--execute")
    pipeline.catch_up().succeeds()
    pipeline.assert_rows(item, *[(number,) for number in range(1, 9)])


def test_a_join_that_the_broker_refuses_names_the_setting(pipeline, item):
    pipeline.produce().succeeds()
    pipeline.sink["session_timeout_ms"] = 2_000_000
    pipeline.kafka["properties"] = {"max.poll.interval.ms": "2000000"}
    pipeline.follow().fails("sink.session_timeout_ms", "group.max.session.timeout.ms")
