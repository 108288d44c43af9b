"""The sdist, and the wheel that is built from it."""

import subprocess
import sys
import tarfile
import venv
import zipfile
from email import message_from_bytes
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
PACKAGES = {"oni_shared", "oni_producer", "oni_sinks", "oni_tools"}


def run(*command, **options):
    ended = subprocess.run(command, capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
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
        *("docker-compose.kafka.yml", "Dockerfile", ".dockerignore", ".gitignore", "CHANGELOG.md"),
    }
    kinds = {".py", ".typed", ".avsc", ".md", ".yml", ".json", ".service", ".sh", ".sql"}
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


def test_the_wheel_runs_the_demo_in_a_clean_environment(wheel, tmp_path):
    programs, empty = tmp_path / "venv/bin", tmp_path / "empty"
    venv.create(programs.parent, symlinks=True)
    empty.mkdir()
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    run(*pip, "install", "--no-compile", wheel)

    run(programs / "oni", "demo", cwd=empty, env={})
    assert list(empty.iterdir()) == []
    for name in ("oni-producer", "oni-sink"):
        assert run(programs / name, "--version", cwd=empty, env={}).startswith(name)
