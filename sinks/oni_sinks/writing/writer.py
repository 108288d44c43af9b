"""Chooses among the plans for a run of changes, the quickest that the target takes first."""

from collections.abc import Callable, Iterator
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from oni_shared.core.image import AnyRow
from oni_sinks.drivers.base import Fault, Target, TargetError, TransactionEndedError
from oni_sinks.planning.changes import OVERWRITE, REPAIR, STRICT, Checks, Manner, RowChange
from oni_sinks.planning.planner import Circumstances, SharedKeyError, plan_in_order, plan_net
from oni_sinks.planning.rules import TableRules
from oni_sinks.planning.scratch import Scratch, Series
from oni_sinks.planning.steps import Step
from oni_sinks.writing.attempt import Attempt, Failure
from oni_sinks.writing.references import References
from oni_sinks.writing.refusals import EndingRefusalError, Shelf, with_key
from oni_sinks.writing.spill import ChangeSeries
from oni_sinks.writing.statements import for_rows
from oni_sinks.writing.suspension import Suspension


class Run(NamedTuple):
    changes: Series[RowChange]
    manner: Manner
    scratch: Scratch
    tables: set[TableRules]
    lagging: dict[TableRules, Callable[[AnyRow], bool]]
    """The tables in which these changes meet keys that wait for a dead letter."""
    meets_letters: bool
    """A replicated child may then be behind its parent or ahead, so no cascade may reach it."""

    @property
    def has_triggers(self) -> bool:
        return any(table.layout.has_triggers for table in self.tables)


class Writer:
    """Each method writes all of a run and notes that on the shelf, or changes nothing."""

    def __init__(self, target: Target, shelf: Shelf) -> None:
        self._target = target
        self._shelf = shelf
        self._suspension = Suspension(target)
        self._sends_statements = target.config.sink.apply == "statements"
        self._rows_target = for_rows(target)

    def run_of(self, changes: Series[RowChange], manner: Manner, scratch: Scratch) -> Run:
        tables, seq = set(map(attrgetter("table"), changes)), changes[0].seq
        if not self._shelf.has_earlier(seq):
            return Run(changes, manner, scratch, tables, {}, self._shelf.count > 0)
        waiting = {table: lags for table in tables if (lags := self._shelf.lagging(table, seq))}
        lagging = {
            change.table: lags
            for change in (changes if waiting else ())
            if (lags := waiting.get(change.table))
            and any(map(lags, filter(None, (change.before, change.after))))
        }
        if owed := self._shelf.owed(changes):
            earlier, changes = changes, ChangeSeries(scratch)
            for change in chain(owed, earlier):
                changes.append(change)
        return Run(changes, manner, scratch, tables, lagging, True)

    def write_several(self, run: Run) -> bool:
        """Of whole source transactions. A trigger must not see them folded together."""
        if self._keeps_order(run) and self._in_order(run):
            return True
        return not (run.has_triggers and run.manner.follows_moves) and not self._net(run)

    def write_part(self, run: Run) -> bool:
        """Of a source transaction that goes on. False if it must wait for the rest."""
        if any(_must_wait(run, change) for change in run.changes):
            return False
        if run.manner.checks is Checks.WAIVED:
            run = run._replace(manner=run.manner._replace(checks=Checks.KEPT))
        return (self._keeps_order(run) and self._in_order(run)) or not self._net(run)

    def write_one(self, run: Run, most_failures: int = 1) -> list[Failure]:
        """Of one source transaction, or its rest. Says what is at fault if no plan serves."""
        keeps_order = self._keeps_order(run)
        if keeps_order and self._in_order(run):
            return []
        failures = self._net(run, is_last_resort=True, most_failures=most_failures)
        # The source's order may suit a constraint that the catalog does not show.
        is_worth_trying = not keeps_order and len(run.changes) > 1 and run.manner is STRICT
        return [] if failures and is_worth_trying and self._in_order(run) else failures

    def _keeps_order(self, run: Run) -> bool:
        watched = self._sends_statements or run.has_triggers
        return watched and run.manner.checks is not Checks.SUSPENDED

    def _in_order(self, run: Run) -> bool:
        unsure = run.tables if run.manner.converges else run.lagging
        if any(table.key and not table.key_is_enforced for table in unsure):
            # Nothing would refuse a second copy of a row.
            return False

        def plan() -> Iterator[Step]:
            try:
                yield from plan_in_order(run.changes, run.scratch)
            except SharedKeyError:
                raise TargetError(Fault.DATA, "two rows share a key") from None

        return not self._attempt(run._replace(manner=STRICT), plan(), False, 0)

    def _net(self, run: Run, is_last_resort: bool = False, most_failures: int = 0) -> list[Failure]:
        if self._may_be_new(run) and not self._net(run._replace(manner=REPAIR)):
            return []
        parents = (table.layout for table in run.tables if table.layout.referrers)
        can_suspend = all(map(self._suspension.is_possible, parents))
        circumstances = Circumstances(run.manner, run.scratch, can_suspend, run.lagging.get)
        plan = plan_net(run.changes, circumstances)
        return self._attempt(run, plan, is_last_resort, most_failures)

    def _may_be_new(self, run: Run) -> bool:
        """Rows that only arrive, as a load's do, need no look at a table that refuses a copy."""
        return (
            run.manner is OVERWRITE
            and not (run.meets_letters or self._target.dialect.may_replace_rows)
            and all(table.key_is_enforced for table in run.tables)
            and all(change.before is None and change.after is not None for change in run.changes)
        )

    def _attempt(
        self, run: Run, plan: Iterator[Step], is_last_resort: bool, most_failures: int
    ) -> list[Failure]:
        references = References(
            self._rows_target,
            self._suspension,
            run.manner,
            run.scratch,
            is_last_resort=is_last_resort,
            guards_all=run.meets_letters,
        )
        try:
            failures = Attempt(self._target, self._rows_target, references).run(plan, most_failures)
        except TransactionEndedError as error:
            if error.place is None:
                raise
            change = run.changes[error.place]
            raise EndingRefusalError(change, with_key(change, str(error))) from None
        if not failures:
            self._shelf.note_applied(run.changes, run.scratch)
        return failures


def _must_wait(run: Run, change: RowChange) -> bool:
    """Where the target would not refuse a state that the source never committed."""
    table, before, after = change.table, change.before, change.after
    if any(key.action(after is None) for key in table.released(before, after)):
        return True
    is_unsure = run.manner.converges or not table.key_is_enforced or table in run.lagging
    return is_unsure and change.arrives
