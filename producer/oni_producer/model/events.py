"""What a source hands to the publisher: committed transactions, and how far it has read."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Self

from oni_producer.model.position import Position
from oni_shared.record import Op, Row
from oni_shared.schema import Table


class Change(NamedTuple):
    op: Op
    table: Table
    lsn: int
    """0 for a change that is not in the log."""
    before: Row | None
    after: Row | None
    detail: dict[str, Any] | None = None


class Completeness(StrEnum):
    """Which ends of a transaction were seen. Only archives get one that is not complete."""

    COMPLETE = "complete"
    NO_BEGIN = "no_begin"
    NO_COMMIT = "no_commit"
    FRAGMENT = "fragment"


@dataclass
class Transaction:
    txid: int
    uid: int
    started: int
    committed: int
    begin_lsn: int
    commit_lsn: int
    count: int
    """The number of changes, known before they are decoded. Never 0."""
    changes: Callable[[], Iterator[Change]]
    """Decodes lazily and raises DataError. Valid until the source is next advanced."""
    before: Position
    """Resuming from here delivers this transaction again."""
    after: Position
    """Resuming from here delivers only later ones."""
    load: str | None = None
    """The sink group whose load may hold these changes already."""
    is_logged: bool = True
    """False for one that the producer makes. It is small, and cannot be read again the same."""
    status: Completeness = Completeness.COMPLETE
    """The time, user and LSN of an end that was not seen are 0, -1 and 0."""

    def with_changes(self, changes: Callable[[], Iterator[Change]]) -> Self:
        """As `replace` does, but quickly."""
        twin = object.__new__(type(self))
        twin.__dict__ = {**self.__dict__, "changes": changes}
        return twin

    @classmethod
    def made_of(
        cls, changes: Sequence[Change], before: Position, after: Position, load: str | None = None
    ) -> Self:
        now, lsn = int(time.time()), before.commit_lsn
        read = changes.__iter__
        return cls(-1, -1, now, now, lsn, lsn, len(changes), read, before, after, load, False)


@dataclass(frozen=True)
class Progress:
    """The position moved without a change to publish, or the source is idle."""

    position: Position
    source_time: int | None
    idle: bool
    """The next event may take a while, so the publisher should commit now."""
