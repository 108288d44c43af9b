"""Answers a plan's questions: which of some rows the target has."""

from collections.abc import Iterator

from oni_shared.core.cells import Values
from oni_shared.core.image import AnyRow
from oni_sinks.drivers.base import Target, TargetError
from oni_sinks.planning.steps import Find
from oni_sinks.writing.replica import Replica, replica_of

# SQL Server takes 2,100 parameters, and SQLite a union of 500.
_MOST_PARAMETERS, _MOST_ROWS = 1000, 100


def answer(target: Target, find: Find) -> None:
    """A row's token is its key, as the driver gives it."""
    table = replica_of(find.table)
    places = list(range(len(find.rows)))
    try:
        found = list(_matches(target, table, find, find.rows))
    except TargetError:
        # No row holds a value that its column cannot.
        places = [place for place in places if _is_storable(table, find, find.rows[place])]
        if len(places) == len(find.rows):
            raise
        found = list(_matches(target, table, find, [find.rows[place] for place in places]))
    find.found.update((places[int(place)], tuple(token)) for place, *token in found)


def has_row(target: Target, table: Replica, row: AnyRow, columns: tuple[str, ...] = ()) -> bool:
    """By the target's collation in these columns, or else exactly in all that the row has."""
    answer(target, find := Find(table, columns, [row], not columns, {}))
    return bool(find.found)


def _is_storable(table: Replica, find: Find, row: AnyRow) -> bool:
    try:
        table.bound(table.finding(row, find.columns).bound, [row])
    except TargetError:
        return False
    return True


def _matches(target: Target, table: Replica, find: Find, rows: list[AnyRow]) -> Iterator[Values]:
    dialect, shown = target.dialect, table.names(table.key)
    if len(rows) > 1 and table.joins_by(find.columns, rows, find.is_exact):
        values = table.bound(find.columns, rows)
        found = target.find_rows(table.name, table.names(find.columns), values, shown)
        if found is not None:
            yield from found
            return
    selected = "".join(f", {dialect.quote(name)}" for name in shown)
    source = f"{selected} FROM {dialect.qualify(table.name)} WHERE "
    most = min(_MOST_ROWS, _MOST_PARAMETERS // (2 * len(find.columns or table.columns)) + 1)
    for start in range(0, len(rows), most):
        queries, bound = [], list[object]()
        for place, row in enumerate(rows[start : start + most]):
            condition = table.finding(row, find.columns, find.is_exact)
            queries.append(f"SELECT {place}{source}{condition.sql}")
            bound += table.bound(condition.bound, [row])[0]
        for place, *token in target.query(" UNION ALL ".join(queries), bound):
            yield start + int(place), *token
