"""Follows the reader's events, and recovers from whatever a retry can cure.

There is one way to recover: drop the connection, and read again from the target's checkpoint.
That also settles a COMMIT whose answer was lost.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from threading import Event as Flag
from time import monotonic

from confluent_kafka import KafkaException

from oni_shared.errors import OniError
from oni_shared.failpoints import failpoint
from oni_shared.kafka.clients import reason_of
from oni_shared.log import Throttle
from oni_sinks.applying.liaison import Liaison
from oni_sinks.applying.oversight import Oversight
from oni_sinks.applying.resuming import catch_up_start
from oni_sinks.applying.session import Session
from oni_sinks.applying.sharing import PartedTablesError, parted_tables
from oni_sinks.applying.start import move_to
from oni_sinks.applying.suspending import suspend
from oni_sinks.checks import connection_problem, stopping_error
from oni_sinks.drivers.base import Fault, Target, TargetError
from oni_sinks.health import Health
from oni_sinks.intake.tables import Tables
from oni_sinks.meter import Meter
from oni_sinks.reading.batches import Assignment, Batch, Event, ReadRequest
from oni_sinks.reading.member import Member
from oni_sinks.reading.merge import Entry
from oni_sinks.reading.probe import Probe, topic_problem
from oni_sinks.reading.start import Start, find_start, readable
from oni_sinks.state.checkpoint import Checkpoint, FencedError
from oni_sinks.state.table_states import TableStates
from oni_sinks.writing.refusals import Condemned, EntryError

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS = 0.1
# By then most tables have shown themselves.
_REVIEW_SECONDS = 60


@dataclass(eq=False)
class Applier:
    _target: Target
    _group: str
    _member: Member
    _health: Health
    _stopping: Flag
    _until_caught_up: bool
    _liaison: Liaison

    def __post_init__(self) -> None:
        self._probe = Probe(self._target.config.kafka, self._group)
        self._assignment = Assignment((), is_revoked=True)
        self._claim: Checkpoint | None = None
        self._condemned: Condemned = {}
        self._work: tuple[ReadRequest, Session] | None = None
        self._pause = _FIRST_PAUSE_SECONDS
        self._warning = Throttle()
        self._has_connected = False
        self.meter = Meter()
        self._oversight = Oversight(self._target, self._liaison, self.meter)
        self._review_due = monotonic() + (0 if self._until_caught_up else _REVIEW_SECONDS)
        self._last_contact = monotonic()
        self._setbacks = 0
        """Transactions that have failed since the checkpoint last moved."""

    def check(self) -> None:
        """Fails early on what would otherwise show only after joining the group."""
        for problem in filter(None, (self._connection_problem(), topic_problem(self._probe))):
            if self._until_caught_up:
                raise OniError(problem)
            log.warning("%s Waiting for it.", problem)

    def handle(self, event: Event) -> None:
        if isinstance(event, Assignment):
            self._assignment, self._claim, self._work = event, None, None
            self._target.close()
            self._resume()
            return
        try:
            try:
                self._take(event)
            except PartedTablesError as parted:
                self._regroup(parted.entries)
            except EntryError as error:
                if self._target.config.sink.on_error != "suspend_table":
                    raise
                self._suspend(error)
        except (TargetError, FencedError) as error:
            self._recover(error)
            self._note_setback(error)
            self._resume()
        finally:
            self._member.batch_done(event)

    def close(self) -> int:
        """Rolls back what is open. Returns the number of changes applied in all."""
        self._target.close()
        self._probe.close()
        return self.meter.changes

    def _connection_problem(self) -> str | None:
        problem = connection_problem(self._target)
        self._has_connected = problem is None
        return problem

    def _connect(self) -> None:
        try:
            self._target.connect()
        except TargetError as error:
            # A server that is starting, stopping or full also turns away a login that worked.
            if self._has_connected:
                raise TargetError(Fault.OFFLINE, str(error)) from None
            raise
        self._has_connected = True

    def _take(self, batch: Batch) -> None:
        if self._work is None or self._assignment.is_revoked or self._stopping.is_set():
            return
        reading, session = self._work
        if batch.reading is not reading or (claim := self._claim) is None:
            return
        if batch.segments:
            self._health.kafka_has_delivered()
        began = monotonic()
        try:
            session.take(batch.segments)
        finally:
            self.meter.add_batch(batch.segments, session.committed, began)
            session.committed = 0
        stands_by = bool(reading.assignment.partitions) and not reading.places
        if self._oversight.reports(session, claim) and stands_by:
            self._look_for_work(session.tables)
            if self._claim is None:
                return
        if session.has_caught_up or self._oversight.takes_resumes(session, claim):
            self._work = None
            self._resume()
            return
        if batch.segments or self._probes_idle_target(session):
            self._last_contact = monotonic()
        if session.has_advanced or (batch.is_caught_up and not session.is_in_transaction):
            self._note_progress()
        if batch.failure is not None:
            raise batch.failure
        if session.is_catching_up:
            return
        if batch.is_caught_up and not session.is_in_transaction:
            if 0 in self._assignment.partitions:
                self._oversight.ask_for_first_load(session.tables)
                self._oversight.validates_keys(session.tables, self._until_caught_up)
            if self._until_caught_up:
                self._oversight.report_soon()
                self._oversight.reports(session, claim)
            if began >= self._review_due:
                self._review_settings(session.tables)
        if batch.is_caught_up and self._until_caught_up:
            if session.is_in_transaction:
                log.warning(
                    "The last transaction is not yet whole in Kafka, and is left for later."
                )
            self._stopping.set()

    def _suspend(self, error: EntryError) -> None:
        assert self._claim is not None
        self._work = None
        self._target.rollback()
        with self._target.transaction():
            self._claim.check()
            tables = Tables(self._target, self._group)
            suspend(tables, error.entry, error.cause, self._claim.marks)
            tables.states.save()
        self._resume()

    def _review_settings(self, tables: Tables) -> None:
        self._review_due = inf
        with self._target.transaction():
            tables.report_unmatched()

    def _note_setback(self, error: Exception) -> None:
        """One failure is no news. It is when the same work fails again."""
        self._setbacks += 1
        if self._setbacks > 1:
            self._health.is_stuck(str(error))

    def _note_progress(self) -> None:
        self._setbacks, self._pause = 0, _FIRST_PAUSE_SECONDS
        self._health.is_moving()
        self._liaison.has_advanced()
        if self._warning.reset():
            log.info("Applying changes again.")

    def _regroup(self, firsts: list[Entry]) -> None:
        """Registers tables whose foreign keys cross partitions, and has the group look again."""
        self._target.rollback()
        with self._target.transaction():
            tables = Tables(self._target, self._group)
            for entry in firsts:
                tables.replica(entry)
        self._rejoin()

    def _look_for_work(self, tables: Tables) -> None:
        """A process that stands by gets its partitions back once no foreign key needs them."""
        with self._target.transaction():
            tables.forget_foreign_keys()
            is_needed = parted_tables(tables) is None
        if is_needed:
            self._rejoin()

    def _rejoin(self) -> None:
        self._claim = self._work = None
        self._target.close()
        self._member.rejoin(self._assignment)
        self._assignment = Assignment((), is_revoked=True)

    def _share(self, partitions: int) -> Sequence[int]:
        assigned = self._assignment.partitions
        if not 0 < len(assigned) < partitions:
            return assigned
        if (reason := parted_tables(Tables(self._target, self._group))) is None:
            return assigned
        log.warning("One process applies all partitions, because %s.", reason)
        return range(partitions if 0 in assigned else 0)

    def _probes_idle_target(self, session: Session) -> bool:
        """While nothing comes to apply, nothing else would show that the target has gone."""
        pause = self._target.config.buffering.target_check_seconds
        if self._claim is None or session.is_in_transaction:
            return False
        if monotonic() - self._last_contact < pause:
            return False
        with self._target.transaction():
            self._claim.check()
        return True

    def _resume(self) -> None:
        while not (self._assignment.is_revoked or self._stopping.is_set()):
            try:
                self._start_reading()
                return
            except (TargetError, FencedError, KafkaException) as error:
                self._recover(error)

    def _find_start(self, partitions: int) -> Start:
        with self._target.transaction():
            stored = Checkpoint(self._target, self._group).places()
        return find_start(
            self._probe, stored, partitions, self._target.config.sink.wait_for_load, self._liaison
        )

    def _start_reading(self) -> None:
        target, assignment = self._target, self._assignment
        partitions = self._probe.partition_count()
        self._connect()
        start = self._find_start(partitions) if self._claim is None else Start({})
        with target.transaction():
            if (checkpoint := self._claim) is None:
                checkpoint = Checkpoint(target, self._group, self._share(partitions))
                checkpoint.ledger.ensure()
                move_to(start, checkpoint, TableStates(target, self._group))
                checkpoint.claim()
            else:
                checkpoint.reclaim()
            # Only now can no earlier owner still be adding tables and dead letters.
            tables = Tables(target, self._group)
            stored = checkpoint.load()
        places = readable(self._probe, stored)
        earlier = catch_up_start(self._probe, checkpoint, tables.states)
        with target.transaction():
            checkpoint.check()
            tables.states.save()
            ends = checkpoint.marks if earlier else None
            session = Session(
                target, checkpoint, tables, self._member, self._condemned, self._liaison, ends
            )
        if self._claim is None:
            failpoint("sink.claimed")
            log.info("Applying partitions %s to %s.", checkpoint.partitions, target.name)
        self._claim = checkpoint
        self._health.target_is_up()
        self.meter.dead_letters = session.letters.count
        self._oversight.report_soon()
        reading = ReadRequest(
            assignment, earlier or places, partitions, start.places if start.is_reset else {}
        )
        self._work = reading, session
        self._member.read(reading)

    def _recover(self, error: TargetError | FencedError | KafkaException) -> None:
        self._work = None
        self._target.close()
        if isinstance(error, FencedError):
            log.warning("%s. Rejoining the group.", error)
            self._rejoin()
            return
        if isinstance(error, KafkaException):
            self._warn(f"Kafka: {reason_of(error)}")
        elif error.fault is Fault.OFFLINE:
            self._health.target_is_offline(str(error))
        elif error.fault is Fault.TRANSIENT:
            self._warn(f"{self._target.name} undid a transaction: {error}")
        else:
            raise stopping_error(self._target, error) from None
        self._stopping.wait(self._pause)
        self._pause = min(2 * self._pause, self._target.config.buffering.target_check_seconds)

    def _warn(self, problem: str) -> None:
        if self._warning.lets_pass():
            log.warning("%s. Retrying; nothing is lost.", problem)
