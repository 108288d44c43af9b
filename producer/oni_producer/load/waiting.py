"""The tables without a key that were too busy to copy, and when each is tried again."""

import logging
import time
from collections.abc import Collection

from oni_producer.informix.cautions import KEYLESS_REMEDY
from oni_producer.watching.stats import Stats

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 60.0
# Each try reads the whole table and holds up the stream, so tries take a tenth of the time at most.
_PAUSE_PER_SECOND_READ = 9


class BusyTables:
    def __init__(self, stats: Stats) -> None:
        self._stats = stats
        self._pauses: dict[str, float] = {}
        self._due: dict[str, float] = {}

    def put_off(self, name: str, seconds_read: float) -> None:
        pause = min(2 * self._pauses.get(name, _FIRST_PAUSE_SECONDS / 2), _LONGEST_PAUSE_SECONDS)
        self._pauses[name] = pause
        seconds = max(pause, _PAUSE_PER_SECOND_READ * seconds_read)
        self._due[name] = time.monotonic() + seconds
        self._stats.update(tables_waiting=len(self._due))
        log.warning(
            "The load of %s waits: it has no key, and was written to while it was read. It is "
            "tried again in %.0f s, and the other tables go on. %s.",
            *(name, seconds, KEYLESS_REMEDY),
        )

    def first_due(self, names: Collection[str]) -> str | None:
        now = time.monotonic()
        return next((name for name in names if self._due.get(name, 0) <= now), None)

    def keep(self, names: Collection[str]) -> None:
        """Forgets the others, which are loaded or given up."""
        if gone := [name for name in self._due if name not in names]:
            for name in gone:
                del self._due[name], self._pauses[name]
            self._stats.update(tables_waiting=len(self._due))
