"""Merges partitions back into the source's order.

Every Kafka transaction ends with a mark of one number on each partition. So the records before
mark n on all partitions, sorted, are a stretch of the source's history with nothing missing: a
segment. Marks also count their records, so a lost or repeated message cannot pass unseen.
"""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from oni_shared.core.avro import Record
from oni_shared.core.envelope import Decoder, ForeignMessageError
from oni_shared.errors import OniError
from oni_shared.record import Body, Header, Mark, Op
from oni_sinks.reading.parts import BrokenPartsError, joined

RESET_ADVICE = (
    "Reload the target, or choose a start with `oni-sink TARGET reset` (docs/operations.md)."
)
_BUFFER_BYTES = 48 * 2**20
# What Python spends on an entry beside its text.
_ENTRY_OVERHEAD = 600


class ResumePoint(NamedTuple):
    """Where reading resumes on one partition."""

    offset: int
    mark: int = 0
    """The number of the mark just before `offset`; 0 at the partition's beginning."""
    stream: str = ""


class Entry(Record):
    """A record, and where it lies in the topic."""

    partition: int
    offset: int
    mark: int
    """The number of the mark that ends its segment."""

    @classmethod
    def of(cls, header: Header, body: Body, partition: int, offset: int, mark: int) -> Self:
        entry = cls.__new__(cls)
        entry.fill(header, body)
        entry.partition, entry.offset, entry.mark = partition, offset, mark
        return entry

    def __lt__(self, other: "Entry") -> bool:
        return self.precedes(other)

    def __str__(self) -> str:
        return (
            f"change {self.index + 1} of {self.header.count} in transaction {self.seq} "
            f"(LSN {self.lsn or 'none'}, partition {self.partition}, offset {self.offset})"
        )


@dataclass(frozen=True, slots=True)
class Segment:
    mark: Mark
    is_whole: bool
    """It ends where a source transaction does."""
    entries: list[Entry]
    described: list[Entry]
    """Those that carry their table's columns: its first in the segment, and after each change."""
    places: dict[int, ResumePoint]
    size: int


class _Stretch:
    """One partition's share of a segment."""

    mark: Mark
    is_whole: bool
    next_offset: int

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.described: list[Entry] = []
        self.size = 0
        self.has_details = False
        self.fault: OniError | None = None
        """Of its first foreign message. It is raised in its turn."""


class _Lane:
    def __init__(self, place: ResumePoint) -> None:
        self.place = place
        self.last_mark_seen = place.mark
        self.stretches: deque[_Stretch] = deque()
        self.waiting_bytes = 0
        self.unmarked = _Stretch()


def read_record(decoder: Decoder, value: bytes | None) -> Record | None:
    try:
        return decoder.decode(value)
    except ForeignMessageError:
        return None


def mark_of(record: Record | None) -> Mark | None:
    try:
        return Mark.from_json(record.detail or "") if record and record.op == Op.MARK else None
    except (ValueError, KeyError, TypeError):
        return None


class Merger:
    def __init__(
        self,
        topic: str,
        places: Mapping[int, ResumePoint],
        partitions: int,
        ignored: frozenset[str],
        with_sql: bool = True,
    ) -> None:
        """`partitions` is how many the topic had when `places` were assigned."""
        self._topic = topic
        self._lanes = {p: _Lane(place) for p, place in sorted(places.items())}
        self._partitions = partitions
        self._ignored = ignored
        self._decoder = Decoder(with_sql)
        self.is_outgrown = False
        """A mark has shown that partitions were added."""

    def add_all(self, messages: Iterable[Any]) -> list[Any]:
        """Takes the Kafka client's messages, and gives back those that hold an error instead."""
        errors = []
        for message in messages:
            if message.error() is None:
                self.add(message.partition(), message.offset(), message.key(), message.value())
            else:
                errors.append(message)
        return errors

    def add(self, partition: int, offset: int, key: bytes | None, value: bytes | None) -> None:
        if self._ignored and f"{partition}:{offset}" in self._ignored:
            return
        lane = self._lanes[partition]
        stretch, entry = lane.unmarked, Entry.__new__(Entry)
        try:
            self._decoder.fill(entry, value)
        except ForeignMessageError as error:
            stretch.fault = stretch.fault or OniError(
                f"{self._where(partition, offset)}: the message is not oni's: {error}. Stop "
                f'whatever wrote it. To pass it, add "{partition}:{offset}" to '
                "sink.ignore_messages."
            )
            return
        stretch.size += _ENTRY_OVERHEAD + entry.text_size()
        if key is None and (mark := mark_of(entry)) is not None:
            stretch.mark, stretch.next_offset = mark, offset + 1
            stretch.is_whole = entry.index == entry.header.count
            lane.stretches.append(stretch)
            lane.unmarked, lane.last_mark_seen = _Stretch(), mark.number
            lane.waiting_bytes += stretch.size
            self.is_outgrown = self.is_outgrown or mark.partitions > self._partitions
            return
        entry.partition, entry.offset, entry.mark = partition, offset, 0
        stretch.entries.append(entry)
        stretch.has_details = stretch.has_details or entry.detail is not None
        if entry.schema is not None:
            stretch.described.append(entry)

    def crowded(self, paused: set[int]) -> set[int]:
        """The partitions that are so far ahead that they should wait, given those that do."""
        cap, lanes = _BUFFER_BYTES // max(1, len(self._lanes)), self._lanes.items()
        return {p for p, lane in lanes if lane.waiting_bytes > (cap // 2 if p in paused else cap)}

    def last_mark_seen(self, partition: int) -> int:
        return self._lanes[partition].last_mark_seen

    def holds(self, mark: int) -> bool:
        """Whether anything up to that mark still waits to be merged."""
        head = self._head()
        return head is not None and head.mark.number <= mark

    def next_segment(self) -> Segment | None:
        """The next segment, once every partition's share of it has come."""
        head = self._head()
        if head is None:
            return None
        mark = head.mark
        for partition, lane in self._lanes.items():
            if lane.stretches:
                self._check_succession(partition, lane)
            elif lane.place.mark < mark.number and partition < mark.partitions:
                return None
        if mark.partitions > self._partitions:
            # Partitions were added. The rebalance that assigns them brings a new merger.
            return None
        entries: list[Entry] = []
        described: list[Entry] = []
        places, size = {}, 0
        for partition, lane in self._lanes.items():
            if lane.stretches and lane.stretches[0].mark.number == mark.number:
                stretch = lane.stretches.popleft()
                entries += self._checked(partition, stretch)
                described += stretch.described
                size += stretch.size
                lane.waiting_bytes -= stretch.size
                lane.place = ResumePoint(stretch.next_offset, mark.number, stretch.mark.stream)
                places[partition] = lane.place
        entries.sort()
        described.sort()
        return Segment(mark, head.is_whole, entries, described, places, size)

    def check_tail(self, partition: int) -> bool:
        """Reports a foreign message that no mark has followed. False while it is not its turn."""
        lane = self._lanes[partition]
        if not lane.stretches and lane.unmarked.fault is not None:
            raise lane.unmarked.fault
        return not lane.stretches

    def _head(self) -> _Stretch | None:
        heads = [lane.stretches[0] for lane in self._lanes.values() if lane.stretches]
        return min(heads, key=lambda stretch: stretch.mark.number, default=None)

    def _check_succession(self, partition: int, lane: _Lane) -> None:
        mark = lane.stretches[0].mark
        where = self._where(partition, lane.stretches[0].next_offset - 1)
        if lane.place.stream not in ("", mark.stream):
            raise OniError(
                f"{where}: the topic was re-created after this target's checkpoint. {RESET_ADVICE}"
            )
        expected = lane.place.mark + 1 if lane.place.mark else mark.since
        if mark.number != expected:
            raise OniError(
                f"{where}: found mark {mark.number} where mark {expected} belongs, "
                f"so Kafka has lost or repeated records. {RESET_ADVICE}"
            )

    def _checked(self, partition: int, stretch: _Stretch) -> list[Entry]:
        """With the parts of each large change joined to it."""
        if stretch.fault is not None:
            raise stretch.fault
        number = stretch.mark.number
        for entry in stretch.entries:
            entry.mark = number
        try:
            entries = joined(stretch.entries) if stretch.has_details else stretch.entries
        except BrokenPartsError as error:
            raise OniError(
                f"{self._where(partition, stretch.entries[error.place].offset)}: {error}, "
                f"so Kafka has lost or repeated records. {RESET_ADVICE}"
            ) from None
        if len(stretch.entries) != stretch.mark.records:
            raise OniError(
                f"{self._where(partition, stretch.next_offset - 1)}: the mark counts "
                f"{stretch.mark.records} records, but {len(stretch.entries)} came before it. "
                "Kafka lost some, or another program wrote to the topic. "
                f"Name such a message in sink.ignore_messages. Otherwise: {RESET_ADVICE}"
            )
        return entries

    def _where(self, partition: int, offset: int) -> str:
        return f"Topic {self._topic}, partition {partition}, offset {offset}"
