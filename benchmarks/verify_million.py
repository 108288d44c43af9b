"""`oni verify` on a million rows of a dbexport, in PostgreSQL, with three of them damaged.

    eval "$(scripts/stack up)" && python -m benchmarks.verify_million [--rows N]

Fails unless it finds just those three, a repair mends them, and its memory stays under the limit.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from uuid import uuid4

from tests.support.pipeline import Pipeline
from tests.support.targets import Postgres

LIMIT_MB = 300
SCHEMA = """{{ DATABASE books  delimiter | }}
{{ TABLE "informix".ledger row size = 70 number of columns = 4 index size = 9 }}
{{ unload file name = ledge00100.unl number of rows = {rows} }}
create table "informix".ledger
  (id integer, amount decimal(12,2), booked date, note varchar(40), primary key (id));
"""


def write_export(folder, rows):
    folder.mkdir()
    (folder / "books.sql").write_text(SCHEMA.format(rows=rows))
    with (folder / "ledge00100.unl").open("w") as file:
        for n in range(rows):
            file.write(f"{n}|{n % 99991}.{n % 100:02}|2024-03-{n % 28 + 1:02}|invoice {n}|\n")


def ended(run):
    """Its exit code, its peak memory in MB, and its seconds of CPU."""
    _, status, usage = os.wait4(run.process.pid, 0)
    run.process.returncode = os.waitstatus_to_exitcode(status)
    return run.process.returncode, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime


def verify(pipeline, what, exit_code, expected, *options):
    started = time.monotonic()
    run = pipeline.start("oni", "verify", "postgres", "--json", *options)
    code, peak, cpu = ended(run)
    seconds = time.monotonic() - started
    print(f"{what}: {seconds:.1f} s, {cpu:.1f} s of CPU, peak RSS {peak:.0f} MB", flush=True)
    tables = json.loads(run.output or "{}").get("tables", ())
    found = {row["state"]: row["key"]["id"] for table in tables for row in table["rows"]}
    if (code, found) != (exit_code, expected) or peak > LIMIT_MB:
        sys.exit(f"Expected {expected} within {LIMIT_MB} MB.\n{run.output}{run.log}")


def measure(stack, rows):
    name = f"oni_bench_{uuid4().hex[:12]}"
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    target = stack.enter_context(closing(Postgres(os.environ["ONI_TEST_POSTGRES"], name)))
    pipeline = Pipeline(folder, name, os.environ["ONI_TEST_KAFKA"], target)
    stack.enter_context(closing(pipeline))
    write_export(folder / "books.exp", rows)
    pipeline.config["source"] = {"dbexport": str(folder / "books.exp"), "dbdate": "Y4MD-"}
    del pipeline.sink["session_timeout_ms"]
    for start in (pipeline.produce, pipeline.catch_up):
        if (run := start()).process.wait():
            sys.exit(run.log)
    print(f"{rows:,} rows loaded", flush=True)

    damage = {"changed": rows // 2, "missing": rows // 3, "extra": rows}
    target.query("UPDATE ledger SET note = initcap(note) WHERE id = %s", damage["changed"])
    target.query("DELETE FROM ledger WHERE id = %s", damage["missing"])
    target.query("INSERT INTO ledger (id) VALUES (%s)", damage["extra"])
    verify(pipeline, "verify", 1, damage)
    verify(pipeline, "verify --repair", 0, damage, "--repair")
    verify(pipeline, "verify again", 0, {})
    right = "SELECT count(*), max(id) FROM ledger WHERE note = 'invoice ' || id"
    if (found := target.query(right)) != [(rows, rows - 1)]:
        sys.exit(f"The target is wrong: its count and last id are {found}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    with ExitStack() as stack:
        measure(stack, parser.parse_args().rows)


if __name__ == "__main__":
    main()
