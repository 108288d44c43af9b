"""Makes a step's statements, and holds each to its row count."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from itertools import groupby
from operator import itemgetter

from oni_shared.core.cells import Values
from oni_shared.core.image import AnyRow
from oni_shared.schema import Key
from oni_sinks.dialects.layout import Action
from oni_sinks.drivers.base import Fault, Target, TargetError
from oni_sinks.planning.steps import NetRow, Verb, Write
from oni_sinks.writing.replica import Condition, Replica, replica_of

_DRIFT_ADVICE = "so it has drifted from the source. Mend the row, or set sink.on_conflict: converge"


def _expect(wanted: int, matched: int) -> None:
    if matched != wanted:
        found = "has no such row" if matched < wanted else "has more than one such row"
        raise TargetError(Fault.DATA, f"the target {found}, {_DRIFT_ADVICE}")


def _assigned(table: Replica, old: AnyRow, new: AnyRow) -> Key:
    """Leaves out key and identity columns that did not change: some engines refuse to set them."""
    fixed = {n for n in (*table.key, *table.identities) if n in old and old[n] == new.get(n)}
    return table.writable(name for name in new if name not in fixed)


def _are_whole(table: Replica, images: Iterable[AnyRow]) -> bool:
    return set(map(len, images)) == {len(table.columns)}


class RowWriter:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._dialect = target.dialect

    def write(self, step: Write) -> None:
        table = replica_of(step.table)
        match step.verb:
            case Verb.INSERT:
                one_by_one = step.is_ordered and table.layout.has_triggers
                self._insert(table, list(map(itemgetter(1), step.rows)), one_by_one)
            case Verb.UPDATE:
                self._update(table, step)
            case Verb.DELETE:
                self._delete(table, step)
            case Verb.EMPTY:
                plain = not (table.layout.has_foreign_keys or table.layout.has_triggers)
                statement = self._dialect.truncate if plain else "DELETE FROM {}"
                self._target.execute(statement.format(self._dialect.qualify(table.name)))

    def read(self, table: Replica, row: AnyRow, by: Key, shown: Key) -> list[Values]:
        """These columns of the target, by its names and as its driver gives them."""
        where, bound = table.finding(row, by)
        source = f"{self._dialect.qualify(table.name)} WHERE {where}"
        query = f"SELECT {self._dialect.column_list(shown)} FROM {source}"
        return self._target.query(query, table.bound(bound, [row])[0])

    def _insert(self, table: Replica, rows: Sequence[AnyRow], one_by_one: bool = False) -> None:
        target = self._target
        whole = [(tuple(table.columns), rows)] if _are_whole(table, rows) else None
        for shown, run in whole or groupby(rows, key=tuple):
            columns = table.writable(shown)
            names, values = table.names(columns), table.bound(columns, run)
            with target.giving_identities(table.name) if table.identities else nullcontext():
                if one_by_one:
                    written = self._execute(self._dialect.insert(table.name, names), values)
                else:
                    written = target.insert_rows(table.name, names, values)
            if written != len(values):
                raise TargetError(
                    Fault.DATA,
                    f"the target says that it inserted {written} of {len(values)} row(s). "
                    "See that no trigger or rule drops them",
                )

    def _update(self, table: Replica, step: Write) -> None:
        key, rows = table.key, step.rows
        if step.is_ordered or not table.joins_by(key, map(itemgetter(0), rows)):
            self._update_each(table, rows, step.is_lenient and not key)
            return

        if not table.identities and _are_whole(table, map(itemgetter(1), rows)):
            runs: Iterable[tuple[Key, Iterable[NetRow]]] = [(tuple(table.columns), rows)]
        else:
            runs = groupby(rows, key=lambda row: _assigned(table, row[0], row[1]))
        for shown, run in runs:
            if not (columns := table.writable(name for name in shown if name not in key)):
                self._update_each(table, list(run), False)
                continue
            values = table.bound((*columns, *key), map(itemgetter(1), run))
            names = table.names(columns), table.names(key)
            _expect(len(values), self._target.update_rows(table.name, *names, values))

    def _update_each(self, table: Replica, rows: Sequence[NetRow], inserts_missing: bool) -> None:
        # In one sum, a statement that met two rows would hide the next, which then met none.
        counts_each = inserts_missing or (table.key and not table.key_is_enforced)

        def shape(row: NetRow) -> tuple[Key, Condition, int]:
            apart = row[2] if counts_each else 0
            return _assigned(table, row[0], row[1]), table.finding(row[0], table.key), apart

        for (columns, (where, bound), _), run in groupby(rows, key=shape):
            olds, news, _ = zip(*run, strict=True)
            found = table.bound(bound, olds)
            if not columns:
                query = self._dialect.any_row(table.name, where)
                matched = sum(len(self._target.query(query, values)) for values in found)
            else:
                where = where if table.key else self._dialect.one_of_equals(table.name, where)
                statement = self._dialect.update(table.name, table.names(columns), where)
                pairs = zip(table.bound(columns, news), found, strict=True)
                matched = self._execute(statement, [(*new, *old) for new, old in pairs])
            if inserts_missing and not matched:
                self._insert(table, news)
            else:
                _expect(len(olds), matched)

    def _delete(self, table: Replica, step: Write) -> None:
        rows, key = [row[0] for row in step.rows], step.displaces_by or table.key
        if not key:
            matched = self._delete_equals(table, rows, step.is_ordered)
        elif not step.is_ordered and table.joins_by(key, rows):
            matched = self._target.delete_rows(table.name, table.names(key), table.bound(key, rows))
        else:
            matched = 0
            for (where, bound), run in groupby(rows, key=lambda row: table.finding(row, key)):
                statement = self._dialect.delete(table.name, where)
                matched += self._execute(statement, table.bound(bound, run))
        if not step.is_lenient:
            if matched < len(rows):
                matched = min(len(rows), matched + self._count_cascaded(table, rows))
            _expect(len(rows), matched)

    def _delete_equals(self, table: Replica, rows: Sequence[AnyRow], is_ordered: bool) -> int:
        """One row of the table for each of these."""
        columns, dialect = table.comparable, self._dialect
        is_bulk = len(rows) > 1 and not is_ordered and table.has_known_types and not table.folding
        if is_bulk and columns and _are_whole(table, rows):
            values = table.bound(columns, rows)
            found = self._target.delete_equals(table.name, table.names(columns), values)
            if found is not None:
                return found
        images = (tuple(row.items()) for row in rows)
        runs = ((image, len(list(run))) for image, run in groupby(images))
        counts = runs if is_ordered else Counter(images).items()
        shaped = [
            ((table.finding(row, ()), count), row)
            for image, count in counts
            for row in [dict(image)]
        ]
        if not is_ordered:
            shaped.sort(key=itemgetter(0))
        matched = 0
        for ((where, bound), count), run in groupby(shaped, key=itemgetter(0)):
            values = table.bound(bound, map(itemgetter(1), run))
            # One by one, each statement would pass over all that the others have deleted.
            some = dialect.some_of_equals(table.name, where, count) if count > 1 else None
            statement = dialect.delete(table.name, some or dialect.one_of_equals(table.name, where))
            matched += self._execute(statement, values if some else [*values] * count)
        return matched

    def _count_cascaded(self, table: Replica, rows: Sequence[AnyRow]) -> int:
        """The rows whose parent has gone, so that the target has deleted them by itself."""
        links = [link for link in table.references if link.key.on_delete is Action.CASCADE]
        is_gone = {}
        for link, row in ((link, row) for link in links for row in rows):
            if (value := link.value(row)) and value not in is_gone:
                where = self._dialect.matching(link.key.referenced)
                query = self._dialect.any_row(link.key.parent, where)
                is_gone[value] = not self._target.query(query, table.bound(link.columns, [row])[0])
        return sum(any(is_gone.get(link.value(row) or ()) for link in links) for row in rows)

    def _execute(self, statement: str, values: Iterable[Values]) -> int:
        rows = list(values)
        if len(rows) == 1:
            return self._target.execute(statement, rows[0])
        return self._target.execute_many(statement, rows)
