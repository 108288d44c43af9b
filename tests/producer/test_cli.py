import os
import signal
import socket

import pytest

from tests.support.fixtures import on

pytestmark = on("sqlite")


@pytest.fixture
def commits(pipeline):
    """The commit LSNs of three transactions in the saved capture."""
    people = pipeline.capture.table("people", {"id": "integer"}, key=["id"])
    lsns = [pipeline.capture.insert(people, (n,)) for n in range(3)]
    pipeline.capture.save()
    return lsns


@pytest.fixture
def dead_address():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def test_a_run_needs_no_mode_nor_the_sinks_secrets_and_ends_with_a_summary(pipeline, commits):
    del pipeline.config["target"]["mode"]
    pipeline.config["target"]["postgres"] = {"database": "dw", "password": "${ONI_NOT_SET}"}
    pipeline.kafka["acks"] = 1
    log = pipeline.produce().succeeds().log
    assert "acks is raised to all" in log
    assert "[INFO] Published 3 changes in 3 transactions" in log.splitlines()[-1]
    assert [int(change["commit_lsn"], 16) for change in pipeline.topic.changes()] == commits


def test_each_way_to_move_the_position_starts_an_epoch(pipeline, commits):
    pipeline.produce().succeeds()
    pipeline.start("oni-producer", "-l", hex(commits[1] + 1)).succeeds()
    pipeline.start("oni-producer", "-R").succeeds()
    pipeline.config["logging"]["clean_restart"] = True
    pipeline.produce().succeeds()
    assert [(change["epoch"], change["overlap"]) for change in pipeline.topic.changes()] == [
        *[(1, False)] * 3, (2, True), *[(3, True)] * 3, *[(4, True)] * 3,
    ]  # fmt: skip


@pytest.mark.parametrize("name", ["TERM", "INT"])
def test_a_signal_ends_the_run_cleanly_after_a_whole_transaction(pipeline, name):
    notes = pipeline.capture.table("notes", {"text": "lvarchar(30000)"})
    for _ in range(3):
        pipeline.capture.insert(notes, *[["x" * 30_000]] * 6)
    pipeline.capture.save()
    pipeline.produce(f"producer.started:1:{name}").succeeds()
    assert len(pipeline.topic.changes()) == 6
    pipeline.produce().succeeds()
    assert [change["seq"] for change in pipeline.topic.changes()][::6] == [1, 2, 3]


def test_a_kafka_transaction_that_timed_out_is_published_again_once(pipeline, commits):
    pipeline.kafka |= {"transaction_timeout_ms": 1000, "batch_ms": 60_000}
    run = pipeline.produce("producer.before_commit:1:STOP")
    os.waitid(os.P_PID, run.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    # Readers see this only once the broker has aborted the transaction before it.
    offset = pipeline.topic.send(b'{"op": "mark"}', partition=0)
    run.wait_until(
        lambda: offset in [m.offset() for m in pipeline.topic.messages() if m.partition() == 0],
        "the abort",
    )
    run.process.send_signal(signal.SIGCONT)
    assert "will resume" in run.succeeds().log
    assert [change["seq"] for change in pipeline.topic.changes()] == [1, 2, 3]


@pytest.mark.usefixtures("commits")
def test_an_unreachable_broker_is_an_error_at_start_up(pipeline, dead_address):
    pipeline.kafka |= {"brokers": dead_address, "flush_timeout_ms": 500}
    pipeline.produce().fails(dead_address, "target.kafka")


@pytest.mark.usefixtures("commits")
@pytest.mark.parametrize(
    ("change", "word"),
    [
        (lambda target: target.pop("kafka"), "brokers:"),
        (lambda target: target["kafka"].update(properties={"no.such": "1"}), "no.such"),
        (lambda target: target["kafka"].update(table_groups=["p*", "*e"]), "informix.people"),
    ],
    ids=["no-kafka", "property", "groups"],
)
def test_a_configuration_that_cannot_be_honoured_is_refused(pipeline, change, word):
    change(pipeline.config["target"])
    pipeline.produce().fails(word, code=2)


@pytest.mark.parametrize("lsn", ["soon", "-5"])
def test_an_lsn_that_is_no_position_is_a_usage_error(pipeline, lsn):
    run = pipeline.start("oni-producer", "-l", lsn)
    assert run.process.wait(60) == 2
    assert "an LSN" in run.log


def test_the_checks_do_not_pass_with_a_security_key_that_has_no_effect(pipeline):
    pipeline.capture.table("t", {"id": "integer"})
    pipeline.capture.save()
    pipeline.start("oni-producer", "-t", "auto").succeeds()
    pipeline.kafka["security.protocol"] = "SASL_SSL"
    pipeline.start("oni-producer", "-t", "auto").fails("security_protocol", code=2)
    del pipeline.kafka["security.protocol"]
    pipeline.source["tls"] = {"wallet": str(pipeline.folder)}
    pipeline.start("oni-producer", "-t", "auto").fails("wallet", code=2)
