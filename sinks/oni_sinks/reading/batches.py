"""What the reader hands the applier, and how segments are gathered into it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from oni_shared.errors import OniError
from oni_sinks.reading.merge import Merger, ResumePoint, Segment

_BATCH_BYTES = 40 * 2**20


@dataclass(eq=False)
class Assignment:
    partitions: tuple[int, ...]
    is_revoked: bool = False


@dataclass(frozen=True, eq=False)
class ReadRequest:
    assignment: Assignment
    places: Mapping[int, ResumePoint]
    topic_partitions: int
    to_mark: Mapping[int, ResumePoint] = field(default_factory=dict)
    """Offsets to commit, with the marker, before anything is read."""


@dataclass(frozen=True)
class Batch:
    """With no segments, it only says that the reader is alive, or what ended its reading."""

    reading: ReadRequest
    segments: list[Segment]
    is_caught_up: bool = False
    failure: OniError | None = None


Event = Assignment | Batch


class Batcher:
    """Follows one reading."""

    def __init__(self, reading: ReadRequest, merger: Merger) -> None:
        self.merger = merger
        self.failure: OniError | None = None
        self.reading = reading
        self._mark_at_end: dict[int, int] = {}
        self._unchecked: set[int] = set()
        self._has_caught_up = False
        self._segments: list[Segment] = []
        self._records = self._size = 0
        self._is_full = False

    def reach_end(self, partition: int) -> None:
        self._unchecked.add(partition)
        self._mark_at_end.setdefault(partition, self.merger.last_mark_seen(partition))

    def gather(self, records: int) -> bool:
        """Adds what is ready to the next batch, up to about that many. True once that is due."""
        self._is_full = False
        try:
            while self._records < records and self._size < _BATCH_BYTES:
                if (segment := self.merger.next_segment()) is None:
                    self._unchecked = {p for p in self._unchecked if not self.merger.check_tail(p)}
                    return self.failure is not None
                self._segments.append(segment)
                self._records += len(segment.entries) or 1
                self._size += segment.size
        except OniError as error:
            self.failure = error
        self._is_full = True
        return True

    def take(self) -> Batch:
        segments, self._segments, self._records, self._size = self._segments, [], 0, 0
        return Batch(self.reading, segments, self._catches_up(), self.failure)

    def _catches_up(self) -> bool:
        """True once: when all is merged that any partition held on first reaching its end."""
        if (
            self._has_caught_up
            or self._is_full
            or len(self._mark_at_end) < len(self.reading.places)
        ):
            return False
        self._has_caught_up = not self.merger.holds(max(self._mark_at_end.values(), default=0))
        return self._has_caught_up
