"""The counters of one capture. Any thread may update or read them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import chain
from operator import itemgetter
from threading import Lock
from typing import Any

from oni_producer.model.events import Batch, Completeness, Progress, Transaction
from oni_producer.model.position import CatalogNotes, Position
from oni_shared.table_state import TableState

DISCARD = "discard"
OPS = ("insert", "update", "delete", "truncate", DISCARD)


@dataclass
class Figures:
    records: dict[str, int] = field(default_factory=lambda: dict.fromkeys(OPS, 0))
    """The changes that the outputs have taken in this run, by op, and the DISCARD records read."""
    transactions: int = 0
    commit_lsn: int = 0
    commit_time: int | None = None
    """The source's clock at the last commit that was read."""
    restart_lsn: int = 0
    log_head: int | None = None
    """The start of the page that the server was writing at the last check."""
    log_wear: float | None = None
    """The share of the log's files filled since the position's. At 1 it is overwritten."""
    lag_bytes: int | None = None
    is_stalled: bool = False
    """Sessions have stopped showing commits, and none has got further since."""
    notes: CatalogNotes | None = None
    loading: tuple[str, ...] = ()
    tables_waiting: int = 0
    """Those that have no key, and changed while they were read."""
    recoveries: int = 0
    running: bool = False
    failing: frozenset[str] = frozenset()
    """The parts that are down: `source`, `output`, or `capture` after an error that ended it."""
    reached: frozenset[str] = frozenset()
    """The parts that have been up in this run."""

    @property
    def table_states(self) -> dict[str, TableState]:
        """Of those that are not streaming."""
        absences = self.notes.absences if self.notes else {}
        loading = dict.fromkeys(self.loading, TableState.LOADING)
        return loading | {name: absence.state for name, absence in absences.items()}


class BufferState(StrEnum):
    ONLINE = "ONLINE"
    BUFFERING = "BUFFERING"
    DRAINING = "DRAINING"
    SUSPENDED = "SUSPENDED"


@dataclass(frozen=True)
class BufferStatus:
    state: BufferState
    memory_bytes: int
    disk_bytes: int


class Stats:
    """Updated once a batch, never once a row."""

    def __init__(self) -> None:
        self._now = Figures()
        self._lock = Lock()
        self._counted_lsn = -1

    def snapshot(self) -> Figures:
        with self._lock:
            return replace(self._now, records=dict(self._now.records))

    @contextmanager
    def counting(self, batch: Batch) -> Iterator[None]:
        """Surrounds the writing of a batch."""
        fresh, position, source_time = [], None, None
        for event in batch:
            if isinstance(event, Progress):
                position, source_time = event.position, event.source_time or source_time
            elif isinstance(event, Transaction) and event.status is Completeness.COMPLETE:
                position, source_time = event.after, event.committed
                # After an interruption, the source repeats what the output had not yet stored.
                if event.commit_lsn > self._counted_lsn or not event.is_logged:
                    fresh.append(event.changes)
                    self._counted_lsn = event.commit_lsn if event.is_logged else self._counted_lsn
        by_op = Counter(map(itemgetter(0), chain.from_iterable(fresh)))
        with self._lock:
            self._now.transactions += len(fresh)
            for op, count in by_op.items():
                self._now.records[op] = self._now.records.get(op, 0) + count
        yield
        if position is not None:
            self.set_position(position, source_time)

    def add_discard(self) -> int:
        with self._lock:
            self._now.records[DISCARD] += 1
            return self._now.records[DISCARD]

    def set_position(self, position: Position, commit_time: int | None) -> None:
        with self._lock:
            now = self._now
            now.restart_lsn, now.commit_lsn = position.restart_lsn, position.commit_lsn
            now.notes, now.loading = position.notes, position.load.tables if position.load else ()
            now.commit_time = commit_time or now.commit_time

    def update(self, **figures: Any) -> None:
        with self._lock:
            self._now = replace(self._now, **figures)

    def failed(self, part: str, *, will_retry: bool = True) -> None:
        with self._lock:
            self._now.failing |= {part}
            self._now.recoveries += will_retry

    def recovered(self, part: str) -> None:
        with self._lock:
            self._now.failing -= {part}
            self._now.reached |= {part}
