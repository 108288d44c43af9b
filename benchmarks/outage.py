"""The outage of a cut-over from the Informix stand-in to PostgreSQL.

    eval "$(scripts/stack up)" && python -m benchmarks.outage [--rows N] [--changes N]

It runs from the last write to the end of `oni cutover --execute`, with default settings.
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

from tests.standin import Standin
from tests.support.informix import ScratchDatabase
from tests.support.pipeline import Pipeline
from tests.support.targets import Postgres

LIMIT_SECONDS = 30
SCHEMA = (
    "CREATE TABLE ledger (id SERIAL PRIMARY KEY, amount DECIMAL(12,2) DEFAULT 0 "
    "CHECK (amount >= 0), booked DATE DEFAULT TODAY, note VARCHAR(40) NOT NULL)",
    "CREATE SEQUENCE invoices",
    "INSERT INTO ledger (amount, note) VALUES (12.5, 'invoice')",
)
_ROWS_A_STATEMENT = 100_000


def fill(source, rows):
    have = 1
    while have < rows:
        more = min(have, rows - have, _ROWS_A_STATEMENT)
        copied = f"SELECT amount, 'invoice ' || id FROM ledger WHERE id <= {more}"
        source.execute(f"INSERT INTO ledger (amount, note) {copied}")
        have += more
    source.execute("CREATE INDEX by_note ON ledger (note)")


def output(pipeline, *arguments):
    began, run = time.monotonic(), pipeline.start("oni", *arguments)
    if run.process.wait():
        sys.exit(run.output + run.log)
    print(f"oni {' '.join(arguments)}: {time.monotonic() - began:.1f} s", flush=True)
    return run.output


def measure(stack, rows, changes):
    name = f"oni_bench_{uuid4().hex[:12]}"
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    source = ScratchDatabase(stack.enter_context(Standin()).url, "books")
    stack.callback(source.disconnect)
    target = stack.enter_context(closing(Postgres(os.environ["ONI_TEST_POSTGRES"], name)))
    pipeline = Pipeline(folder, name, os.environ["ONI_TEST_KAFKA"], target)
    stack.enter_context(closing(pipeline))
    for statement in SCHEMA:
        source.execute(statement)
    fill(source, rows)
    pipeline.config["source"] = source.settings | {"snapshot": "initial"}
    del pipeline.sink["session_timeout_ms"]
    runs = pipeline.start("oni-producer"), pipeline.follow()
    while "Loaded" not in runs[1].log:
        if stopped := [run.log for run in runs if run.process.poll() is not None]:
            sys.exit(stopped[0])
        time.sleep(1)
    print(f"{rows:,} rows loaded", flush=True)
    for phase in ("indexes", "constraints"):
        target.run_script(output(pipeline, "ddl", "--to", "postgres", "--phase", phase))
    output(pipeline, "verify", "postgres")

    for first in range(1, rows, rows // (changes // 100)):
        source.execute(f"UPDATE ledger SET amount = 99 WHERE id BETWEEN {first} AND {first + 98}")
        source.execute("INSERT INTO ledger (note) VALUES ('last')")
    began = time.monotonic()
    [table] = json.loads(output(pipeline, "cutover", "postgres", "--execute", "--json"))["tables"]
    seconds = time.monotonic() - began
    print(f"The outage took {seconds:.1f} s, and verified {table['source_rows']:,} changed rows")
    [(last,)] = source.query("SELECT MAX(id) FROM ledger")
    given = target.query("INSERT INTO ledger (note) VALUES ('first') RETURNING id")
    if given != [(last + 1,)] or seconds > LIMIT_SECONDS:
        sys.exit(f"Expected the id {last + 1} within {LIMIT_SECONDS} s, and got {given}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--changes", type=int, default=50_000, help="since the full verify")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        measure(stack, arguments.rows, arguments.changes)


if __name__ == "__main__":
    main()
