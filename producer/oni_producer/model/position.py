"""Where a capture stands: all that a source needs to resume, as each output stores it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from oni_shared.table_state import TableState

TableNotes = dict[str, tuple[int, int]]
"""Each captured table's id and fingerprint, by its full name."""


# This and Position are never changed, but not frozen: that would slow down every transaction.
@dataclass(unsafe_hash=True, slots=True)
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
class Absence:
    """Why a table is out of the capture."""

    state: TableState
    since: int
    """Unix seconds."""
    cause: str = ""
    not_before: int = 0
    """It may come back only once reading would start after this LSN."""
    bad_row: str | None = None
    """The key of the row that must be mended first, as JSON. It is empty if that is not known."""
    was_called: str = ""
    """Before a rename."""


@dataclass(frozen=True)
class CatalogNotes:
    """What the next run must know of a live server, to notice what happened in between."""

    tables: TableNotes
    session: SessionId | None = None
    released: dict[str, int | None] = field(default_factory=dict)
    """The tables that are out of the capture for now, each with a digest of its write counters."""
    shapes: dict[str, str] = field(default_factory=dict)
    """Each table's definition. Kafka keeps these apart, and writes one only when it changes."""
    altered_at: dict[str, int] = field(default_factory=dict)
    """For a table that has been altered or acquired, an LSN after the last time."""
    unsure: tuple[str, ...] = ()
    """The tables that a move of the position has left in need of a load."""
    absent: dict[str, Absence] = field(default_factory=dict)
    """The tables that are released, suspended or dropped. Version 1 has only `released`."""
    last_tabid: int = 0
    """A table with a higher id was created since the catalog was last read."""

    @property
    def absences(self) -> dict[str, Absence]:
        return dict.fromkeys(self.released, Absence(TableState.RELEASED, 0)) | self.absent

    @property
    def former_names(self) -> set[str]:
        """Of the tables that have been captured, whether or not they are there now."""
        renamed = (absence.was_called for absence in self.absent.values() if absence.was_called)
        return {*self.tables, *self.absences, *renamed}

    def having_seen(self, tabids: Iterable[int]) -> "CatalogNotes":
        """A new table can hide behind the name of one that is released."""
        return self if self.released else replace(self, last_tabid=max([self.last_tabid, *tabids]))

    def without(self, name: str) -> "CatalogNotes":
        """With only the table's shape, and when it was altered."""
        return replace(
            self,
            tables={n: each for n, each in self.tables.items() if n != name},
            released={n: each for n, each in self.released.items() if n != name},
            absent={n: each for n, each in self.absent.items() if n != name},
            unsure=tuple(n for n in self.unsure if n != name),
        )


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
    stale: tuple[str, ...] = ()
    """Of the tables, those whose copies their changes may not fit until their load begins."""


@dataclass(unsafe_hash=True)
class Position:
    restart_lsn: int
    """Where reading resumes: the oldest open BEGIN, else the last commit or TIMEOUT."""
    commit_lsn: int
    """Transactions that commit at or below it were delivered, and are skipped on replay."""
    last_commit: Commit | None = field(default=None, compare=False)
    notes: CatalogNotes | None = field(default=None, compare=False)
    load: Load | None = field(default=None, compare=False)
    is_in_transaction: bool = field(default=False, compare=False)
    """The next transaction is partly published, so nothing else may come first.

    The Kafka output sets it, and the assembler clears it as it delivers that transaction.
    """

    def not_behind(self, other: "Position") -> "Position":
        """This one or, with its notes and load, the other if that has come further."""
        if (self.commit_lsn, self.restart_lsn) >= (other.commit_lsn, other.restart_lsn):
            return self
        return replace(other, notes=self.notes, load=self.load)
