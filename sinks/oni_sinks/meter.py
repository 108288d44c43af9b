"""What a sink has applied, and how quickly. The applier's thread writes, and any may read."""

from collections.abc import Callable, Sequence
from time import monotonic, time

from oni_sinks.reading.merge import Segment


class Meter:
    """Updated once a batch, never once a row."""

    def __init__(self) -> None:
        self.changes = 0
        self.dead_letters: int | None = None
        self.suspended: set[str] = set()
        """The group's tables whose changes are passed over."""
        # The metrics set these, so that their library is loaded only where they are served.
        self.observe_batch: Callable[[float], None] = lambda seconds: None
        self.observe_lag: Callable[[float], None] = lambda seconds: None

    def add_batch(self, segments: Sequence[Segment], committed: int, began: float) -> None:
        """`committed` counts the changes that the target committed since `began`."""
        self.changes += committed
        oldest = next((segment.entries[0].header for segment in segments if segment.entries), None)
        if oldest is None:
            return
        self.observe_batch(monotonic() - began)
        # A loaded row has no commit at the source.
        if committed and oldest.commit_lsn and oldest.committed:
            self.observe_lag(max(time() - oldest.committed, 0))
