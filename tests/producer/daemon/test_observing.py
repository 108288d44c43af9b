"""Counters, channels and alerts, on a replayed capture."""

import logging
import re
import threading
from contextlib import closing
from pathlib import Path

import pytest

from oni_producer import pipeline
from oni_producer.daemon import alerts
from oni_producer.daemon.alerts import Alerter
from oni_producer.informix.log import PAGE, LogicalLog, start_of
from oni_producer.model.events import Transaction
from oni_producer.model.position import Position
from oni_producer.model.roles import OutputInterruptedError
from oni_producer.pipeline import open_source
from oni_producer.watching import channels
from oni_producer.watching.supervisor import Supervisor
from oni_shared.config import Config
from oni_shared.config.model import AlertingConfig
from tests.support.capture import Capture
from tests.support.pipeline import wait_until

START = Position(0, 0)


class Interrupted:
    """Is interrupted at one transaction, if asked."""

    def __init__(self, position, fails_at):
        self.position, self.fails_at = position, fails_at

    def open(self):
        return self.position

    def write(self, batch):
        for event in batch:
            if isinstance(event, Transaction) and event.commit_lsn == self.fails_at:
                self.fails_at = None
                raise OutputInterruptedError("away")

    def flush(self):
        pass


@pytest.fixture
def capture(tmp_path):
    capture = Capture(tmp_path)
    staff = capture.table("staff", {"id": "integer", "pay": "varchar(20,0)"}, key=["id"])
    with capture.begin() as tx:
        tx.insert(staff, (1, "plenty"))
        savepoint = tx.savepoint()
        tx.insert(staff, (2, "undone"))
        tx.discard(savepoint)
    capture.first_commit = capture.lsn
    with capture.begin() as tx:
        tx.update(staff, (1, "plenty"), (1, "two\nlines"))
        tx.delete(staff, (1, "two\nlines"))
        tx.truncate(staff)
    capture.save()
    return capture


def carry(capture, position=START, fails_at=None, **source):
    supervisor = Supervisor()
    config = Config(source={"replay": capture.folder, **source})
    with closing(open_source(config, None, supervisor)) as opened:
        pipeline.run(opened, Interrupted(position, fails_at), threading.Event(), supervisor.stats)
    return supervisor.stats.snapshot()


@pytest.fixture
def show(caplog):
    """Switches channels on, and gives a function that returns their lines."""

    def show(*wanted):
        caplog.set_level(1)
        for channel in wanted:
            channel.switch(True)
        return lambda: [f"{r.tag} {r.getMessage()}" for r in caplog.records if hasattr(r, "tag")]

    yield show
    for channel in channels.BY_KEY.values():
        channel.switch(False)


def test_each_change_counts_once_whatever_is_repeated(capture, monkeypatch):
    monkeypatch.setattr(pipeline, "_RETRY_SECONDS", 0)
    clean, again = carry(capture), carry(capture, fails_at=capture.lsn)
    assert clean.records == {"insert": 1, "update": 1, "delete": 1, "truncate": 1, "discard": 1}
    assert again.records | {"discard": 1} == clean.records
    assert (clean.recoveries, again.recoveries, again.failing) == (0, 1, set())
    assert (again.transactions, again.commit_lsn) == (2, capture.lsn)
    assert again.commit_time == capture.time


def test_a_discard_behind_the_checkpoint_is_not_reported_again(capture):
    resumed = carry(capture, Position(capture.first_commit, capture.first_commit))
    assert (resumed.records["discard"], resumed.transactions) == (0, 1)


def test_an_error_that_ends_the_capture_shows_in_its_state():
    supervisor = Supervisor()
    with supervisor.running():
        assert supervisor.stats.snapshot().running
    with pytest.raises(OSError, match="disk"), supervisor.running():
        raise OSError("disk")
    now = supervisor.stats.snapshot()
    assert (now.running, now.failing, now.recoveries) == (False, {"capture"}, 0)


def test_lag_adds_up_the_used_pages_of_later_files():
    logs = LogicalLog("s", 6, 3, 5, 2, {3: 100, 4: 10, 5: 2})
    assert logs.bytes_after(start_of(4) + 8 * PAGE + 96) == 3 * PAGE - 96
    assert logs.bytes_after(logs.last_page + 24) == 0


def test_a_host_that_logs_everything_gets_no_row_data(capture, show, caplog):
    show()
    carry(capture)
    assert not [record for record in caplog.records if record.levelno < logging.DEBUG]


def test_the_sql_channel_has_one_line_for_each_change(capture, show):
    lines = show(channels.SQL)
    carry(capture)
    assert lines() == [
        "SQL INSERT INTO staff (id, pay) VALUES (1, 'plenty')",
        r"SQL UPDATE staff SET id = 1, pay = 'two\nlines' WHERE id = 1 AND pay = 'plenty'",
        r"SQL DELETE FROM staff WHERE id = 1 AND pay = 'two\nlines'",
        "SQL TRUNCATE TABLE staff",
    ]


def test_only_the_hex_channel_shows_a_hidden_value(capture, show):
    lines = show(*channels.BY_KEY.values())
    redact = {"column": "pay", "op": "redact", "value": "'x'"}
    carry(capture, tables=[{"name": "staff", "transform": [redact]}])
    text = "\n".join(lines())
    assert "DET   after.pay = 'x'" in text
    assert f"CDC COMMTX lsn={capture.lsn:#x} txid=25" in text
    assert "TRACE write(txid=25" in text
    assert "plenty" not in text
    assert bytes.fromhex("".join(re.findall(r"HEX \w+ \w+: (.*)", text))) == capture.stream


def alerter(command, seconds=0):
    return closing(Alerter(AlertingConfig(discard_command=command, discard_alert_min_sec=seconds)))


@pytest.mark.parametrize(("seconds", "fired"), [(0, 3), (60, 1)])
def test_an_alert_gets_its_variables_at_the_rate_allowed(tmp_path, seconds, fired):
    names = "$RIPPER_EVENT $RIPPER_WORKER_ID $RIPPER_DISCARDS $RIPPER_LSN $RIPPER_TIMESTAMP"
    with alerter(f"echo {names} >> {tmp_path}/fired", seconds) as alert:
        for total in (1, 2, 3):
            alert.discarded(0x700000040, total)
    lines = (tmp_path / "fired").read_text().splitlines()
    assert len(lines) == fired
    assert re.fullmatch(rf"discard 0 {fired} 0x700000040 [-\d]{{10}}T[:\d]{{8}}Z", lines[-1])


def test_a_hung_command_holds_nothing_up_and_leaves_no_process(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(alerts, "_COMMAND_SECONDS", 0.5)
    command = f"[ $RIPPER_DISCARDS = 1 ] || exit 3; echo $$ > {tmp_path}/pid; sleep 600"
    with alerter(command) as alert:
        for total in range(1, 5000):
            alert.discarded(1, total)
        wait_until(lambda: "status 3" in caplog.text, "the alert after the hung one")
    assert "was killed" in caplog.messages[0]
    assert len(caplog.messages) < 200
    assert not Path(f"/proc/{int((tmp_path / 'pid').read_text())}").exists()
