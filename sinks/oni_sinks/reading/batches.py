"""What the reader hands the applier, and how segments are gathered into it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from oni_shared.errors import OniError
from oni_sinks.reading.merge import Merger, ResumePoint, Segment

_BATCH_BYTES = 6 * 2**20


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
        self.may_have_more = False
        self.reading = reading
        self._mark_at_end: dict[int, int] = {}
        self._unchecked: set[int] = set()
        self._has_caught_up = False

    def reach_end(self, partition: int) -> None:
        self._unchecked.add(partition)
        self._mark_at_end.setdefault(partition, self.merger.last_mark_seen(partition))

    def next_batch(self, records: int) -> Batch:
        """What is ready, up to about that many records."""
        segments: list[Segment] = []
        size = 0
        try:
            while records > 0 and size < _BATCH_BYTES and (segment := self.merger.next_segment()):
                segments.append(segment)
                records -= len(segment.entries) or 1
                size += segment.size
            self.may_have_more = records <= 0 or size >= _BATCH_BYTES
            if not self.may_have_more:
                self._unchecked = {p for p in self._unchecked if not self.merger.check_tail(p)}
        except OniError as error:
            return Batch(self.reading, segments, failure=error)
        if self.may_have_more:
            return Batch(self.reading, segments)
        return Batch(self.reading, segments, self._catches_up(), self.failure)

    def _catches_up(self) -> bool:
        """True once: when all is merged that any partition held on first reaching its end."""
        if self._has_caught_up or len(self._mark_at_end) < len(self.reading.places):
            return False
        self._has_caught_up = not self.merger.holds(max(self._mark_at_end.values(), default=0))
        return self._has_caught_up
