"""Tells which of a buffer's events Kafka has already.

A buffer numbers its transactions on from a checkpoint, as the publisher will. Kafka may be further:
by a drain that was cut short, or by a commit whose answer was lost. That commit came from an
earlier reading, in which the transactions that are not in the log may have fallen elsewhere. So the
numbers count only where the positions bear them out.
"""

from dataclasses import dataclass, replace
from typing import Self

from oni_producer.model.events import Progress, Transaction
from oni_producer.model.position import Position
from oni_producer.outputs.kafka.checkpoint import Checkpoint


class DoesNotFollowError(Exception):
    """The events are no continuation of the checkpoint. The message says why."""


@dataclass(frozen=True)
class Point:
    """A place in a stream, between two transactions."""

    stream: str
    epoch: int
    seq: int
    position: Position

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        whole = checkpoint.seq - (checkpoint.unfinished_lsn is not None)
        return cls(checkpoint.stream, checkpoint.epoch, whole, checkpoint.position)

    def past(self, event: Transaction | Progress) -> Self:
        if isinstance(event, Transaction):
            return replace(self, seq=self.seq + 1, position=event.after)
        return replace(self, position=event.position)


class PublishedFilter:
    def __init__(self, checkpoint: Checkpoint, start: Point) -> None:
        self._published = published = Point.of(checkpoint)
        self._unfinished_lsn = checkpoint.unfinished_lsn
        self._seq = start.seq
        self._agrees = self._is_alike(start.position)
        self._has_met = False
        if (start.stream, start.epoch) != (published.stream, published.epoch):
            raise DoesNotFollowError("it is of another stream or epoch")
        if start.seq > published.seq:
            raise DoesNotFollowError(f"it lacks transaction {published.seq + 1}")

    def admits(self, event: Transaction | Progress) -> bool:
        """Whether the next event is still to publish. Once one is, all later ones are."""
        if not self._has_met:
            if isinstance(event, Transaction):
                self._has_met = self._is_next(event)
            elif self._seq == self._published.seq and self._is_alike(event.position):
                self._agrees = True
                is_level = event.position.commit_lsn >= self._published.position.commit_lsn
                self._has_met = is_level and self._unfinished_lsn is None
        return self._has_met

    def _is_next(self, transaction: Transaction) -> bool:
        self._seq += 1
        lsn = self._published.position.commit_lsn
        if self._seq <= self._published.seq:
            fits = transaction.after.commit_lsn <= lsn
            self._agrees = self._is_alike(transaction.after)
        elif not (self._agrees or self._is_alike(transaction.before)):
            fits = False
        elif transaction.is_logged:
            fits = transaction.commit_lsn > lsn
            fits &= self._unfinished_lsn in (None, transaction.commit_lsn)
        else:
            fits = transaction.commit_lsn >= lsn and self._unfinished_lsn is None
        if not fits:
            raise DoesNotFollowError(f"it differs from the topic at transaction {self._seq}")
        return self._seq > self._published.seq

    def _is_alike(self, position: Position) -> bool:
        """Compares all that a transaction outside the log can move."""
        ours, theirs = (
            (each.load, each.notes and (each.notes.tables, each.notes.shapes, each.notes.absent))
            for each in (position, self._published.position)
        )
        return ours == theirs
