"""Carries out one plan, whole or not at all."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from oni_sinks.drivers.base import DataFaultError, Fault, Target, TargetError, TransactionEndedError
from oni_sinks.planning.steps import Find, Park, Step, Write
from oni_sinks.writing.finding import answer
from oni_sinks.writing.parking import Parking
from oni_sinks.writing.references import References


class Failure(NamedTuple):
    place: int | None
    """Of the change at fault, if one is known."""
    reason: str


class Attempt:
    def __init__(self, target: Target, rows_target: Target, references: References) -> None:
        self._target = target
        self._rows_target = rows_target
        self._references = references
        self._parking = Parking(rows_target, references.write)
        self._failures: list[Failure] = []
        self._place: int | None = None

    def run(self, plan: Iterable[Step], most_failures: int = 0) -> list[Failure]:
        """Undoes it all if anything fails. It traces so many failures to their rows."""
        try:
            with self._target.savepoint():
                for step in self._traceable(plan):
                    if most_failures and not isinstance(step, Find):
                        self._take_apart(step, most_failures)
                    else:
                        self._take(step)
                if self._failures:
                    raise TargetError(Fault.DATA, "")
                self._check_end()
        except DataFaultError as error:
            return self._failures or [Failure(None, str(error))]
        except TransactionEndedError as error:
            error.place = self._place
            raise
        return []

    def _traceable(self, plan: Iterable[Step]) -> Iterator[Step]:
        """A trigger that ends the transaction leaves no second try, to find the row."""
        may_end = bool(self._target.dialect.transaction_state)
        for step in plan:
            if may_end and isinstance(step, Write) and step.table.layout.has_triggers:
                for row in step.rows:
                    self._place = row[2]
                    yield step._replace(rows=[row])
                self._place = None
            else:
                yield step

    def _check_end(self) -> None:
        try:
            self._references.verify()
            self._target.check_deferred()
        except DataFaultError as error:
            raise TargetError(Fault.DATA, f"at its transaction's end, {error}") from None

    def _take(self, step: Step) -> None:
        if isinstance(step, Find):
            answer(self._rows_target, step)
        elif isinstance(step, Park):
            self._parking.park(step)
        elif step.is_parked:
            self._parking.resume(step)
        else:
            self._references.write(step)

    def _take_apart(self, step: Write | Park, most_failures: int) -> None:
        rows = [step.row] if isinstance(step, Park) else step.rows
        if len(rows) == 1 or isinstance(step, Park):
            if reason := self._failure(step):
                self._failures.append(Failure(rows[0][2], reason))
                if len(self._failures) >= most_failures:
                    raise TargetError(Fault.DATA, reason)
        elif step.is_parked or self._failure(step):
            for row in rows:
                self._take_apart(step._replace(rows=[row]), most_failures)

    def _failure(self, step: Step) -> str | None:
        try:
            with self._target.savepoint("oni_step"):
                self._take(step)
        except DataFaultError as error:
            return str(error)
        return None
