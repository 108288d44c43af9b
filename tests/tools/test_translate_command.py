import subprocess
import sys

import pytest
from click.testing import CliRunner

from oni_tools.cli import main

DDL = "-- Café\ncreate table t (s varchar(9),\n  ok boolean, body text);\n"
SCRIPT = "-- Café\nINSERT INTO t\n  VALUES ('é', 't', NULL);\n"
EXPECTED = "-- Café\nINSERT INTO `t`\n  VALUES ('é', TRUE, NULL);\n".encode()
COMMAND = ["translate", "--to", "mysql", "--schema", "ddl.sql"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("oni_shared.command.configure_logging", lambda verbose: None)
    (tmp_path / "ddl.sql").write_bytes(DDL.encode())
    return tmp_path


def test_it_reads_standard_input_and_joined_files():
    joined = SCRIPT.encode("utf-8-sig") + "COMMIT;".encode("utf-8-sig")
    command = [sys.executable, "-m", "oni_tools", *COMMAND]
    done = subprocess.run(command, input=joined, capture_output=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, EXPECTED + b" COMMIT;\n", b"")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("saved", "named"),
    [("utf-8-sig", "utf-8"), ("utf-8-sig", "latin-1"), ("utf-16", "utf-8"), ("latin-1", "latin-1")],
)
def test_files_as_people_save_them(folder, saved, named, line_end):
    for name, text in (("ddl.sql", DDL), ("x.sql", SCRIPT)):
        (folder / name).write_text(text, saved, newline=line_end)
    done = CliRunner().invoke(main, [*COMMAND, "--encoding", named, "x.sql"])
    assert (done.exit_code, done.stdout_bytes) == (0, EXPECTED)


def test_text_in_hex_is_in_the_files_encoding():
    done = CliRunner().invoke(main, [*COMMAND, "--encoding", "latin-1"], "UPDATE t SET body=X'E9'")
    assert done.stdout == "UPDATE `t` SET `body`='é'\n"


@pytest.mark.parametrize(
    ("ddl", "script", "message"),
    [
        (DDL, b"COMMIT;\n-- caf\xe9", "x.sql, line 2: this is not utf-8 text. Name its encoding"),
        (DDL, b"COMMIT;\r\nUPDATE t\r\nSET ok = 'y'", "x.sql, line 3: column ok: the value"),
        ("create table t (\na int", b"", "ddl.sql, line 2: expected"),
        ("-- nothing", b"", "No table is defined in ddl.sql"),
    ],
)
def test_an_error_says_where_and_why_and_nothing_is_printed(folder, caplog, ddl, script, message):
    (folder / "ddl.sql").write_bytes(ddl.encode())
    (folder / "x.sql").write_bytes(script)
    done = CliRunner().invoke(main, [*COMMAND, "x.sql"])
    assert (done.exit_code, done.stdout) == (1, "")
    assert message in caplog.text


def test_a_delete_needs_no_from():
    done = CliRunner().invoke(main, COMMAND, "delete t where s = 'a'; DELETE FROM t; delete t")
    assert done.stdout == "delete FROM `t` where `s` = 'a'; DELETE FROM `t`; delete FROM `t`\n"
