"""What a sink has applied, and how quickly. The applier's thread writes, and any may read."""

from bisect import bisect_left
from collections.abc import Sequence
from time import monotonic, time

from oni_sinks.reading.merge import Segment


class Histogram:
    def __init__(self, *bounds: float) -> None:
        self.bounds = (*bounds, float("inf"))
        self.state = (0,) * len(self.bounds), 0.0
        """Each bucket's own count, and the sum. Replaced whole, so a reader needs no lock."""

    def observe(self, value: float) -> None:
        counts, total = list(self.state[0]), self.state[1]
        counts[bisect_left(self.bounds, value)] += 1
        self.state = tuple(counts), total + value


class Meter:
    """Updated once a batch, never once a row."""

    def __init__(self) -> None:
        self.changes = 0
        self.dead_letters: int | None = None
        self.batch_seconds = Histogram(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
        self.lag_seconds = Histogram(1, 2, 5, 10, 30, 60, 300, 900, 3600, 6 * 3600, 24 * 3600)

    def add_batch(self, segments: Sequence[Segment], committed: int, began: float) -> None:
        """`committed` counts the changes that the target committed since `began`."""
        self.changes += committed
        oldest = next((segment.entries[0].header for segment in segments if segment.entries), None)
        if oldest is None:
            return
        self.batch_seconds.observe(monotonic() - began)
        # A loaded row has no commit at the source.
        if committed and oldest.commit_lsn and oldest.committed:
            self.lag_seconds.observe(max(time() - oldest.committed, 0))
