"""What a source hands to the publisher: committed transactions, and how far it has read."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple, Self

from oni_shared.record import Op, Row
from oni_shared.schema import Table

TableNotes = dict[str, tuple[int, int]]
"""Each captured table's id and fingerprint, by its full name."""


@dataclass(frozen=True, slots=True)
class Commit:
    """A log that holds this very commit is the one that was read, at least up to there."""

    begin_lsn: int
    lsn: int
    txid: int
    time: int


@dataclass(frozen=True)
class SessionId:
    server: str
    number: int
    created: int


@dataclass(frozen=True)
class Notes:
    """What the next run must know of a live server, to notice what happened in between."""

    tables: TableNotes
    session: SessionId | None = None
    released: dict[str, int | None] = field(default_factory=dict)
    """The tables that are out of the capture for now, each with a digest of its write counters."""
    shapes: dict[str, str] = field(default_factory=dict)
    """Each table's columns. Kafka keeps these apart, and writes one only when it changes."""
    altered_at: dict[str, int] = field(default_factory=dict)
    """For a table that has been altered or acquired, an LSN after the last time."""
    unsure: tuple[str, ...] = ()
    """The tables that a move of the position has left in need of a load."""


@dataclass(frozen=True)
class Load:
    """A load that is under way, or whose overlap the stream has yet to pass."""

    group: str
    tables: tuple[str, ...]
    """Those still to load. The first is next."""
    from_export: bool = False
    token: str | None = None
    """Where the first table's next chunk starts. None until its `load_begin`."""
    rows: int = 0
    overlap_until: int = 0
    cuts: dict[str, int] = field(default_factory=dict)
    """The rows loaded into a table without a key hold its commits up to this LSN."""
    shape: int = 0
    """A checksum of the first table's columns and keys, as they were at its `load_begin`."""
    requests: dict[str, int] = field(default_factory=dict)
    """The `snapshot_` files that it serves, by name, with their modification times."""
    files: dict[str, int] = field(default_factory=dict)
    """The fingerprint of each table's file in an export, once that has been checked."""
    starts_after: int | None = 0
    """The log up to this LSN lacks some changes, so it is read before any row. None: find it."""


@dataclass(frozen=True)
class Position:
    restart_lsn: int
    """Where reading resumes: the oldest open BEGIN, else the last commit or TIMEOUT."""
    commit_lsn: int
    """Transactions that commit at or below it were delivered, and are skipped on replay."""
    last_commit: Commit | None = field(default=None, compare=False)
    notes: Notes | None = field(default=None, compare=False)
    load: Load | None = field(default=None, compare=False)
    is_in_transaction: bool = field(default=False, compare=False)
    """The next transaction is partly published, so nothing else may come first."""

    def not_behind(self, other: "Position") -> "Position":
        """This one or, with its notes and load, the other if that has come further."""
        if (self.commit_lsn, self.restart_lsn) >= (other.commit_lsn, other.restart_lsn):
            return self
        return replace(other, notes=self.notes, load=self.load)


class Change(NamedTuple):
    op: Op
    table: Table
    lsn: int
    """0 for a change that is not in the log."""
    before: Row | None
    after: Row | None
    detail: dict[str, Any] | None = None


class Status(StrEnum):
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
    status: Status = Status.COMPLETE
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
