"""Gives a quiet session a commit to show, and notices one that does not show it."""

from oni_producer.informix.log import LogicalLog
from oni_producer.informix.session import StalledError
from oni_producer.model.position import Position


class Pulse:
    """The reader's thread counts `reads` and keeps `news`. The watch asks at each check."""

    def __init__(self, is_buffered: bool, interval: float, stall_seconds: float) -> None:
        self.reads = self.news = 0
        self._is_buffered, self._interval, self._stall_seconds = (
            is_buffered,
            interval,
            stall_seconds,
        )
        self._last = self.reads, self.news, 0
        self._silent_seconds = 0.0

    def wants_a_commit(self, logs: LogicalLog, position: Position) -> bool:
        """Raises StalledError."""
        reached = max(position.restart_lsn, position.commit_lsn)
        (reads, news, earlier), self._last = self._last, (self.reads, self.news, reached)
        # An output that is held up does not read.
        if self.reads == reads:
            return False
        is_stuck = earlier == reached < logs.last_page
        self._silent_seconds += self._interval
        if self.news != news or not is_stuck:
            self._silent_seconds = 0
        if self._silent_seconds > self._stall_seconds:
            raise StalledError(
                f"The CDC session has stalled near LSN {reached:#x}, while the log has grown to "
                f"{logs.last_page:#x}. If that recurs, try `onmode -l`, then restart the server"
            )
        return is_stuck or self._is_buffered
