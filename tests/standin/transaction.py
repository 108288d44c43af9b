"""Writes rows, checks keys, logs the changes, and undoes them.

A row is (rowid, number of the transaction that wrote it, *values). An open transaction owns the
rows that bear its number, so a commit does not have to touch them.
"""

import itertools
import json
import time
from typing import NamedTuple

from tests.standin.locks import Locked, others
from tests.standin.schema import Table
from tests.standin.tokens import SqlError
from tests.support import cdc_records as records

AMONG = "in (select value from json_each(?))"


class Step(NamedTuple):
    table: Table
    columns: tuple
    old: list
    new: list
    position: int | None = None


def rowids(rows):
    return [json.dumps([row[0] for row in rows])]


def undo(engine, step):
    table = step.table
    if table.columns is step.columns and table in engine.tables():
        engine.query(f"delete from {table.rows} where rowid {AMONG}", rowids(step.new))
        engine.insert(table.rows, step.old)


def _same(left, right, operator="="):
    pairs = zip(left.columns, right.columns, strict=True)
    return " and ".join(f"a.{a.slot} {operator} b.{b.slot}" for a, b in pairs)


class Transaction:
    def __init__(self, engine, session):
        self.engine, self.session = engine, session
        self.number = next(engine.numbers)
        taken = {other.id for other in engine.transactions}
        self.id = next(txid for txid in itertools.count(21) if txid not in taken)
        self.began = None
        self.steps, self.savepoints = [], {}
        self.written, self.locked, self.exclusive, self.under_cursor = set(), set(), set(), set()
        self.catalog_rows, self.shared_catalogs, self.dropped = set(), set(), []
        self.deferring, self._checked = False, 0
        engine.transactions.append(self)

    def lock(self, table, exclusive):
        if any(table in other.written for other in others(self.engine, self)):
            raise Locked(-289, table.name, -113)
        self.locked.add(table)
        self.engine.ever_locked.add(table)
        if exclusive:
            self.exclusive.add(table)

    def claim(self, table, found):
        """The whole rows with the rowids that were found, unless somebody else is changing them."""
        rows = self.engine.query(f"select * from {table.rows} where rowid {AMONG}", rowids(found))
        busy = {other.number for other in others(self.engine, self)}
        if len(rows) < len({row[0] for row in found}) or any(row[1] in busy for row in rows):
            raise Locked(-244, table.name, -107)
        return rows

    def write(self, table, old, new):
        """Insert, delete or replace rows. `settle` checks and logs them."""
        if any(table in other.locked | other.under_cursor for other in others(self.engine, self)):
            raise Locked(-271 if not old else -244, table.name, -113)
        self.written.add(table)
        table.count_writes(self.engine, old, new)
        if old:
            self.engine.query(f"delete from {table.rows} where rowid {AMONG}", rowids(old))
            first = [(row[0], self.number, *row[2:]) for row in old if row[1] != self.number]
            self.engine.insert(table.replaced, first)
        self.engine.insert(table.rows, new)
        place = len(self.steps)
        self.steps.append(Step(table, table.columns, old, new))
        for child, key in table.referrers() if old and not new else ():
            if key.cascades and (orphans := self._orphans(child, key)):
                self.write(child, self.claim(child, orphans), [])
        if self.engine.traits.logs_children_first:
            self.steps.append(self.steps.pop(place))

    def settle(self, mark, truncating=False):
        """End a statement whose first step is `mark`."""
        if not self.deferring:
            self.check()
        for at, step in enumerate(self.steps[mark:], mark):
            if step.table.database.logged and not step.table.raw:
                self.steps[at] = step._replace(position=self._log(step, truncating))
        if self.began:
            self._flush()

    def check(self):
        for table, _, old, new, _ in self.steps[self._checked :]:
            if new:
                self._check_new(table, rowids(new))
            for child, key in table.referrers() if old else ():
                if self._orphans(child, key):
                    raise SqlError(-692, key.parent_key.name)
        self._checked = len(self.steps)

    def roll_back_to(self, mark):
        undone = self.steps[mark:]
        del self.steps[mark:]
        self._checked = min(self._checked, mark)
        for step in reversed(undone):
            undo(self.engine, step)
            first = [row for row in step.old if row[1] != self.number]
            self._forget(step.table, f"rowid {AMONG}", rowids(first))
        return [step.position for step in undone if step.position]

    def roll_back_to_savepoint(self, name):
        if name not in self.savepoints:
            raise SqlError(-19804, name)
        if positions := self.roll_back_to(self.savepoints[name]):
            self.engine.log.append(records.DISCARD, self.id, None, positions[0])
            self._flush()

    def commit(self):
        try:
            self.check()
        except SqlError:
            self.roll_back()
            raise
        for table in self.written:
            self._forget(table, "writer = ?", [self.number])
        for table in self.dropped:
            self.engine.discard(table)
        self._end(records.COMMTX, self.steps)

    def roll_back(self):
        for table in self.dropped:
            table.database.tables[table.name] = table
        self.roll_back_to(0)
        self._end(records.RBTX, None)

    def _forget(self, table, condition, parameters):
        if table.database.tables.get(table.name) is table:
            self.engine.query(f"delete from {table.replaced} where {condition}", parameters)

    def _end(self, kind, steps):
        if self.began:
            self.engine.log.append(kind, self.id, steps, int(time.time()))
            self._flush()
        self.engine.transactions.remove(self)

    def _flush(self):
        if not self.session.buffers_log:
            self.engine.log.flush()

    def _log(self, step, truncating):
        table, columns, old, new, _ = step
        append, subject = self.engine.log.append, (table, columns)
        if not (old or new or truncating):
            return None
        self.began = self.began or append(records.BEGINTX, self.id, None, int(time.time()))
        position = self.engine.log.next
        if truncating:
            append(records.TRUNCATE, self.id, subject)
        elif not (old and new):
            is_lone = self.engine.has_lone_updafts and table.fragments
            kind = records.DELETE if old else records.UPDAFT if is_lone else records.INSERT
            for row in new or old:
                append(kind, self.id, subject, row)
        else:
            for before, after in zip(old, new, strict=True):
                if table.is_fully_logged(table.partition_of(before)):
                    append(records.UPDBEF, self.id, subject, before)
                    append(records.UPDAFT, self.id, subject, after)
        return position

    def _check_new(self, table, new):
        query, mine = self.engine.query, f"a.rowid {AMONG}"
        for name, (condition, parameters, _) in table.checks.items():
            among = AMONG.replace("?", ":new")
            broken = f"select 1 from {table.rows} s1 where rowid {among} and not ({condition})"
            if query(broken, parameters | {"new": new[0]}):
                raise SqlError(-530, name)
        rivals = any(table in other.written for other in others(self.engine, self))
        for index in (index for index in table.indexes if index.is_enforced):
            twin = f"{_same(index, index, 'is')} and a.rowid <> b.rowid where {mine}"
            pairs = f"select 1 from {table.rows} a cross join"
            theirs = f"{pairs} {table.replaced} b on {twin} and b.writer <> {self.number}"
            if rivals and query(theirs, new):
                raise Locked(-271, table.name, -107)
            if query(f"{pairs} {table.rows} b on {twin} limit 1", new):
                names = [key.name for key in table.constraints if key.index is index]
                raise SqlError(-268 if names else -239, "".join(names[:1]), -100)
        for key in table.constraints:
            if key.parent and self._orphans(table, key, mine, new):
                raise SqlError(-691, key.name, -111)

    def _orphans(self, child, key, condition="true", parameters=()):
        filled = " and ".join(f"a.{column.slot} is not null" for column in key.index.columns)
        parent = f"select 1 from {key.parent.rows} b where {_same(key.index, key.parent_key.index)}"
        return self.engine.query(
            f"select a.rowid from {child.rows} a"
            f" where {condition} and {filled} and not exists ({parent})",
            parameters,
        )
