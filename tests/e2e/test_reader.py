"""`oni_sinks.reading.Reader`, and a Faust app of the user's, on real Kafka."""

import os
import signal
import sys
from threading import Thread

import pytest

from oni_producer import embedding
from oni_sinks import reading
from oni_sinks.reading import OniError, Reader
from tests.support.fixtures import on
from tests.support.pipeline import Run, wait_until
from tests.support.workload import Workload

pytestmark = on("sqlite")


class Kept:
    text = None

    def load(self):
        return self.text

    def save(self, position):
        self.text = position


def numbered(pipeline, count):
    table = pipeline.capture.table("t", {"id": "integer"}, ["id"])
    for number in range(count):
        pipeline.capture.insert(table, (number,))
    pipeline.produce().succeeds()
    return table


def reader(pipeline, **options):
    return Reader(pipeline.config, pipeline.sink["group"], **{"until_caught_up": True} | options)


def number(transaction):
    return next(iter(transaction)).after["id"]


def read(pipeline, until=None, **options):
    seen = []
    with reader(pipeline, **options) as transactions:
        for transaction in transactions:
            seen.append(number(transaction))
            if seen[-1] == until:
                break
    return seen


def test_it_gives_what_the_embedded_stream_does(pipeline):
    pipeline.kafka |= {"batch_records": 7, "max_message_bytes": 20_000}
    Workload(pipeline.capture, seed=3).run(200)
    notes = pipeline.capture.table("notes", {"id": "integer", "body": "lvarchar(32000)"}, ["id"])
    pipeline.capture.insert(notes, *((n, "é" * 15_000) for n in range(20)))
    pipeline.produce(failpoint="producer.before_commit").is_killed()
    pipeline.produce().succeeds()

    def listed(transactions):
        with transactions:
            return [(t.txid, t.committed, t.commit_lsn, len(t), list(t)) for t in transactions]

    assert listed(reader(pipeline)) == listed(embedding.Stream(pipeline.config, Kept()))
    assert (reading.Change, reading.CommittedTransaction) == (
        embedding.Change,
        embedding.CommittedTransaction,
    )


def test_only_a_transaction_that_the_host_is_done_with_is_confirmed(pipeline):
    table = numbered(pipeline, 6)
    assert read(pipeline, until=2) == [0, 1, 2]
    with reader(pipeline) as transactions:
        with pytest.raises(ZeroDivisionError):
            transactions.run(lambda transaction: 1 / (number(transaction) - 4))
        assert list(map(number, transactions)) == [4, 5]
    pipeline.capture.insert(table, (6,))
    pipeline.produce().succeeds()
    assert read(pipeline) == [6]


def test_the_hosts_position_decides_until_an_operator_resets_the_group(pipeline):
    numbered(pipeline, 5)
    kept = Kept()
    with reader(pipeline, checkpoint=kept) as transactions:
        positions = [transaction.position for transaction in transactions]
    kept.text = positions[1]
    assert read(pipeline, checkpoint=kept) == [2, 3, 4]
    assert read(pipeline, checkpoint=kept) == []
    pipeline.reset("--to-earliest", "--execute")
    assert read(pipeline, checkpoint=kept) == [0, 1, 2, 3, 4]
    kept.text = "{}"
    with pytest.raises(OniError, match="not a position"):
        read(pipeline, checkpoint=kept)


def test_a_second_member_stands_by_and_takes_over(pipeline):
    table, seen = numbered(pipeline, 3), []

    def follow(member):
        with member:
            member.run(lambda transaction: seen.append((number(transaction), member)))

    members = [reader(pipeline, until_caught_up=False) for _ in range(2)]
    threads = {member: Thread(target=follow, args=[member]) for member in members}
    for thread in threads.values():
        thread.start()
    try:
        wait_until(lambda: len(seen) >= 3 and pipeline.members() == 2, "both")
        (first := seen[-1][1]).stop()
        threads[first].join()
        pipeline.capture.insert(table, (3,))
        pipeline.produce().succeeds()
        wait_until(lambda: seen[-1][0] == 3, "the other")
    finally:
        for member, thread in threads.items():
            member.stop()
            thread.join()
    assert sorted({n for n, _ in seen}) == [0, 1, 2, 3]


def test_it_stops_at_a_gap_and_at_lost_records(pipeline):
    table = numbered(pipeline, 1)
    pipeline.capture.insert(table, (1,))
    skipped = pipeline.capture.next_lsn()
    pipeline.capture.insert(table, (2,))
    pipeline.capture.save()
    pipeline.start("oni-producer", "-l", hex(skipped)).succeeds()
    for _ in range(2):
        with pytest.raises(OniError, match="left out changes"):
            read(pipeline)
    pipeline.topic.trim()
    with pytest.raises(OniError, match="retention has deleted"):
        read(pipeline)


APP = """
import os
from oni_sinks.app import SinkApp

app = SinkApp({group!r}, {config!r}, until_caught_up="FOLLOWS" not in os.environ)

@app.transactions
async def show(transactions):
    async for transaction in transactions:
        [change] = transaction
        with open("seen", "a") as file:
            print(change.after["id"], file=file)
        assert str(change.after["id"]) != os.environ.get("FAILS_AT"), "the agent's own fault"
"""


def test_a_faust_agent_that_fails_skips_nothing(pipeline, tmp_path):
    table = numbered(pipeline, 5)
    (tmp_path / "mine.py").write_text(
        APP.format(group=pipeline.sink["group"], config=pipeline.config)
    )

    def worker(**variables):
        command = [sys.executable, "-m", "faust", "-A", "mine", "worker"]
        return Run(command, tmp_path / "worker.log", os.environ | variables)

    def seen():
        return list(map(int, (tmp_path / "seen").read_text().split()))

    failing = worker(FAILS_AT="2")
    assert (failing.process.wait(60), seen()) == (1, [0, 1, 2])
    assert "the agent's own fault" in failing.log
    assert (worker().process.wait(60), seen()) == (0, [0, 1, 2, 2, 3, 4])
    following = worker(FOLLOWS="")
    try:
        pipeline.capture.insert(table, (5,))
        pipeline.produce().succeeds()
        following.wait_until(lambda: seen()[-1] == 5, "the new one")
    finally:
        following.process.send_signal(signal.SIGTERM)
    assert (following.process.wait(20), read(pipeline)) == (0, [])
