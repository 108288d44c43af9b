"""Between transactions: reports the group's tables, asks for their loads, and takes resumes."""

import logging
from time import monotonic

from oni_shared.table_state import TableState
from oni_sinks.applying.liaison import Liaison
from oni_sinks.applying.session import Session
from oni_sinks.applying.suspending import take_resumes
from oni_sinks.drivers.base import Target
from oni_sinks.intake.tables import Tables
from oni_sinks.meter import Meter
from oni_sinks.state.checkpoint import Checkpoint
from oni_sinks.state.table_states import Phase
from oni_sinks.writing.lifting import validate_lifted

log = logging.getLogger(__name__)

_VALIDATION_SECONDS = 30


class Oversight:
    def __init__(self, target: Target, liaison: Liaison, meter: Meter) -> None:
        self._target, self._liaison, self._meter = target, liaison, meter
        self._wants_first_load = target.config.sink.wait_for_load
        self._due = self._rested = self._validation_due = 0.0
        self._broken_keys: set[str] = set()

    def report_soon(self) -> None:
        self._due = self._rested = 0.0

    def reports(self, session: Session, claim: Checkpoint) -> bool:
        """If it is time. Each report reads every table's state, and a load brings much news."""
        states, began = session.tables.states, monotonic()
        if session.is_in_transaction or began < (self._rested if states.has_news else self._due):
            return False
        with self._target.transaction():
            ledger = session.letters.store.ledger
            letters = ledger.counts("source_table") if session.letters.count else {}
            report = self._liaison.report(session.tables, letters)
        states.has_news, self._meter.dead_letters = False, sum(letters.values())
        suspended = (n for n, each in report.tables.items() if each.state is TableState.SUSPENDED)
        self._meter.suspended = session.waiting.union(suspended)
        for row in states.held(claim.partitions):
            if row.phase is Phase.WANTS_LOAD and row.source_table:
                self._liaison.ask_for_load(row.source_table, row.failed_mark)
        self._due = began + self._target.config.buffering.target_check_seconds
        self._rested = min(self._due, began + 10 * (monotonic() - began))
        return True

    def takes_resumes(self, session: Session, claim: Checkpoint) -> bool:
        tables = session.tables
        if session.is_in_transaction or session.is_catching_up:
            return False
        if not tables.states.held(claim.partitions) or not (resumes := self._liaison.resumes()):
            return False
        with self._target.transaction():
            claim.check()
            is_asked = take_resumes(tables, resumes, claim.partitions)
            tables.states.save()
        return is_asked

    def validates_keys(self, tables: Tables, is_last_chance: bool) -> None:
        """Call when it has caught up. A load would only break them again."""
        if not self._target.dialect.lifts_foreign_keys:
            return
        if (began := monotonic()) < self._validation_due and not is_last_chance:
            return
        if all(row.phase is Phase.STREAMING for row in tables.states.rows.values()):
            for name in set(validate_lifted(self._target)) - self._broken_keys:
                self._broken_keys.add(name)
                log.warning("Rows break the foreign key %s, which stays NOT VALID so long.", name)
        self._validation_due = began + max(_VALIDATION_SECONDS, 100 * (monotonic() - began))

    def ask_for_first_load(self, tables: Tables) -> None:
        if self._wants_first_load:
            with self._target.transaction():
                has_begun = tables.has_any()
            self._wants_first_load = False
            if not has_begun:
                log.info("Asking the producer for this group's own load.")
                self._liaison.ask_for_load("all")
