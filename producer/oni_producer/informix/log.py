"""The logical log: what is on disk, and whether it still holds a position.

An LSN is the log file's unique number << 32, plus the page << 12, plus the byte in the page.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from oni_producer.model.position import Position
from oni_shared.errors import ConfigError, OniError
from oni_shared.informix.connection import Connection

RELOAD = (
    "To go on, start oni-producer once with -R, which captures from now and publishes a gap. "
    "Then load the targets again, with a snapshot_all file in source.control_dir, and run "
    "`oni-sink TARGET accept-gap` for each"
)
NEARLY_OVERWRITTEN = 0.75
PAGE = 1 << 12


def start_of(log_number: int) -> int:
    return log_number << 32


def number_of(lsn: int) -> int:
    return lsn >> 32


@dataclass(frozen=True)
class LogicalLog:
    server: str
    files: int
    oldest: int
    current: int
    pages_used: int
    """In the current file, with the page that is still being filled."""
    pages_by_file: dict[int, int] = field(default_factory=dict)

    @classmethod
    def read(cls, connection: Connection) -> Self:
        rows = connection.query("SELECT uniqid, used, is_current FROM sysmaster:informix.syslogs")
        # The view is not a snapshot, so during a log switch any number of files can be current.
        used = [(bool(is_current), number, pages) for number, pages, is_current in rows if number]
        _, current, pages = max(used)
        oldest = min(number for _, number, _ in used)
        by_file = {number: count for _, number, count in used}
        return cls(connection.server, len(rows), oldest, current, pages, by_file)

    @property
    def last_page(self) -> int:
        return start_of(self.current) + max(self.pages_used - 1, 0) * PAGE

    def has(self, lsn: int) -> bool:
        return number_of(lsn) >= self.oldest

    def wear(self, lsn: int) -> float:
        """The share of the log's files that have been filled since this position's."""
        return (self.current - number_of(lsn)) / self.files

    def bytes_after(self, lsn: int) -> int:
        """From the position to the last page. A page counts as 4 KiB, as it does in an LSN."""
        first = number_of(lsn)
        pages = sum(count for number, count in self.pages_by_file.items() if number >= first)
        return max((pages - 1) * PAGE - (lsn - start_of(first)), 0)

    def well_before(self, lsn: int) -> int:
        """The start of the file before the position's, or as near to that as is on disk."""
        return min(lsn, start_of(max(number_of(lsn) - 1, self.oldest)))

    def check_spelling(self, lsn: int) -> None:
        """Records and archives give an LSN in hexadecimal, which need not have a letter."""
        if not self.has(lsn) and self.oldest <= number_of(int(str(lsn), 16)) <= self.current:
            raise ConfigError(
                f"The start position {lsn} is read as a decimal number, and is not in the logical "
                f"log. If it comes from a record or an archive, write it 0x{lsn}."
            )

    def check_holds(self, position: Position) -> None:
        if not self.has(position.restart_lsn):
            raise OniError(
                f"The logical log of {self.server} has overwritten the capture position, LSN "
                f"{position.restart_lsn:#x}: that is in log {number_of(position.restart_lsn)}, and "
                f"the oldest on disk is {self.oldest}. Changes may be lost. {RELOAD}. "
                "Add log files, so that they outlast the producer's longest stop."
            )
        furthest = max(position.restart_lsn, position.commit_lsn)
        if furthest >= self.last_page + 2 * PAGE:
            raise OniError(
                f"The logical log of {self.server} ends near LSN {self.last_page:#x}, behind the "
                f"checkpoint or start position at {furthest:#x}. After a restore, or a failover "
                "that lost transactions, the targets hold changes that the source lacks. To go on, "
                "name a new topic in target.kafka.topic, and load the targets again with "
                "source.snapshot: initial."
            )


class OpenTransaction(NamedTuple):
    slot: int
    """The server gives it out again."""
    first_log: int


def open_transactions(connection: Connection) -> set[OpenTransaction]:
    """Those that have written to the log."""
    query = "SELECT tx_id, tx_logbeg FROM sysmaster:informix.systrans WHERE tx_logbeg > 0"
    return {OpenTransaction(*row) for row in connection.query(query)}
