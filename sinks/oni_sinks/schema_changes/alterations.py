"""Applies a `ddl` record, which opens its target transaction, as `sink.schema_changes` allows.

Where DDL commits by itself it runs on a second connection. The old rows' new values, the entry in
the history and the checkpoint then commit together, so a crash in between repeats only those.
"""

import logging
from typing import NoReturn

from oni_shared.errors import OniError
from oni_shared.failpoints import failpoint
from oni_shared.schema_change import Drop, Rename, statement
from oni_sinks.drivers.base import Fault, Target, TargetError
from oni_sinks.naming import Naming
from oni_sinks.reading.merge import Entry
from oni_sinks.schema_changes.history import Ddl, History, State, record_of
from oni_sinks.schema_changes.plan import Plan, UnsafeStepError

log = logging.getLogger(__name__)


def described(ddl: Ddl) -> str:
    """Without values, which do not belong in a log."""
    return "; ".join(statement(ddl.table.name, s, with_fill=False) for s in ddl.change.steps)


class Alterations:
    def __init__(self, target: Target, group: str, naming: Naming) -> None:
        self.history = History(target, group)
        self._target = target
        self._naming = naming
        self._accept = f"oni-sink {target.name} accept-change"

    def apply(self, stream: str, entry: Entry) -> None:
        ddl = Ddl.read(entry.seq, record_of(entry))
        table, steps = ddl.table, ddl.change.steps
        if not steps or (state := self.history.state(stream, entry)) is State.APPLIED:
            return
        if state in (None, State.STOPPED):
            self._check_policy(stream, entry, ddl)
        try:
            plan = Plan(self._target, self._naming, table.owner, table.name)
            for step in () if state is State.BY_HAND else steps:
                plan.add(table, step)
            plan.run()
            failpoint("sink.altered")
            plan.fill(table, steps)
        except (UnsafeStepError, TargetError) as error:
            if isinstance(error, TargetError) and error.fault in (Fault.OFFLINE, Fault.TRANSIENT):
                raise
            advice = "Alter the target's table as you see fit, or leave it, then run"
            self._stop(stream, entry, ddl, f"{error}. {advice}: {self._accept} --by-hand")
        self.history.note(stream, entry, State.APPLIED)
        log.info("Following the source: %s.", described(ddl))

    def _check_policy(self, stream: str, entry: Entry, ddl: Ddl) -> None:
        policy = self._target.config.sink.schema_changes
        takes_away = any(isinstance(step, Drop | Rename) for step in ddl.change.steps)
        if policy == "stop" or (policy == "additive" and takes_away):
            self._stop(
                stream,
                entry,
                ddl,
                f"sink.schema_changes is {policy}. To have the sink make the change, run: "
                f"{self._accept}. If you have made it yourself, add --by-hand",
            )

    def _stop(self, stream: str, entry: Entry, ddl: Ddl, reason: str) -> NoReturn:
        target = self._target
        target.rollback()
        with target.transaction():
            self.history.note(stream, entry, State.STOPPED)
        raise OniError(
            f"{ddl.table.full_name} changed on the source in transaction {entry.seq} "
            f"({described(ddl)}), and the target is complete up to there. It stops because {reason}"
        )
