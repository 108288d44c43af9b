"""`sink.apply: statements`: rows are read from each record's SQL, and sent as literals.

The writers are those of `batched`, so guards, matching and converging are too. Only the way in
which a value reaches its statement differs.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any, NamedTuple

from orjson import loads

from oni_shared.errors import OniError
from oni_shared.record import Op, Row
from oni_shared.schema import Table
from oni_shared.sql.statements import parse_change
from oni_shared.sql.tokens import SqlError
from oni_shared.types import LARGE_OBJECTS, Family
from oni_sinks.apply.replica import Replica
from oni_sinks.dialects.base import PARAM, Dialect, MisfitError, TableName
from oni_sinks.drivers.base import Target, TargetError, Values
from oni_sinks.drivers.catalog import Layout
from oni_sinks.reading.merge import Entry
from oni_sinks.rewrite.spelling import Speller

# Drivers and servers cache statements by their text, so a longer value is bound.
_LONGEST_SPELLED = 32_768
_STATEMENT_OF = {Op.READ.value: Op.INSERT.value, Op.LOAD_BEGIN.value: Op.TRUNCATE.value}


class Spelled(NamedTuple):
    sql: str
    value: Any


def images_from_sql(entry: Entry, table: Table) -> tuple[Row | None, Row | None] | None:
    """None for a change that came in parts, which has no SQL. Raises SqlError."""
    body = entry.body
    if body["sql"] is None:
        if "parts" in loads(body["detail"] or "{}"):
            return None
        raise OniError(
            f"sink.apply is statements, but {entry} has no SQL: it was published with "
            "kafka.include_sql: false. Set sink.apply: batched, which needs none."
        )
    op, before, after = parse_change(body["sql"], table)
    if op != _STATEMENT_OF.get(body["op"], body["op"]):
        raise SqlError(1, f"the statement is not the record's {body['op']}")
    large = [name for name, type_ in table.types.items() if type_.kind in LARGE_OBJECTS]
    if large and before is not None:
        # No WHERE names them, yet they may be all that tells two rows apart while keys shift.
        whole = loads(body["before"] or "{}")
        before |= {name: whole[name] for name in large if name in whole}
    return before, after


class SpellingReplica(Replica):
    """Gives each value that has an exact literal as that literal."""

    def __init__(self, dialect: Dialect, source: Table, layout: Layout) -> None:
        super().__init__(dialect, source, layout)
        self._spellers = {
            name: Speller(dialect, source.types[name], column.storage)
            for name, column in self.columns.items()
            if not column.storage.is_large
            and (dialect.exact_floats or source.types[name].family is not Family.FLOAT)
            and (dialect.exact_floats or column.storage.family is not Family.FLOAT)
        }

    def bound(self, columns: Sequence[str], rows: Iterable[Row]) -> list[Values]:
        rows = list(rows)
        bound = list(map(list, super().bound(columns, rows)))
        for row, values in zip(rows, bound, strict=True):
            for position, name in enumerate(columns):
                value = row[name]
                is_long = isinstance(value, str) and len(value) > _LONGEST_SPELLED
                if value is not None and name in self._spellers and not is_long:
                    with suppress(MisfitError):
                        values[position] = Spelled(self._spellers[name](value), values[position])
        return [*bound]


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
