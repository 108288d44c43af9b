"""`oni-producer --standby`. The source is the stand-in, not Informix."""

import signal
from itertools import count

from tests.support.fixtures import on
from tests.support.pipeline import wait_until
from tests.support.threads import repeating

pytestmark = on("sqlite")


def test_one_captures_and_another_takes_over_from_the_frozen_and_the_dead(pipeline, informix):
    informix.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    pipeline.config["source"] = informix.settings
    pipeline.kafka |= {"mark_interval_ms": 1000, "properties": {"session.timeout.ms": "3000"}}
    producers, numbers = [pipeline.start("oni-producer", "--standby") for _ in range(3)], count()

    def takeovers():
        return [run.log.count("Taking over") for run in producers]

    def next_one(earlier):
        wait_until(lambda: takeovers() != earlier, "a take-over")
        [run] = (run for run, a, b in zip(producers, earlier, takeovers(), strict=True) if a != b)
        published = len(pipeline.topic.changes()) if sum(earlier) else -1
        run.wait_until(
            lambda: "Capturing" in run.log and len(pipeline.topic.changes()) > published, "changes"
        )
        return run

    first = next_one([0, 0, 0])
    with repeating((lambda: informix.execute("INSERT INTO t VALUES (?)", next(numbers)), 0.05)):
        earlier = takeovers()
        first.process.send_signal(signal.SIGSTOP)
        second = next_one(earlier)
        first.process.send_signal(signal.SIGCONT)
        first.wait_until(lambda: first.log.count("Standing by") == 2, "it to stand by again")
        earlier = takeovers()
        second.process.kill()
        third = next_one(earlier)
    total = next(numbers)
    third.wait_until(lambda: len(pipeline.topic.changes()) >= total, "the rest")
    assert [c["after"] for c in pipeline.topic.changes()] == [f'{{"id":{n}}}' for n in range(total)]
    assert sum(takeovers()) == 3
    for run in producers:
        if run is not second:
            run.stop()


def test_it_refuses_what_a_take_over_would_repeat_or_lack(pipeline):
    pipeline.start("oni-producer", "--standby", "-R").fails("again at each take-over", code=2)
    pipeline.config["target"]["mode"] = ["kafka", "file"]
    pipeline.start("oni-producer", "--standby").fails("target.mode", code=2)
