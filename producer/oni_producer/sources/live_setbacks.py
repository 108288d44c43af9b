"""What failed sessions teach the next: where it may start, how long to wait, when to give up."""

import logging

from oni_producer.informix.log import PAGE, RELOAD, number_of, start_of
from oni_producer.model.position import Position
from oni_producer.watching.stats import Stats
from oni_shared.errors import DataError

log = logging.getLogger(__name__)

_FAILURES_AT_ONE_POSITION = 3
# What a server answers to rows of a dropped table, whose partition a captured one has taken.
_UNREADABLE = {-83790, -83800}
_BROKEN = {-83790, -83792, -9810}
_LONGEST_PATIENCE = 16


def is_unreadable(code: int) -> bool:
    return code in _UNREADABLE


class Setbacks:
    def __init__(self, stats: Stats) -> None:
        self.earliest_lsn = 0
        """No session can be read from before this."""
        self.patience = 1
        """Doubles with each stall, since a long scan of the log can look like one."""
        self._stats = stats
        self._failed_at: list[int] = []
        self._stalled_at: int | None = None
        self._passed_over = 0

    def stalled(self, position: Position) -> None:
        self._stalled_at = position.commit_lsn
        self.patience = min(2 * self.patience, _LONGEST_PATIENCE)
        self._stats.update(is_stalled=True)

    def reached(self, position: Position) -> None:
        if self._stalled_at is not None and position.commit_lsn > self._stalled_at:
            self._stalled_at, self.patience = None, 1
            self._stats.update(is_stalled=False)

    def moves_start(self, code: int, read_lsn: int, position: Position) -> bool:
        """Whether the error lay in a stretch that was read only as a precaution."""
        lsn = position.restart_lsn
        # No record lies at the very start of a file, so that is a guess at where one may begin.
        latest = position.commit_lsn + 1 if lsn == start_of(number_of(lsn)) else lsn
        if code not in _UNREADABLE or read_lsn >= latest:
            return False
        if not self._passed_over:
            log.warning(
                "The log near LSN %#x cannot be read for today's tables, as when one has the "
                "partition of a dropped table. Reading starts later, at %#x at the latest.",
                *(read_lsn, latest),
            )
        # Small steps, so as not to pass the beginning of a transaction that is still needed.
        step = PAGE * max(min(self._passed_over // 8, (latest - read_lsn) // PAGE // 2), 1)
        self._passed_over += step // PAGE
        self.earliest_lsn = min(read_lsn - read_lsn % PAGE + step, latest)
        return True

    def failed(self, code: int, description: str, position: Position) -> None:
        """Only a new session is sure to have skipped nothing."""
        lsn = position.restart_lsn
        self._failed_at = [*(each for each in self._failed_at if each == lsn), lsn]
        message = f"The server ended the CDC session after LSN {lsn:#x} with {description}"
        apar = " IBM's APAR IC98843 tells of such a failure." * (code in _BROKEN)
        if len(self._failed_at) < _FAILURES_AT_ONE_POSITION:
            log.warning("%s. Opening another.%s", message, apar)
            return
        young = (
            " If a table was created after that position, it may have the partition of a dropped "
            "one: exclude it in source.tables until capture has caught up."
        ) * (code in _UNREADABLE)
        raise DataError(
            f"{message}, {len(self._failed_at)} times over.{apar}{young} See the server's message "
            f"log, and start again. If the error stays, that log cannot be read. {RELOAD}."
        ) from None
