"""Writes rows to a replica, in bulk or one change at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby

from oni_shared.record import Row
from oni_shared.schema import Key
from oni_sinks.apply.replica import Change, Replica
from oni_sinks.dialects.base import PARAM
from oni_sinks.drivers.base import Fault, Target, TargetError, Values

_DRIFT_ADVICE = "so it has drifted from the source. Mend the row, or set sink.on_conflict: converge"


def _by_columns(rows: Iterable[Row]) -> Iterator[tuple[Key, list[Row]]]:
    return ((columns, list(run)) for columns, run in groupby(rows, key=tuple))


def _expect(wanted: int, matched: int) -> None:
    if matched != wanted:
        found = "has no such row" if matched < wanted else "has more than one such row"
        raise TargetError(Fault.DATA, f"the target {found}, {_DRIFT_ADVICE}")


def _assigned(replica: Replica, before: Row, after: Row) -> Key:
    """Leaves out key and identity columns that did not change: some engines refuse to set them."""
    fixed = {n for n in (*replica.key, *replica.identities) if before.get(n) == after.get(n)}
    return tuple(name for name in after if name not in fixed)


class RowWriter:
    """Strict: a duplicate or a missing row is an error."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._dialect = target.dialect

    def insert(self, replica: Replica, rows: Iterable[Row]) -> None:
        for columns, run in _by_columns(rows):
            values = replica.bound(columns, run)
            with self._inserting(replica):
                self._target.insert_rows(replica.name, replica.names(columns), values)

    def delete(self, replica: Replica, rows: Sequence[Row]) -> None:
        _expect(len(rows), self._delete(replica, rows))

    def update(self, replica: Replica, pairs: Sequence[tuple[Row, Row]]) -> None:
        """No pair changes its key."""
        key = replica.key
        update = self._target.update_rows if replica.has_known_types else self._target.update_each

        def shape(pair: tuple[Row, Row]) -> Key:
            return _assigned(replica, *pair) if replica.identities else tuple(pair[1])

        for shown, run in groupby(pairs, key=shape):
            columns = tuple(name for name in shown if name not in key)
            rows = [after for _, after in run]
            if not columns:
                for row in rows:
                    _expect(1, self._has(replica, row))
                continue
            values = replica.bound((*columns, *key), rows)
            names, key_names = replica.names(columns), replica.names(key)
            _expect(len(rows), update(replica.name, names, key_names, values))

    def in_order(self, changes: Sequence[Change]) -> None:
        def run_of(change: Change) -> Replica | None:
            return change.replica if change.before is None and change.after is not None else None

        for replica, run in groupby(changes, key=run_of):
            if replica is not None and not replica.layout.has_triggers:
                self.insert(replica, [change.after for change in run if change.after is not None])
            else:
                for change in run:
                    self.one(change)

    def one(self, change: Change) -> None:
        replica, before, after, _ = change
        if before is not None:
            _expect(1, self._change(replica, before, after))
        elif after is not None:
            self._insert_one(replica, after)
        else:
            self._truncate(replica)

    def has_exactly(self, replica: Replica, row: Row) -> bool:
        """Whether the row of this key still has these values."""
        by_key, key_values = self._finding(replica, row)
        by_values, values = self._equalling(replica, row)
        query = self._dialect.any_row(replica.name, f"{by_key} AND {by_values}")
        return bool(self._target.query(query, [*key_values, *values]))

    def _insert_one(self, replica: Replica, row: Row) -> None:
        statement = self._dialect.insert(replica.name, replica.names(row))
        with self._inserting(replica):
            self._target.execute(statement, replica.bound(tuple(row), [row])[0])

    def _inserting(self, replica: Replica) -> AbstractContextManager[None]:
        return self._target.giving_identities(replica.name) if replica.identities else nullcontext()

    def _delete(self, replica: Replica, rows: Sequence[Row]) -> int:
        if not rows:
            return 0
        if not replica.key:
            return self._delete_equals(replica, rows)
        return self._delete_by(replica, replica.key, replica.bound(replica.key, rows))

    def _delete_by(self, replica: Replica, key: Key, values: Sequence[Values]) -> int:
        delete = self._target.delete_rows if replica.has_known_types else self._target.delete_each
        return delete(replica.name, replica.names(key), values)

    def _delete_equals(self, replica: Replica, rows: Sequence[Row]) -> int:
        """One row of the table for each of these."""
        if len(rows) > 1 and replica.has_known_types:
            columns = tuple(replica.exact_matches)
            values = replica.bound(columns, rows)
            found = self._target.delete_equals(replica.name, replica.names(columns), values)
            if found is not None:
                return found
        by_nulls = defaultdict(list)
        for row in rows:
            by_nulls[*(name for name, value in row.items() if value is None)].append(row)
        matched = 0
        for alike in by_nulls.values():
            where, bound = self._equality(replica, alike[0])
            one = self._dialect.one_of_equals(replica.name, where)
            statement = self._dialect.delete(replica.name, one)
            matched += self._target.execute_many(statement, replica.bound(bound, alike))
        return matched

    def _change(self, replica: Replica, before: Row, after: Row | None) -> int:
        """Updates or deletes the one row that `before` shows. Returns the rows matched."""
        where, values = self._finding(replica, before)
        if not replica.key:
            where = self._dialect.one_of_equals(replica.name, where)
        if after is None:
            return self._target.execute(self._dialect.delete(replica.name, where), values)
        if not (columns := _assigned(replica, before, after)):
            return self._has(replica, before)
        statement = self._dialect.update(replica.name, replica.names(columns), where)
        return self._target.execute(statement, [*replica.bound(columns, [after])[0], *values])

    def _has(self, replica: Replica, row: Row) -> int:
        where, values = self._finding(replica, row)
        return len(self._target.query(self._dialect.any_row(replica.name, where), values))

    def _finding(self, replica: Replica, row: Row, key: Key = ()) -> tuple[str, Values]:
        if not (columns := key or replica.key):
            return self._equalling(replica, row)
        given = [name for name in columns if row[name] is not None]
        nulls = replica.names(name for name in columns if row[name] is None)
        return self._dialect.matching(replica.names(given), nulls), replica.bound(given, [row])[0]

    def _equalling(self, replica: Replica, row: Row) -> tuple[str, Values]:
        where, bound = self._equality(replica, row)
        return where, replica.bound(bound, [row])[0]

    def _equality(self, replica: Replica, row: Row) -> tuple[str, list[str]]:
        """The condition for rows with NULL where this one has it, and the columns that it binds."""
        matches = {name: match for name, match in replica.exact_matches.items() if name in row}
        nulls = replica.names(name for name in matches if row[name] is None)
        given = {name: match for name, match in matches.items() if row[name] is not None}
        where = " AND ".join(filter(None, [*given.values(), self._dialect.matching((), nulls)]))
        bound = [name for name, match in given.items() for _ in range(match.count(PARAM))]
        return where or "1 = 1", bound

    def _truncate(self, replica: Replica) -> None:
        layout = replica.layout
        plain = not (layout.has_foreign_keys or layout.has_triggers)
        statement = self._dialect.truncate if plain else "DELETE FROM {}"
        self._target.execute(statement.format(self._dialect.qualify(replica.name)))


class ConvergingWriter(RowWriter):
    """A row replaces whatever collides with it on any unique key. A missing row is no error."""

    def insert(self, replica: Replica, rows: Iterable[Row]) -> None:
        """No two of the rows share a key."""
        if not replica.key:
            super().insert(replica, rows)
            return
        for columns, run in _by_columns(rows):
            names, key = replica.names(columns), replica.names(replica.key)
            if len(columns) == replica.width:
                self._delete(replica, run)
                for other in replica.other_keys:
                    keys = [k for k in replica.bound(other, run) if None not in k]
                    if keys:
                        self._delete_by(replica, other, keys)
                super().insert(replica, run)
            elif (upsert := self._dialect.upsert(replica.name, names, key)) and not (
                replica.other_keys or replica.identities
            ):
                self._target.execute_many(upsert, replica.bound(columns, run))
            else:
                for row in run:
                    self._put(replica, row, row)

    def delete(self, replica: Replica, rows: Sequence[Row]) -> None:
        self._delete(replica, rows)

    def update(self, replica: Replica, pairs: Sequence[tuple[Row, Row]]) -> None:
        self.insert(replica, [after for _, after in pairs])

    def in_order(self, changes: Sequence[Change]) -> None:
        for replica, run in groupby(changes, key=lambda change: change.replica):
            own = list(run)
            if not replica.key and all(c.before is None and c.after is not None for c in own):
                super().insert(replica, [change.after for change in own if change.after])
            else:
                for change in own:
                    self.one(change)

    def one(self, change: Change) -> None:
        replica, before, after, _ = change
        if after is None and before is not None:
            self._change(replica, before, None)
        elif after is None or (before is None and not replica.key):
            super().one(change)
        else:
            self._put(replica, before or after, after)

    def _put(self, replica: Replica, before: Row, after: Row) -> None:
        """Keeps the row where there is one, and so the columns that no image shows."""
        moves = any(before[name] != after[name] for name in replica.key)
        if moves and self._has(replica, after):
            self._change(replica, before, None)
            before = after
        own, own_values = self._finding(replica, before)
        for other in replica.other_keys:
            if all(after.get(name) is not None for name in other):
                where, values = self._finding(replica, after, other)
                where += f" AND CASE WHEN {own} THEN 1 ELSE 0 END = 0"
                self._target.execute(
                    self._dialect.delete(replica.name, where), [*values, *own_values]
                )
        if not self._change(replica, before, after):
            self._insert_one(replica, after)
