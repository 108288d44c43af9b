"""What a source hands on: batches of committed transactions, and how far it has read."""

import pwd
import time
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Self

from oni_producer.model.position import Position
from oni_shared.changes import Changes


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
    changes: Changes
    """Never empty."""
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

    @classmethod
    def made_of(
        cls, changes: Changes, before: Position, after: Position, load: str | None = None
    ) -> Self:
        now, lsn = int(time.time()), before.commit_lsn
        return cls(-1, -1, now, now, lsn, lsn, changes, before, after, load, False)


@dataclass(frozen=True)
class Progress:
    """The position has moved, perhaps without a change to publish."""

    position: Position
    source_time: int | None = None


@dataclass(frozen=True)
class Flush:
    """Outputs are to store what they hold now: the source is idle, or must know it stored."""


Event = Transaction | Progress | Flush
Batch = list[Event]
"""What one read of the source gave. It holds a few megabytes at most."""


def reached_by(batch: Batch) -> Position | None:
    for event in reversed(batch):
        if not isinstance(event, Flush):
            return event.position if isinstance(event, Progress) else event.after
    return None


@lru_cache(maxsize=1024)
def user_name(uid: int) -> str | None:
    """On this host."""
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return None
