"""One target's part in the round trip: its sink's settings, the comparison, and the removal."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing

import orjson

from oni_shared.config import Config
from oni_shared.schema import Table
from oni_sinks.dead_letters import store as letters
from oni_sinks.dialects.base import TableName
from oni_sinks.drivers import catalog, make_target
from oni_sinks.drivers.base import Target
from oni_sinks.writing.replica import Replica
from oni_tools.doctor.extremes import ROWS_PER_VALUE, Trial
from oni_tools.doctor.report import Result, server_version
from oni_tools.scratch_ledgers import ScratchLedgers
from oni_tools.verify.reading import TargetRows
from oni_tools.verify.values import source_speller

_NAMES_COLUMN = re.compile(r"\bcolumn v\b", re.IGNORECASE)

Reasons = dict[int, list[str]]
"""Why the sink refused changes to one table, by the place of their value."""


class ScratchReplicas:
    def __init__(self, config: Config, name: str, number: int, trials: Sequence[Trial]) -> None:
        """`config` names the scratch topic. `number` parts two targets on one database."""
        self.name = name
        self.group = f"{config.kafka.topic}_{name}"
        self.results = {trial.type: Result(len(trial.values)) for trial in trials}
        self._config = config
        self._trials = trials
        self._names = {t.name: f"{t.name}{number}" for trial in trials for t in trial.tables}
        self.sink_settings = {
            "group": self.group,
            "apply": config.sink.of(name).apply,
            "on_error": "skip_statement",
            "tables": {"rename": self._names},
        }
        with closing(make_target(name, config)) as target:
            target.connect()
            self.dialect = target.dialect.name
            self._schema = catalog.default_schema(target)
            self._ledgers = ScratchLedgers(target)
            self.version = server_version(target)

    def compare(self, phase: int) -> None:
        with closing(make_target(self.name, self._config)) as target:
            target.connect()
            refusals = self._refusals(target)
            for trial in self._trials:
                for table in trial.tables:
                    self._compare(target, trial, table, phase, refusals[table.name])

    def remove(self) -> None:
        with closing(make_target(self.name, self._config)) as target:
            target.connect()
            tables = (self._name(target, name) for name in self._names)
            self._ledgers.remove(target, self.group, tables)

    def _compare(
        self, target: Target, trial: Trial, table: Table, phase: int, refusals: Reasons
    ) -> None:
        result = self.results[trial.type]
        where = (
            f"{('inserts', 'updates and deletes')[phase]} with{'' if table.key else 'out'} a key"
        )
        layout = catalog.describe(target, self._name(target, table.name))
        if layout is None:
            result.fault = result.fault or "the table was not created"
            return
        spell = source_speller(trial.type) or (lambda value: value)
        expected = Counter(
            (n, v if v is None else spell(v)) for n, v in trial.rows_after(phase).items()
        )
        found = Counter(
            map(tuple, TargetRows(target, Replica(target.dialect, table, layout)).scan())
        )
        differing = (expected - found) + (found - expected)
        for place in sorted({n // ROWS_PER_VALUE for n, _ in differing} | refusals.keys()):
            arrived = any(n // ROWS_PER_VALUE == place and v is not None for n, v in found)
            is_named = any(map(_NAMES_COLUMN.search, refusals.get(place, ())))
            if is_named and not arrived and trial.values[place] is not None:
                result.refused.add(place)
            elif not result.fault:
                what = "was refused, but not by name," if place in refusals else "differs"
                value = ascii(trial.values[place]) if place < len(trial.values) else "a row"
                result.fault = f"{value[:40]} {what} after {where}"
                result.reason = next(iter(refusals.get(place, ())), "")

    def _refusals(self, target: Target) -> dict[str, Reasons]:
        found: dict[str, Reasons] = defaultdict(lambda: defaultdict(list))
        store = letters.LetterStore(target, self.group)
        for letter in store.read() if store.ledger.exists() else ():
            body = letters.entry_of(letter).body()
            row = orjson.loads(body["after"] or body["before"] or "")
            found[body["table"]][row["n"] // ROWS_PER_VALUE].append(letter["error_text"] or "")
        return found

    def _name(self, target: Target, source_name: str) -> TableName:
        return TableName(self._schema, target.dialect.fold(self._names[source_name]))
