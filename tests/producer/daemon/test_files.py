"""The pid file, the log file, and reading the configuration again."""

import logging
import os
import subprocess
import syslog
from contextlib import closing

import pytest

from oni_producer.daemon.logfile import LogFile
from oni_producer.daemon.pidfile import PidFile
from oni_producer.daemon.settings import Settings
from oni_producer.informix.session import Pace
from oni_shared.config.model import LoggingConfig
from oni_shared.errors import ConfigError, OniError


@pytest.mark.parametrize("content", ["", "99999999\n"])
def test_a_stale_pid_file_is_replaced_and_a_held_one_refused(tmp_path, content):
    path = tmp_path / "pid"
    path.write_text(content)
    with closing(PidFile(path)):
        with pytest.raises(OniError, match=f"{os.getpid()}, which is running"):
            PidFile(path)
        assert path.read_text() == f"{os.getpid()}\n"
    assert not path.exists()


def test_a_live_process_that_takes_no_lock_is_respected(tmp_path):
    path = tmp_path / "pid"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdin.write(b".")
        other.stdin.flush()
        other.stdout.read(1)
        path.write_text(str(other.pid))
        with pytest.raises(OniError, match="is running"):
            PidFile(path)
    PidFile(path).close()


def test_another_file_is_never_overwritten(tmp_path):
    (tmp_path / "notes").write_text("source:")
    (tmp_path / "number").write_text("99999999")
    (tmp_path / "link").symlink_to("number")
    for name in ("notes", "link", "absent/pid"):
        with pytest.raises(ConfigError, match=r"logging\.pidfile"):
            PidFile(tmp_path / name)
    assert [(tmp_path / n).read_text() for n in ("notes", "number")] == ["source:", "99999999"]


def write(logfile, *numbers):
    for number in numbers:
        logfile.handle(logging.makeLogRecord({"msg": f"line {number:060}", "levelname": "INFO"}))


def numbers_in(folder):
    return {
        path.name: [int(line.split()[-1]) for line in path.read_text().splitlines()]
        for path in folder.iterdir()
    }


@pytest.mark.parametrize(
    ("size", "keep", "files"),
    [
        (0, 2, {"log": [1, 2, 3, 4, 5, 6, 7]}),
        (200, 2, {"log": [7], "log.1": [5, 6], "log.2": [3, 4]}),
        (200, 0, {"log": [7]}),
    ],
)
def test_the_log_is_rotated_or_truncated(tmp_path, size, keep, files):
    config = LoggingConfig(logfile=tmp_path / "log", log_maxsize=size, log_keep=keep)
    with closing(LogFile(config)) as logfile:
        write(logfile, *range(1, 8))
    assert numbers_in(tmp_path) == files


def test_a_log_that_cannot_be_rotated_loses_no_line(tmp_path):
    (tmp_path / "log.1").mkdir()
    config = LoggingConfig(logfile=tmp_path / "log", log_maxsize=200, log_keep=1)
    with closing(LogFile(config)) as logfile:
        write(logfile, *range(5))
    (tmp_path / "log.1").rmdir()
    assert numbers_in(tmp_path) == {"log": [0, 1, 2, 3, 4]}


@pytest.fixture
def reloaded(tmp_path, monkeypatch):
    monkeypatch.setattr(Settings, "apply_to_logging", lambda _: None)

    def reloaded(first, second, flags=None):
        path = tmp_path / "cfg.yml"
        path.write_text(first)
        settings = Settings(path, flags or {})
        path.write_text(second)
        settings.reload()
        return settings.config

    return reloaded


def test_a_reload_takes_the_tunable_keys_and_names_the_rest(reloaded, caplog):
    config = reloaded(
        "source: {password: old-secret}\nlogging: {debug_sql: true}",
        "source: {password: new-secret}\nlogging: {log_keep: 1, logfile: x, status_interval: 9}",
        {"logging.status_interval": 0},
    )
    assert config.logging == LoggingConfig(log_keep=1)
    assert config.source.password.get_secret_value() == "old-secret"
    assert caplog.messages[-1] == (
        "Changed but not reloaded: source.password, logging.logfile. Restart to apply."
    )


@pytest.mark.parametrize(
    ("first", "second", "wait"), [("", "cdc_timeout: 5", 5), ("cdc_timeout: 5", "", 0)]
)
def test_to_set_or_unset_the_default_timeout_is_a_change(reloaded, first, second, wait):
    config = reloaded(f"threading: {{{first}}}", f"threading: {{{second}}}")
    assert Pace.of(config.threading).wait_seconds == wait


def test_with_no_log_file_the_log_goes_to_syslog(monkeypatch):
    sent = []
    monkeypatch.setattr(syslog, "syslog", lambda *message: sent.append(message))
    with closing(LogFile(LoggingConfig())) as handler:
        handler.handle(logging.makeLogRecord({"msg": "a\0\udcff", "levelno": logging.ERROR}))
    [(priority, text)] = sent
    assert (priority, text[-7:]) == (syslog.LOG_ERR, r"a\udcff")
