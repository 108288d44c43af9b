"""`sink.on_error`: what becomes of a change that cannot be applied, and of its transaction."""

import logging
from collections.abc import Sequence

from oni_shared.errors import DataError
from oni_sinks.apply.letters import DeadLetters, Refusal
from oni_sinks.apply.replica import Change
from oni_sinks.drivers.base import Fault, TargetError
from oni_sinks.reading.merge import Entry

log = logging.getLogger(__name__)

Condemned = dict[int, tuple[int, str]]
"""By transaction: the index of the change at fault, and why. It outlasts a rollback."""


class RefusedChangeError(DataError):
    def __init__(self, entry: Entry, reason: str) -> None:
        super().__init__(
            f"Cannot apply {_named(entry)}: {reason}. No part of its transaction was applied; "
            "the sink resumes before it once that is put right."
        )
        self.entry = entry
        self.reason = reason


def _named(entry: Entry) -> str:
    return f"the {entry.body['op']} of {entry.body['owner']}.{entry.body['table']}, {entry}"


class Refusals:
    """Gathers what a run of changes leaves out."""

    def __init__(
        self,
        policy: str = "stop",
        letters: DeadLetters | None = None,
        condemned: Condemned | None = None,
    ) -> None:
        self.skips_statements = policy == "skip_statement"
        self.shares_topic = False
        self._stops = policy == "stop"
        self._letters = letters
        self._condemned = {} if condemned is None else condemned
        self._skipped: dict[tuple[int, int], str] = {}
        self._last_settled = 0
        self._unreported: list[str] = []

    def refuse(self, change: Change, reason: str, whole: bool = False) -> None:
        """Unless it skips the one statement, the caller undoes this run's part of the rest."""
        entry = change.entry
        if self.shares_topic and change.replica.layout.has_foreign_keys:
            reason += (
                ". If a foreign key joins it to a table of another sink process, "
                "put both in one of kafka.table_groups"
            )
        if self._stops:
            raise RefusedChangeError(entry, reason)
        if self.skips_statements and not whole:
            self._skipped[entry.seq, entry.index] = reason
            return
        if entry.seq in self._condemned:
            return
        self._condemned[entry.seq] = entry.index, reason
        if entry.seq == self._last_settled:
            raise TargetError(
                Fault.TRANSIENT, f"transaction {entry.seq} fails late, and must be set aside whole"
            )

    def accepted(self, changes: Sequence[Change]) -> Sequence[Change]:
        if not (self._condemned or self._skipped):
            return changes
        return [change for change in changes if not self._is_refused(change.entry)]

    def settle(self, stream: str, changes: Sequence[Change]) -> None:
        """Call with all of a run's changes, once the accepted ones are written."""
        if self._letters is None or not changes:
            return
        accepted = self.accepted(changes)
        if len(accepted) < len(changes):
            refused = (change for change in changes if self._is_refused(change.entry))
            refusals = [Refusal(change, self._reason(change.entry)) for change in refused]
            self._letters.set_aside(stream, refusals)
            self._unreported += (self._notice(c.entry, why) for c, why in refusals if why)
        if self._letters:
            self._letters.note_applied(stream, accepted)
        self._skipped.clear()
        self._last_settled = changes[-1].entry.seq

    def report(self) -> None:
        """Call after a commit."""
        for notice in self._unreported:
            log.warning("%s", notice)
        self._unreported.clear()
        for seq in [seq for seq in self._condemned if seq <= self._last_settled]:
            del self._condemned[seq]

    def _is_refused(self, entry: Entry) -> bool:
        return entry.seq in self._condemned or (entry.seq, entry.index) in self._skipped

    def _reason(self, entry: Entry) -> str | None:
        index, reason = self._condemned.get(entry.seq, (None, None))
        return reason if index == entry.index else self._skipped.get((entry.seq, entry.index))

    def _notice(self, entry: Entry, reason: str) -> str:
        what = "Its transaction" if entry.seq in self._condemned else "It"
        return f"Cannot apply {_named(entry)}: {reason}. {what} is set aside in the dead letters."
