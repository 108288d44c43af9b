"""Replays what `oni doctor --round-trip --record` has saved, and holds it to what was written.

python -m tests.support.recordings FOLDER
"""

import sys
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from oni_producer.model.events import Transaction
from oni_producer.pipeline import open_source
from oni_shared.config import Config
from oni_shared.types import LARGE_OBJECTS
from oni_tools.doctor.extremes import trials
from oni_tools.verify.values import source_speller
from tests.support.records import events_in


def assert_replays(folder):
    """Returns the number of changes. A recording lacks the values of large objects."""
    tables = [{"name": "*", "recover_unsupported_via_log": True}]
    found = defaultdict(list)
    with closing(open_source(Config(source={"replay": folder, "tables": tables}))) as source:
        names = {table.name for table in source.tables}
        for event in events_in(source.read(source.first_position(0))):
            for change in event.changes if isinstance(event, Transaction) else ():
                found[change.table.name].append((change.before, change.after))
        written = trials(min(names).rpartition("_")[0], source.encoding)
    for trial in written:
        steps = [*trial.steps(0), *trial.steps(1)]
        for name in names & {table.name for table in trial.tables}:
            assert _spelled(trial, found[name]) == _spelled(trial, steps), trial.type
    return sum(map(len, found.values()))


def _spelled(trial, steps):
    spell = source_speller(trial.type) or (lambda value: value)

    def spelled(row):
        is_absent = trial.type.kind in LARGE_OBJECTS or row["v"] is None
        return row["n"], None if is_absent else spell(row["v"])

    return [[row and spelled(row) for row in step] for step in steps]


if __name__ == "__main__":
    print(f"All {assert_replays(Path(sys.argv[1]))} changes are as they were written.")
