"""A source table bound to its table on the target."""

from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple

from oni_shared.errors import OniError
from oni_shared.record import Row
from oni_shared.schema import Key, Table
from oni_shared.types import LARGE_OBJECTS
from oni_sinks.dialects.base import Converter, Dialect, MisfitError
from oni_sinks.dialects.values import converter
from oni_sinks.drivers.base import Fault, TargetError, Values
from oni_sinks.drivers.catalog import Layout, TargetColumn
from oni_sinks.reading.merge import Entry


class Replica:
    def __init__(self, dialect: Dialect, source: Table, layout: Layout) -> None:
        self.source = source
        self.layout = layout
        self.name = layout.name
        self.key = source.key
        self.columns = {name: self._find(dialect.fold(name), name) for name in source.types}
        self._converters = {name: self._converter(dialect, name) for name in source.types}
        self.width = sum(not column.is_computed for column in layout.columns)
        """An image of this many columns leaves nothing of the target's row unsaid."""
        self.identities = {name for name, column in self.columns.items() if column.is_identity}
        self.has_known_types = all(c.storage.family is not None for c in self.columns.values())
        """A bulk statement need not carry a type of which the dialect knows nothing."""
        self.exact_matches = {
            name: condition
            for name, column in self.columns.items()
            if source.types[name].kind not in LARGE_OBJECTS
            and (condition := dialect.exactly_equals(column.name, column.storage))
        }

        source_names = {column.name: name for name, column in self.columns.items()}
        unique = [
            {source_names[name] for name in key}
            for key in layout.unique_keys
            if all(name in source_names for name in key)
        ]
        self.key_is_enforced = set(self.key) in unique
        self.other_keys = [tuple(sorted(key)) for key in unique if key != set(self.key)]

    def names(self, columns: Iterable[str]) -> Key:
        """The target's names for these columns."""
        return tuple(self.columns[name].name for name in columns)

    def bound(self, columns: Sequence[str], rows: Iterable[Row]) -> list[Values]:
        """These columns of each row, ready to bind."""
        rows = list(rows)
        if len(columns) < 2 or not rows:
            values: list[Values] = [tuple(row[name] for name in columns) for row in rows]
        else:
            values = list(map(itemgetter(*columns), rows))
        converted = [(n, name) for n, name in enumerate(columns) if self._converters[name]]
        if not (converted and rows):
            return values
        by_column: list[Values] = list(zip(*values, strict=True))
        for position, name in converted:
            convert = self._converters[name]
            assert convert is not None
            try:
                by_column[position] = [v if v is None else convert(v) for v in by_column[position]]
            except MisfitError as misfit:
                raise TargetError(Fault.DATA, self._misfit(name, misfit)) from None
        return list(zip(*by_column, strict=True))

    def _find(self, folded: str, name: str) -> TargetColumn:
        columns = self.layout.columns
        found = [c for c in columns if c.name == folded] or [
            c for c in columns if c.name.lower() == name.lower()
        ]
        if len(found) != 1:
            raise OniError(
                f"{self.name} on the target has no column for {self.source.full_name}.{name} "
                f"({self.source.types[name]}). Add it and start the sink again."
            )
        return found[0]

    def _converter(self, dialect: Dialect, name: str) -> Converter | None:
        try:
            return converter(dialect, self.source.types[name], self.columns[name].storage)
        except MisfitError as misfit:
            raise OniError(
                f"{self.name}: {self._misfit(name, misfit)}, and start the sink again."
            ) from None

    def _misfit(self, name: str, misfit: MisfitError) -> str:
        column = self.columns[name]
        return (
            f"column {column.name} is {column.spelling}, which {misfit}. "
            f"Change it to hold the source's {self.source.types[name]}"
        )


class Change(NamedTuple):
    """An insert has no `before`, a delete no `after`, and a truncate neither."""

    replica: Replica
    before: Row | None
    after: Row | None
    entry: Entry
