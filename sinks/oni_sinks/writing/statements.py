"""`sink.apply: statements`: values are sent as literals, in one statement a row.

Plans, guards and matching are those of `batched`. Only the way in which a value reaches its
statement differs.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import Any, NamedTuple

from oni_shared.core.cells import Values
from oni_shared.core.image import AnyRow
from oni_shared.types import Family
from oni_sinks.dialects.base import PARAM, TableName
from oni_sinks.dialects.storage import MisfitError
from oni_sinks.drivers.base import Target, TargetError
from oni_sinks.rewrite.spelling import Speller
from oni_sinks.writing.replica import Replica

# Drivers and servers cache statements by their text, so a longer value is bound.
_LONGEST_SPELLED = 32_768


class Spelled(NamedTuple):
    sql: str
    value: Any


class SpellingReplica(Replica):
    """Gives each value that has an exact literal as that literal."""

    @cached_property
    def _spellers(self) -> dict[str, Speller]:
        dialect, source = self._dialect, self.source
        return {
            name: Speller(dialect, source.types[name], column.storage)
            for name, column in self.columns.items()
            if not column.storage.is_large
            and (dialect.exact_floats or source.types[name].family is not Family.FLOAT)
            and (dialect.exact_floats or column.storage.family is not Family.FLOAT)
        }

    def _column(self, name: str, rows: list[AnyRow]) -> list[Any]:
        values = self._converted(name, rows)
        for n, row in enumerate(rows if name in self._spellers else ()):
            value = row[name]
            if value is not None and not (isinstance(value, str) and len(value) > _LONGEST_SPELLED):
                with suppress(MisfitError):
                    values[n] = Spelled(self._spellers[name](value), values[n])
        return values


class InliningTarget(Target):
    """Stands before a target, and sends it one statement a row, with the literals in place.

    A driver's marks need no care here: a target already protects them in a statement's text,
    since a quoted name can hold them too.
    """

    def __init__(self, target: Target) -> None:
        super().__init__(target.name, target.config)
        self.dialect = target.dialect
        self._target = target

    def _connect(self) -> Any:
        return self._target._connect()

    def _classify(self, error: Exception) -> TargetError:
        return self._target._classify(error)

    def execute(self, statement: str, values: Values = ()) -> int:
        return self._target.execute(*self._inlined(statement, values))

    def query(self, statement: str, values: Values = ()) -> list[Values]:
        return self._target.query(*self._inlined(statement, values))

    def execute_many(self, statement: str, rows: Sequence[Values]) -> int:
        return sum(self.execute(statement, row) for row in rows)

    def giving_identities(self, table: TableName) -> AbstractContextManager[None]:  # type: ignore[override]
        return self._target.giving_identities(table)

    def _inlined(self, statement: str, values: Values) -> tuple[str, list[Any]]:
        first, *rest = statement.split(PARAM)
        pieces, bound = [first], []
        for value, text in zip(values, rest, strict=True):
            if value is None:
                pieces += ("NULL", text)
            elif isinstance(value, Spelled) and self._target.can_send(value.sql):
                pieces += (value.sql, text)
            else:
                pieces += (PARAM, text)
                bound.append(value.value if isinstance(value, Spelled) else value)
        return "".join(pieces), bound


def for_rows(target: Target) -> Target:
    """What takes the values that a table of this sink binds."""
    return InliningTarget(target) if target.config.sink.apply == "statements" else target
