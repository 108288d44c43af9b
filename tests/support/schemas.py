"""Runs `oni ddl` in this process."""

import json
import logging
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from oni_tools.cli import main


class Printed(NamedTuple):
    stdout: str
    stderr: str


@pytest.fixture
def oni(tmp_path, monkeypatch):
    """`text` goes into a DDL file, and `config` into cfg.yml. Later calls use them too."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.root, "handlers", [])
    files = []

    def run(*arguments, text=None, config=None, code=0):
        if text is not None:
            (tmp_path / "x.sql").write_bytes(text if isinstance(text, bytes) else text.encode())
            files[:] = ["x.sql"]
        if config is not None:
            (tmp_path / "cfg.yml").write_text(json.dumps(config, ensure_ascii=False))
        done = CliRunner().invoke(main, [*map(str, arguments), *files], catch_exceptions=False)
        assert code in (None, done.exit_code), done.output
        return Printed(done.stdout, done.stderr)

    return run


@pytest.fixture
def oni_ddl(oni):
    return lambda dialect, *arguments, **given: oni("ddl", "--to", dialect, *arguments, **given)


@pytest.fixture
def migrate(oni_ddl, target):
    """Creates the tables, runs `loading`, and finishes them twice. Gives the warnings."""

    def run(text=None, *loading, **given):
        target.run_script(oni_ddl(target.name, text=text, **given).stdout)
        for statement in loading:
            target.query(statement)
        script, warnings = oni_ddl(target.name, "--post-load")
        for _ in range(2):
            target.run_script(script)
        return warnings

    return run


def takes(target, statement):
    try:
        target.query(statement)
    except target.connection.Error:
        return False
    return True
