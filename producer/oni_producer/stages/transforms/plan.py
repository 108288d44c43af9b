"""Finds each table's transforms in `source.tables`."""

from collections.abc import Collection, Sequence

from oni_producer.model.catalog import Named
from oni_producer.model.events import Batch, Transaction
from oni_producer.model.roles import Step
from oni_producer.model.selection import find_column, table_matches
from oni_producer.stages.transforms.table import TableTransform
from oni_shared.changes import Change
from oni_shared.config.source import TableConfig, TransformConfig
from oni_shared.core.image import as_row, image_of
from oni_shared.errors import ConfigError, Faults, gathering
from oni_shared.schema import Table


class Transforms:
    """A misspelling is an error here, since it would show a value."""

    def __init__(self, entries: Sequence[TableConfig]) -> None:
        self._entries = [entry for entry in entries if entry.transform]
        self._known: dict[str, TableTransform] = {}

    def stage(self, batch: Batch) -> Step | None:
        return self._transformed if self._entries else None

    def of(self, table: Table) -> TableTransform:
        """For a table with no transform, its `table` is the table itself."""
        known = self._known.get(table.full_name)
        if known is None or (known.source is not table and known.source != table):
            rules = [
                rule
                for entry in self._entries
                if table_matches(entry.name, table)
                for rule in entry.transform
                if not _is_glob(entry.name) or find_column(table.types, rule.column)
            ]
            known = self._known[table.full_name] = TableTransform(table, rules)
        return known

    def changes_key(self, table: Table) -> bool:
        return not self.of(table).rules.keys().isdisjoint(table.key)

    def check(
        self,
        tables: Sequence[Table],
        faults: Faults | None = None,
        excused: Collection[Named] = (),
    ) -> None:
        """Given all the captured tables, refuse a transform that is unfit or applies to none."""
        with gathering(faults) as found:
            for entry in self._entries:
                matched = [table for table in tables if table_matches(entry.name, table)]
                if any(table_matches(entry.name, table) for table in excused):
                    continue
                fit = []
                for table in matched:
                    with found.noting():
                        fit.append(self.of(table))
                for rule in entry.transform if len(fit) == len(matched) else ():
                    if not any(find_column(table.types, rule.column) for table in matched):
                        found.add(_idle(entry.name, rule))

    def _transformed(self, transaction: Transaction, change: Change) -> Change:
        # A record that only tells what has become of a table does not describe it.
        if not change.table.columns:
            return change
        transform = self.of(change.table)
        if transform.table is transform.source:
            return change
        before, after = (
            None if row is None else image_of(transform.row(as_row(row), change.lsn))
            for row in (change.before, change.after)
        )
        return change._replace(table=transform.table, before=before, after=after)


def _is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def _idle(pattern: str, rule: TransformConfig) -> ConfigError:
    return ConfigError(
        f"source.tables: no captured table matches {pattern!r} and has a "
        f"column {rule.column!r} to {rule.op}. Correct the name, or remove it."
    )
