"""A source table bound to its table on the target: how its values and conditions are spelled."""

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from oni_shared.core.cells import Cells
from oni_shared.core.image import AnyRow
from oni_shared.errors import OniError
from oni_shared.schema import Key, Table
from oni_shared.types import Family
from oni_sinks.dialects.base import PARAM, Dialect, TableName
from oni_sinks.dialects.layout import Layout
from oni_sinks.dialects.storage import Converter, MisfitError
from oni_sinks.dialects.values import converter
from oni_sinks.drivers.base import Fault, TargetError
from oni_sinks.planning.rules import TableRules


class Condition(NamedTuple):
    sql: str
    bound: Key
    """The column of each of its parameters."""


class Replica(TableRules):
    def __init__(
        self,
        dialect: Dialect,
        source: Table,
        layout: Layout,
        is_replicated: Callable[[TableName], bool] = lambda name: False,
    ) -> None:
        super().__init__(dialect, source, layout, is_replicated)
        self._dialect = dialect
        self._converters = {name: self._converter(name) for name in source.types}
        self._screens: set[tuple[str, object]] = set()
        self._exact = {
            name: condition
            for name, column in self.columns.items()
            if name not in self.late_columns
            and name not in self.generated
            and (condition := dialect.exactly_equals(column.name, column.storage))
        }
        self.comparable = tuple(self._exact)
        # Without an index, some catalogs do not show a collation.
        texts = {name for name, c in self.columns.items() if c.storage.family is Family.TEXT}
        self._needs_exact = {
            name
            for name in (self.folding if self.key_is_enforced else self.folding | texts)
            if self._exact.get(name) not in (None, dialect.matching(self.names([name])))
        }
        self.has_known_types = all(c.storage.family is not None for c in self.columns.values())
        """A bulk statement need not carry a type of which the dialect knows nothing."""

    def names(self, columns: Iterable[str]) -> Key:
        """The target's names for these columns."""
        return tuple(self.columns[name].name for name in columns)

    def writable(self, columns: Iterable[str]) -> Key:
        return tuple(name for name in columns if name not in self.generated)

    def bound(self, columns: Sequence[str], rows: Iterable[AnyRow]) -> Cells:
        """These columns of each row, ready to bind."""
        rows = list(rows)
        return Cells(rows, [self._column(name, rows) for name in columns])

    def _column(self, name: str, rows: list[AnyRow]) -> str | list[Any]:
        return self._converted(name, rows) if self._converters[name] else name

    def _converted(self, name: str, rows: list[AnyRow]) -> list[Any]:
        values, convert = map(itemgetter(name), rows), self._converters[name]
        null = self._dialect.null_object if self.columns[name].storage.is_large else None
        try:
            return [null if v is None else convert(v) if convert else v for v in values]
        except MisfitError as misfit:
            raise TargetError(Fault.DATA, self._misfit(name, misfit)) from None
        except (ValueError, ArithmeticError):
            reason = f"column {name}: the value is no {self.source.types[name]}"
            raise TargetError(Fault.DATA, reason) from None

    def screen(self, name: str, check: Converter) -> None:
        """Adds a check that is too costly to make before a value has been seen to need it."""
        if (name, check) not in self._screens:
            self._screens.add((name, check))
            convert = self._converters[name]
            self._converters[name] = (lambda v: convert(check(v))) if convert else check

    def joins_by(self, columns: Key, rows: Iterable[AnyRow], is_exact: bool = True) -> bool:
        """Whether plain equality on these columns finds these rows, so one statement can."""
        if not (columns and self.has_known_types):
            return False
        if is_exact and not self._needs_exact.isdisjoint(columns):
            return False
        return columns == self.source.primary_key or not any(
            row[name] is None for row in rows for name in columns
        )

    def finding(self, row: AnyRow, columns: Key, is_exact: bool = True) -> Condition:
        """For rows with NULL where this one has it. With no columns, all that it has count."""
        compared = columns or [name for name in self.comparable if name in row]
        exact = self._exact if not columns else self._needs_exact if is_exact else ()
        conditions, bound = [], list[str]()
        for name in compared:
            own = self.names([name])
            if row[name] is None:
                conditions.append(self._dialect.matching((), own))
            else:
                conditions.append(
                    self._exact[name] if name in exact else self._dialect.matching(own)
                )
                bound += [name] * conditions[-1].count(PARAM)
        return Condition(" AND ".join(conditions) or "1 = 1", tuple(bound))

    def _converter(self, name: str) -> Converter | None:
        try:
            return converter(self._dialect, self.source.types[name], self.columns[name].storage)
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


def replica_of(table: TableRules) -> Replica:
    """A plan hands back the tables that it was given."""
    assert isinstance(table, Replica)
    return table
