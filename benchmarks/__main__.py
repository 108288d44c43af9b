"""Measures oni beside its peer and its bounds. docs/performance.md gives the method."""

import argparse
import json
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from benchmarks import plan, report
from benchmarks.runner import Runner
from benchmarks.workloads import HOME

_SMALLEST_SIZE = 1000


def _parse():
    parser = argparse.ArgumentParser(prog="make bench ARGS=...", description=__doc__)
    add = parser.add_argument
    add("--measures", nargs="+", choices=plan.MEASURES, default=plan.MEASURES)
    add("--contenders", nargs="+", choices=plan.CONTENDERS, default=plan.CONTENDERS)
    add("--targets", nargs="+", choices=plan.TARGETS, help="default: postgres; for oltp, both")
    add("--size", type=int, default=500_000, help="changes in a workload (%(default)s)")
    add("--repeats", type=int, default=3, help="runs of the main cases (%(default)s)")
    add("--other-repeats", type=int, default=1, help="runs of all else (%(default)s)")
    add("--patience", type=float, default=180, help="seconds until a run fails (%(default)s)")
    add(
        "--peer-set",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="change a setting of the peer's connector",
    )
    add("--results", type=Path, default=HOME / "results", help="the folder in which runs merge")
    add("--report", action="store_true", help="run nothing; print the results so far")
    add("--json", action="store_true", help="print the results as JSON")
    add("--keep", action="store_true", help="leave topics and empty targets, and print commands")
    options = parser.parse_args()
    if options.size < _SMALLEST_SIZE:
        parser.error(f"--size must be at least {_SMALLEST_SIZE}")
    return options


def _measure(options, results):
    """Returns whether every case gave a figure."""
    HOME.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="run-", dir=HOME))
    groups = list(plan.groups(options.measures, options.contenders, options.targets, options.size))
    with Runner(options, folder, results) as runner:
        for group in groups:
            runner.take_turns(group)
        for case in dict.fromkeys(case for group in groups for case in group if options.keep):
            if case.contender.startswith("oni") and case.workload.name not in plan.BOTH_PROGRAMS:
                print(f"\n{case} by hand:", *runner.keep(case), sep="\n  ", file=sys.stderr)
    if not (options.keep or runner.has_failures):
        shutil.rmtree(folder)
    return not runner.has_failures


def main():
    options = _parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results = report.Results(options.results)
    succeeded = options.report or _measure(options, results)
    summary = results.summary(options.size)
    print(json.dumps(summary, indent=1) if options.json else f"\n{report.text(summary)}")
    sys.exit(0 if succeeded else 1)


if __name__ == "__main__":
    main()
