"""How a command ends and what it logs. Logging is global, so each case has its own process."""

import subprocess
import sys

import pytest

PROGRAM = """
import logging, pathlib, sys
from oni_shared.command import reporting_errors
from oni_shared.config import load_config
from oni_shared.errors import ConfigError, DataError

log = logging.getLogger("oni_sinks.driver")
with reporting_errors():
    config = load_config(pathlib.Path("cfg.yml"))
    {action}
"""
CONFIG = """
source: {password: swordfish}
target:
  postgres: {database: dw, password: swordfish-too}
  kafka: {brokers: b, topic: t, security_protocol: sasl_ssl, sasl_mechanism: PLAIN,
          sasl_password: hunter2, properties: {ssl.key.password: sesame}}
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "cfg.yml").write_text(CONFIG)
    return lambda action: subprocess.run(
        [sys.executable, "-c", PROGRAM.format(action=action)],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    ("error", "code"), [("DataError", 1), ("ConfigError", 2), ("PermissionError", 1)]
)
def test_an_error_ends_the_command_with_one_line_and_its_code(run, error, code):
    ended = run(f"log.debug('unseen'); raise {error}('100% wrong')")
    [line] = ended.stderr.splitlines()
    assert "[ERROR] 100% wrong" in line
    assert ended.returncode == code


def test_no_configured_secret_reaches_the_log_or_a_printed_configuration(run):
    ended = run(
        "print(config); "
        "log.warning('%s hunter2 sesame', 'swordfish-too', exc_info=ValueError('swordfish'))"
    )
    assert ended.stderr.endswith("[WARNING] *** *** ***\nValueError: ***\n")
    assert "dw" in ended.stdout
    assert not any(secret in ended.stdout for secret in ("swordfish", "hunter2", "sesame"))
