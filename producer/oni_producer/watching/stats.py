"""The counters of one capture. Any thread may update or read them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from threading import Lock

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
    tables_to_load: int = 0
    recoveries: int = 0
    running: bool = False
    failing: frozenset[str] = frozenset()
    """The parts that are down: `source`, `output`, or `capture` after an error that ended it."""
    reached: frozenset[str] = frozenset()
    """The parts that have been up in this run."""

    @property
    def error(self) -> bool:
        return bool(self.failing)


class Stats:
    """Updated once a transaction, never once a row."""

    def __init__(self) -> None:
        self._now = Figures()
        self._lock = Lock()

    def snapshot(self) -> Figures:
        with self._lock:
            return replace(self._now, records=dict(self._now.records))

    def add_transaction(self, records: Mapping[str, int]) -> None:
        with self._lock:
            totals = self._now.records
            self._now.transactions += 1
            for op, count in records.items():
                totals[op] = totals.get(op, 0) + count

    def add_discard(self) -> int:
        with self._lock:
            self._now.records[DISCARD] += 1
            return self._now.records[DISCARD]

    def set_position(self, restart_lsn: int, commit_lsn: int, commit_time: int | None) -> None:
        with self._lock:
            now = self._now
            now.restart_lsn, now.commit_lsn = restart_lsn, commit_lsn
            now.commit_time = commit_time or now.commit_time

    def set_log(self, head: int, wear: float, lag_bytes: int) -> None:
        with self._lock:
            self._now.log_head, self._now.log_wear, self._now.lag_bytes = head, wear, lag_bytes

    def set_tables_to_load(self, count: int) -> None:
        with self._lock:
            self._now.tables_to_load = count

    def set_running(self, running: bool) -> None:
        with self._lock:
            self._now.running = running

    def failed(self, part: str, *, will_retry: bool = True) -> None:
        with self._lock:
            self._now.failing |= {part}
            self._now.recoveries += will_retry

    def recovered(self, part: str) -> None:
        with self._lock:
            self._now.failing -= {part}
            self._now.reached |= {part}
