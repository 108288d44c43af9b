"""Jars that tests need: fetched with Maven on first use, and kept outside the checkout."""

import fcntl
import hashlib
import os
import subprocess
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "oni-tests"
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
# The programs are short-lived, so starting quickly matters more than peak speed.
JAVA = (
    "java",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Duser.timezone=UTC",
    "-Dfile.encoding=UTF-8",
)


def class_path(pom):
    """A Java class path of the jars that `pom` depends on."""
    jars = CACHE / f"jars-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "maven.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            partial = jars.with_suffix(".partial")
            _run(["mvn", "-B", "-q", "-f", pom, COPY_JARS, f"-DoutputDirectory={partial}"])
            partial.rename(jars)
    return str(jars / "*")


def run_java(source, pom, *arguments, lines=()):
    """Run a one-file Java program with `lines` as its input, and return the lines it prints."""
    command = [*JAVA, "-cp", class_path(pom), source, *map(str, arguments)]
    return _run(command, "".join(f"{line}\n" for line in lines)).splitlines()


def _run(command, stdin=""):
    result = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, f"{command}\n{result.stdout[-2000:]}\n{result.stderr[-4000:]}"
    return result.stdout
