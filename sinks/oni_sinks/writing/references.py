"""Writes a step under the target's foreign keys.

They stay on wherever they can. A step that needs them suspended still has the target's own child
tables follow it, and in a strict plan its references are checked at the end.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import product

from oni_shared.core.cells import Values
from oni_shared.core.image import AnyRow
from oni_shared.schema import Key
from oni_sinks.dialects.base import PARAM, TableName
from oni_sinks.dialects.layout import Action, ForeignKey, ForeignKeys
from oni_sinks.drivers import catalog
from oni_sinks.drivers.base import Fault, Target, TargetError
from oni_sinks.planning.changes import Checks, Manner
from oni_sinks.planning.rules import TableRules
from oni_sinks.planning.scratch import Scratch
from oni_sinks.planning.steps import NetRow, Verb, Write
from oni_sinks.writing.replica import replica_of
from oni_sinks.writing.rows import RowWriter
from oni_sinks.writing.suspension import Suspension

_Parent = Values | None
"""The values by which children refer to one row, or None for every row."""


class References:
    def __init__(
        self,
        target: Target,
        suspension: Suspension,
        manner: Manner,
        scratch: Scratch,
        *,
        is_last_resort: bool,
        guards_all: bool,
    ) -> None:
        self._target = target
        self._dialect = target.dialect
        self._rows = RowWriter(target)
        self._suspension = suspension
        self._manner = manner
        self._is_last_resort = is_last_resort
        self._guards_all = guards_all or manner.checks is not Checks.KEPT
        self._unchecked = scratch.series()

    def write(self, step: Write) -> None:
        layout, checks = step.table.layout, self._manner.checks
        is_silent = checks is Checks.SUSPENDED or bool(step.displaces_by)
        if is_silent and self._suspension.is_harmless(layout):
            with self._suspension.of(layout):
                self._rows.write(step)
        elif not layout.has_foreign_keys:
            self._rows.write(step)
        elif not self._dialect.enforces_foreign_keys:
            self._write_unchecked(step, is_silent, verifies=False)
        elif self._may_be_lost(step):
            self._write_unchecked(step, is_silent, verifies=checks is Checks.KEPT)
        elif checks is not Checks.KEPT or (step.is_tangled and self._is_last_resort):
            self._write_regardless(step, is_silent)
        else:
            self._write_checked(step, is_silent)

    def verify(self) -> None:
        """Call at the plan's end."""
        for key, values in self._unchecked:
            if self._has(key.child, key.columns, values) and not (
                values and self._has(key.parent, key.referenced, values)
            ):
                reason = f"a row of {key.child} would be left without its parent in {key.parent}"
                raise TargetError(Fault.DATA, reason, is_foreign_key=True)

    def _may_be_lost(self, step: Write) -> bool:
        if not (self._dialect.loses_idle_cascades and step.table.folding):
            return False
        return any(step.table.respells(old, new) for old, new, _ in step.rows)

    def _write_regardless(self, step: Write, is_silent: bool) -> None:
        is_strict = self._manner.checks is Checks.KEPT
        try:
            with self._target.savepoint("oni_keys"):
                self._write_checked(step, is_silent)
                if not is_strict:
                    self._target.check_deferred()
        except TargetError as error:
            if not error.is_foreign_key:
                raise
            if not self._suspension.is_possible(step.table.layout):
                raise self._without_suspension(step, error) from None
            self._write_unchecked(step, is_silent, verifies=is_strict)

    def _without_suspension(self, step: Write, error: TargetError) -> TargetError:
        advice = "Or make them DEFERRABLE, with no action"
        if self._manner.checks is not Checks.KEPT:
            advice = "Or drop them until the sink has caught up"
        stops = self._manner.converges and self._is_last_resort
        return TargetError(
            Fault.CONFIGURATION if stops else Fault.DATA,
            f"{error}. This needs the foreign keys of {step.table.name} suspended, and "
            f"{self._suspension.lack}. {advice}",
            is_foreign_key=True,
        )

    def _write_checked(self, step: Write, is_silent: bool) -> None:
        table = step.table
        guarded = [
            key
            for key in (table.layout.referrers if step.is_guarded or self._guards_all else ())
            if key.action(step.verb is not Verb.UPDATE)
            and (is_silent or table.is_replicated(key.child))
            and not (step.verb is Verb.EMPTY and key.child == key.parent)
        ]
        for one, released in self._apart(step, guarded):
            for key, values in released:
                if self._has(key.child, key.columns, values):
                    reason = f"a foreign key would carry the change to rows of {key.child}"
                    raise TargetError(Fault.DATA, reason, is_foreign_key=True)
            self._rows.write(one)

    def _write_unchecked(self, step: Write, is_silent: bool, verifies: bool) -> None:
        table = step.table
        own = [
            key
            for key in table.layout.referrers
            if key.action(step.verb is not Verb.UPDATE)
            and not (is_silent or table.is_replicated(key.child))
        ]
        for one, released in self._apart(step, list(table.layout.referrers) if verifies else own):
            with self._suspension.of(table.layout):
                self._rows.write(one)
            self._check_deferrable_keys(one)
            for key, values in released:
                if key in own:
                    now = self._read(one, _written(one.rows[0]), key.referenced)
                    self._act(table, key, values, now[0] if step.verb is Verb.UPDATE else None)
                if verifies:
                    self._unchecked.append((key, values))
            for row in one.rows if verifies else ():
                for key in table.layout.references:
                    for values in self._read(one, _written(row), key.columns):
                        if None not in values:
                            self._unchecked.append((key, values))

    def _check_deferrable_keys(self, step: Write) -> None:
        """The target's own check of them was suspended too."""
        name, dialect = step.table.name, self._dialect
        for key, row in product(step.table.layout.deferrable_keys, step.rows):
            query = f"SELECT 1 FROM {dialect.qualify(name)} WHERE {dialect.matching(key)}"
            for values in self._read(step, _written(row), key):
                if len(self._target.query(query, values)) > 1:
                    reason = f"two rows of {name} would share their {', '.join(key)}"
                    raise TargetError(Fault.DATA, reason)

    def _apart(
        self, step: Write, keys: list[ForeignKey]
    ) -> Iterator[tuple[Write, list[tuple[ForeignKey, _Parent]]]]:
        """Cuts out each row that gives up a value of one of the keys, and reads those values."""
        if step.verb is Verb.EMPTY:
            yield step, [(key, None) for key in keys]
            return
        others: list[NetRow] = [] if keys else step.rows
        for row in step.rows if keys else ():
            if not (released := [key for key in step.table.released(*row[:2]) if key in keys]):
                others.append(row)
                continue
            if others:
                yield step._replace(rows=others), []
                others = []
            found = (
                (k, values) for k in released for values in self._read(step, row[0], k.referenced)
            )
            yield step._replace(rows=[row]), [(k, v) for k, v in found if None not in v]
        if others:
            yield step._replace(rows=others), []

    def _read(self, step: Write, row: AnyRow | None, columns: Key) -> list[Values]:
        table = replica_of(step.table)
        return self._rows.read(table, row, step.displaces_by or table.key, columns) if row else []

    def _act(self, table: TableRules, key: ForeignKey, was: _Parent, now: Values | None) -> None:
        """Does what the foreign key would have. `now` is None if the parent has gone."""
        action, dialect = key.action(now is None), self._dialect
        if action is None or (now is not None and tuple(now) == tuple(was or ())):
            return
        where, bound = self._referring(key.columns, was), list(was or ())
        is_delete = action is Action.CASCADE and now is None
        new = list(now) if action is Action.CASCADE and now else [None] * len(key.columns)
        assigned = dict(zip(key.columns, new, strict=True))
        child = dialect.qualify(key.child)
        further = [
            (each, values)
            for each in (() if dialect.enforces_foreign_keys else self._all_keys.to(key.child))
            if each.acts and not table.is_replicated(each.child)
            for values in self._target.query(
                f"SELECT {dialect.column_list(each.referenced)} FROM {child} WHERE {where}", bound
            )
        ]
        if is_delete:
            self._target.execute(dialect.delete(key.child, where), bound)
        else:
            value = {Action.CASCADE: PARAM, Action.SET_NULL: "NULL"}.get(action, "DEFAULT")
            columns = ", ".join(f"{dialect.quote(name)} = {value}" for name in key.columns)
            given = new if action is Action.CASCADE else []
            self._target.execute(f"UPDATE {child} SET {columns} WHERE {where}", given + bound)
        for each, values in further:
            moved = [assigned.get(*pair) for pair in zip(each.referenced, values, strict=True)]
            self._act(table, each, values, None if is_delete else moved)

    @cached_property
    def _all_keys(self) -> ForeignKeys:
        return catalog.foreign_keys(self._target)

    def _referring(self, columns: Key, values: _Parent) -> str:
        if values is not None:
            return self._dialect.matching(columns)
        return " AND ".join(f"{self._dialect.quote(name)} IS NOT NULL" for name in columns)

    def _has(self, name: TableName, columns: Key, values: _Parent) -> bool:
        query = self._dialect.any_row(name, self._referring(columns, values))
        return bool(self._target.query(query, values or ()))


def _written(row: NetRow) -> AnyRow | None:
    old, new, _ = row
    return new and (old or {}) | new  # type: ignore[no-any-return]
