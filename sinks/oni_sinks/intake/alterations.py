"""Applies a `ddl` record, which opens its target transaction, as `sink.schema_changes` allows.

Where DDL commits by itself it runs on a second connection. The entry in the history and the
checkpoint commit last, and each step before them may be repeated after a crash.
"""

import logging
from dataclasses import replace
from typing import Any, NoReturn

from orjson import loads

from oni_shared.failpoints import failpoint
from oni_shared.record import Op, json_text
from oni_shared.schema import Table
from oni_shared.schema_change import Add, Drop, Recreate, Rekey, Rename, RenameTable
from oni_sinks.drivers.base import Fault, Target, TargetError
from oni_sinks.intake.tables import Tables
from oni_sinks.planning.changes import OVERWRITE, RowChange
from oni_sinks.reading.merge import Entry
from oni_sinks.schema_changes.history import Ddl, History, State
from oni_sinks.schema_changes.plan import Plan, UnsafeStepError
from oni_sinks.state.table_states import Phase, TableRow
from oni_sinks.writing.refusals import EntryError
from oni_sinks.writing.transaction import TargetTransaction

log = logging.getLogger(__name__)

_TAKE_AWAY = (Drop, Rename, Rekey, RenameTable, Recreate)


class Alterations:
    def __init__(self, target: Target, tables: Tables, transaction: TargetTransaction) -> None:
        self.history = History(target, tables.group)
        self._target, self._tables, self._transaction = target, tables, transaction
        self._naming = tables.naming
        self._accept = f"oni-sink {target.name} accept-change"

    def apply(self, entry: Entry) -> None:
        ddl, tables = Ddl.of(entry), self._tables
        name = self._naming.target_name(entry.owner, entry.table)
        tables.fillers.check(name, entry.header.database)
        if ddl.change.old_name or (ddl.change.reload and not ddl.change.steps):
            # The name may be passing from one table to another, on another partition.
            tables.registry.wait_for_others(entry)
        self._apply(entry, ddl)
        tables.forget(entry.owner, entry.table)

    def defer(self, entry: Entry) -> None:
        """Its table is suspended. Resuming from the topic brings it again, and a load does not."""
        stream = self._tables.registry.stream
        if self.history.state(stream, entry) is None:
            self.history.note(stream, entry, State.DEFERRED)

    def prepare_for_load(self, begin: Entry) -> None:
        """The table has missed changes. Call before anything is written to it."""
        for entry in self.history.unapplied(self._tables.registry.stream, begin):
            ddl = Ddl.of(entry)
            self._apply(entry, ddl._replace(change=replace(ddl.change, reload=True)))
        if self._target.config.sink.schema_changes != "stop" and begin.schema:
            # Retention may have taken the record that added a column.
            table = Table.from_json(begin.owner, begin.table, loads(begin.schema))
            plan = self._plan(table)
            for column in table.columns:
                plan.add(table, Add(column))
            plan.run()
        self._tables.forget(begin.owner, begin.table)

    def _apply(self, entry: Entry, ddl: Ddl) -> None:
        stream, steps = self._tables.registry.stream, ddl.change.steps
        if not steps or steps == (Recreate(is_alike=True),):
            return
        if (state := self.history.state(stream, entry)) is State.APPLIED:
            return
        if state not in (State.ACCEPTED, State.BY_HAND):
            self._check_policy(entry, ddl)
        try:
            if old := ddl.change.old_name:
                self._rename(entry, old, is_made=state is State.BY_HAND)
            elif state is State.BY_HAND:
                self._plan(ddl.table).fill(ddl.table, steps)
            elif isinstance(steps[0], Recreate):
                self._drop(ddl.table)
            else:
                self._alter(entry, ddl)
        except (UnsafeStepError, TargetError) as error:
            if isinstance(error, TargetError) and error.fault in (Fault.OFFLINE, Fault.TRANSIENT):
                raise
            advice = "Alter the target's table as you see fit, or leave it, then run"
            self._stop(entry, ddl, f"{error}. {advice}: {self._accept} --by-hand")
        self.history.note(stream, entry, State.APPLIED)
        log.info("Following the source: %s.", ddl.described)

    def _plan(self, table: Table) -> Plan:
        return Plan(self._target, self._naming, table.owner, table.name)

    def _alter(self, entry: Entry, ddl: Ddl) -> None:
        """What makes the table stricter comes last, when its rows can keep to it."""
        table, steps = ddl.table, ddl.change.steps
        plan = self._plan(table)
        for step in sorted(steps, key=lambda step: not isinstance(step, Rekey)):
            plan.add(table, step)
        plan.run()
        failpoint("sink.altered")
        plan.fill(table, steps)
        if not (plan := self._plan(table)).tighten(table, steps, ddl.change.reload):
            return
        if ddl.change.reload:
            self._empty(entry, table)
        if not self._target.dialect.transactional_ddl or ddl.change.reload:
            self._transaction.commit()
            self._transaction.begin()
        plan.run()
        failpoint("sink.tightened")

    def _empty(self, entry: Entry, table: Table) -> None:
        """As its load is about to."""
        keyless = json_text(Table(table.owner, table.name, table.columns).to_json())
        begin = _as(entry, Op.LOAD_BEGIN, schema=keyless, detail=None, sql=None)
        self._tables.forget(table.owner, table.name)
        replica = self._tables.replica(begin)
        self._tables.fillers.allow_emptying(replica.name)
        self._transaction.write([RowChange(replica, None, None, begin.seq, begin)], OVERWRITE)

    def _drop(self, table: Table) -> None:
        """Its load creates it again."""
        plan, name = self._plan(table), self._naming.target_name(table.owner, table.name)
        if not plan.exists:
            return
        if not self._target.config.sink.create_tables:
            raise UnsafeStepError(
                f"it has other columns or keys now, and {name} is yours to create"
            )
        if not self._tables.fillers.has(name):
            # It may be the DBA's own, made for the new shape.
            return
        self._tables.fillers.allow_emptying(name)
        plan.drop_table()
        plan.run()
        failpoint("sink.altered")

    def _rename(self, entry: Entry, old: RenameTable, is_made: bool) -> None:
        tables, naming, source = self._tables, self._naming, f"{entry.owner}.{entry.table}"
        was, name = (
            naming.target_name(old.owner, old.name),
            naming.target_name(entry.owner, entry.table),
        )
        if not naming.is_wanted(entry.owner, entry.table):
            log.warning("%s is now called %s, which sink.tables leaves out.", was, source)
            return
        if not naming.is_wanted(old.owner, old.name):
            cause = "It had a name that sink.tables leaves out, so it lacks its rows."
            tables.states.put(
                TableRow(
                    str(name),
                    source,
                    Phase.WANTS_LOAD,
                    cause,
                    entry.mark,
                    entry.mark,
                    str(entry.partition),
                )
            )
            return
        tables.fillers.check(was, entry.header.database)
        if was != name and not is_made:
            plan = Plan(self._target, naming, old.owner, old.name)
            plan.rename_table(name)
            plan.run()
            failpoint("sink.altered")
        tables.registry.rename(was, name, source, entry)
        tables.fillers.rename(was, name)
        self.history.rename(tables.registry.stream, old, entry)
        if row := tables.states.stored().get(str(was)):
            partitions = f"{row.partitions} {entry.partition}".strip()
            tables.states.remove(str(was))
            tables.states.put(
                replace(row, target_table=str(name), source_table=source, partitions=partitions)
            )
        tables.forget(old.owner, old.name)

    def _check_policy(self, entry: Entry, ddl: Ddl) -> None:
        policy = self._target.config.sink.schema_changes
        takes_away = any(isinstance(step, _TAKE_AWAY) for step in ddl.change.steps)
        if policy == "stop" or (policy == "additive" and takes_away):
            self._stop(
                entry,
                ddl,
                f"sink.schema_changes is {policy}. To have the sink make the change, run: "
                f"{self._accept}. If you have made it yourself, add --by-hand",
            )

    def _stop(self, entry: Entry, ddl: Ddl, reason: str) -> NoReturn:
        target = self._target
        target.rollback()
        with target.transaction():
            self.history.note(self._tables.registry.stream, entry, State.STOPPED)
        raise SchemaChangeError(
            entry,
            f"{ddl.table.full_name} changed on the source in transaction {entry.seq} "
            f"({ddl.described}), and the target is complete up to there. It stops because {reason}",
        )


class SchemaChangeError(EntryError):
    pass


def _as(entry: Entry, op: Op, **fields: str | None) -> Entry:
    body: Any = entry.body() | {"op": op.value} | fields
    return Entry.of(entry.header, body, entry.partition, entry.offset, entry.mark)
