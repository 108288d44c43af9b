"""The sdist, and the wheel that is built from it."""

import fcntl
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import venv
import zipfile
from contextlib import closing, suppress
from email import message_from_bytes
from pathlib import Path

import pytest

from tests.support.pipeline import Run

CHECKOUT = Path(__file__).resolve().parents[2]
PACKAGES = {"oni_shared", "oni_producer", "oni_sinks", "oni_tools"}
# The first one waits for the core to be compiled.
pytestmark = pytest.mark.timeout(900)


def run(*command, **options):
    ended = subprocess.run(command, capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


@pytest.fixture(scope="module")
def dist(tmp_path_factory, testrun_uid):
    """Built once, however many workers share these tests."""
    folder = tmp_path_factory.getbasetemp().parent / f"dist-{testrun_uid}"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, CHECKOUT)
    return folder


@pytest.fixture(scope="module")
def wheel(dist):
    [path] = dist.glob("*.whl")
    return path


def test_the_sdist_holds_nothing_stray(dist):
    [path] = dist.glob("*.tar.gz")
    with tarfile.open(path) as sdist:
        files = [Path(*Path(name).parts[1:]) for name in sdist.getnames()]
    assert {file.parts[0] for file in files} == {
        *("shared", "producer", "sinks", "tools", "schemas", "docs", "examples", "share"),
        *("PKG-INFO", "pyproject.toml", "README.md", "LICENSE", "config.yml.example"),
        *(
            "docker-compose.kafka.yml",
            "hatch_build.py",
            "Dockerfile",
            ".dockerignore",
            ".gitignore",
            "CHANGELOG.md",
        ),
    }
    kinds = {".py", ".pxd", ".typed", ".avsc", ".md", ".yml", ".json", ".service", ".sh", ".sql"}
    kinds |= {".css", ".toml"}
    assert [file for file in files if len(file.parts) > 1 and file.suffix not in kinds] == []


def test_the_wheel_holds_the_packages_the_schema_and_the_licence(wheel):
    with zipfile.ZipFile(wheel) as archive:
        [info] = {name.partition("/")[0] for name in archive.namelist()} - PACKAGES
        for schema in (CHECKOUT / "schemas/avro").iterdir():
            assert archive.read(f"oni_shared/{schema.name}") == schema.read_bytes()
        assert archive.read(f"{info}/licenses/LICENSE") == (CHECKOUT / "LICENSE").read_bytes()
        assert message_from_bytes(archive.read(f"{info}/METADATA"))["License-Expression"] == (
            "Apache-2.0"
        )


def installed(package, folder, **environment):
    """Into a clean environment. Returns the folder of its programs."""
    venv.create(folder / "venv", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "venv/bin/python"]
    run(*pip, "install", "--no-compile", package, env=os.environ | environment)
    return folder / "venv/bin"


def assert_works(programs, core):
    (empty := programs.parent / "empty").mkdir()
    run(programs / "oni", "demo", cwd=empty, env={})
    assert list(empty.iterdir()) == []
    for name in ("oni", "oni-producer", "oni-sink"):
        version = run(programs / name, "--version", cwd=empty, env={})
        assert (version.split(",")[0], version.split(", ")[-1]) == (name, f"core {core}\n")
    report = subprocess.run([programs / "oni", "doctor"], cwd=empty, capture_output=True, text=True)
    assert f"It is {core}." in report.stdout


def test_the_wheel_runs_the_demo_and_the_examples_in_a_clean_environment(wheel, tmp_path, pipeline):
    assert_works(programs := installed(wheel, tmp_path), "compiled")
    shutil.copytree(CHECKOUT / "examples", work := tmp_path / "examples")
    run(sys.executable, "-m", "pip", "--python", programs / "python", "install", work / "pgtext")
    table = pipeline.capture.table("t", {"id": "integer", "name": "varchar(9)"}, ["id"])
    pipeline.capture.insert(table, (1, "a"), (2, "b"))
    pipeline.produce().succeeds()
    targets = {"mode": "pgtext", "kafka": pipeline.kafka, "pgtext": pipeline.target.settings}
    (work / "cfg.yml").write_text(json.dumps({"target": targets, "sink": pipeline.sink}))

    assert "FAIL" not in run(programs / "oni", "conform", "pgtext", cwd=work, env={})
    run(programs / "oni-sink", "pgtext", "--until-caught-up", cwd=work, env={})
    assert pipeline.target.query("SELECT pg_typeof(name)::text FROM t") == [("text",)] * 2

    def tallied():
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(work / "tally.db")) as db:
            return db.execute("SELECT * FROM tally").fetchall()

    for count in (2, 3):
        worker = Run([programs / "faust", "-A", "tally_sink", "worker"], work / "faust.log", {})
        try:
            worker.wait_until(
                lambda n=count: tallied() == [("informix.t", "insert", n)], "the tally"
            )
        finally:
            worker.process.kill()
        pipeline.capture.insert(table, (count + 1, "c"))
        pipeline.produce().succeeds()


@pytest.fixture
def source(dist, tmp_path):
    [path] = dist.glob("*.tar.gz")
    shutil.unpack_archive(path, tmp_path / "source")
    [folder] = (tmp_path / "source").iterdir()
    return folder


def test_it_installs_from_git_without_a_compiler(source, tmp_path):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
        run("git", *command, cwd=source)
    assert_works(installed(f"git+file://{source}", tmp_path, CC="absent"), "not compiled")


def test_with_a_compiler_an_error_in_the_core_fails_the_build(source):
    for path in source.rglob("*.pxd"):
        path.unlink()
    (source / "shared/oni_shared/core/buffer.pxd").write_text("cdef no_such_type size\n")
    command = [sys.executable, "-m", "build", "--no-isolation", "--wheel", source]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert (ended.returncode, "no_such_type" in ended.stdout + ended.stderr) == (1, True)
