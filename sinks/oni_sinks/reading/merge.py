"""Merges partitions back into the source's order.

Every Kafka transaction ends with a mark of one number on each partition. So the records before
mark n on all partitions, sorted, are a stretch of the source's history with nothing missing: a
segment. Marks also count their records, so a lost or repeated message cannot pass unseen.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import filterfalse
from operator import attrgetter, itemgetter
from typing import NamedTuple

from orjson import JSONDecodeError, loads

from oni_shared.envelope import Decoder, ForeignMessageError
from oni_shared.errors import OniError
from oni_shared.record import Body, Header, Mark, Op, Row
from oni_sinks.reading.parts import BrokenPartsError, PartJoiner

RESET_ADVICE = (
    "Reload the target, or choose a start with `oni-sink TARGET reset` (docs/operations.md)."
)
Messages = dict[int, bytes | None]
"""Values by offset."""


class ResumePoint(NamedTuple):
    """Where reading resumes on one partition."""

    offset: int
    mark: int = 0
    """The number of the mark just before `offset`; 0 at the partition's beginning."""
    stream: str = ""


class Entry(NamedTuple):
    seq: int
    index: int  # type: ignore[assignment]  # hides tuple.index, which nothing needs
    header: Header
    body: Body
    partition: int
    offset: int
    mark: int
    """The number of the mark that ends its segment."""
    images: tuple[Row | None, Row | None] | None = None
    """The body's, for a plain change: see `_plain_images`. Nothing else need be checked then."""
    known_as: tuple[str, str] | None = None
    """Its owner and table, unless it carries columns. It spares the writer a look at the body."""

    def __str__(self) -> str:
        return (
            f"change {self.index + 1} of {self.header.count} in transaction {self.seq} "
            f"(LSN {self.body['lsn'] or 'none'}, partition {self.partition}, offset {self.offset})"
        )


def described(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Those that carry their table's columns: its first in a segment, and after each change."""
    return (entry for entry in filterfalse(attrgetter("known_as"), entries) if entry.body["schema"])


@dataclass(frozen=True, slots=True)
class Segment:
    mark: Mark
    is_whole: bool
    """It ends where a source transaction does."""
    entries: list[Entry]
    places: dict[int, ResumePoint]
    size: int


class _Stretch(NamedTuple):
    """One partition's share of a segment, not yet decoded."""

    messages: Messages
    size: int
    mark: Mark
    is_whole: bool
    next_offset: int


@dataclass(slots=True)
class _Lane:
    place: ResumePoint
    last_mark_seen: int
    stretches: deque[_Stretch] = field(default_factory=deque)
    waiting_bytes: int = 0
    unmarked: Messages = field(default_factory=dict)


def read_mark(decoder: Decoder, value: bytes | None) -> tuple[Header, Body, Mark] | None:
    """The mark that this value holds, if it holds one."""
    try:
        header, body = decoder.decode(value)
        return (
            (header, body, Mark.from_json(body["detail"] or "")) if body["op"] == Op.MARK else None
        )
    except (ValueError, KeyError, TypeError):
        return None


def _plain_images(body: Body) -> tuple[Row | None, Row | None] | None:
    """Of a sound insert, update or delete, unless it has a detail or some text with an escape.

    The reader parses them because the text is in the CPU's cache, and the target is at work.
    """
    op, old, new = body["op"], body["before"], body["after"]
    if body["detail"] is not None:
        return None
    try:
        if new is None:
            return (loads(old), None) if op == "delete" and old and "\\" not in old else None
        if "\\" in new:
            return None
        if old is None:
            return (None, loads(new)) if op == "insert" else None
        return (loads(old), loads(new)) if op == "update" and "\\" not in old else None
    except JSONDecodeError:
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
        self._lanes = {p: _Lane(place, place.mark) for p, place in sorted(places.items())}
        self._partitions = partitions
        self._ignored = ignored
        self._decoder = Decoder(with_sql)

    def add(self, partition: int, offset: int, key: bytes | None, value: bytes | None) -> None:
        lane = self._lanes[partition]
        if self._ignored and f"{partition}:{offset}" in self._ignored:
            return
        if key is not None or (found := read_mark(self._decoder, value)) is None:
            lane.unmarked[offset] = value
            return
        header, body, mark = found
        size = sum(map(len, filter(None, lane.unmarked.values()))) + len(value or b"")
        is_whole = body["index"] == header.count
        lane.stretches.append(_Stretch(lane.unmarked, size, mark, is_whole, offset + 1))
        lane.unmarked = {}
        lane.waiting_bytes += size
        lane.last_mark_seen = mark.number

    def waiting_bytes(self, partition: int) -> int:
        return self._lanes[partition].waiting_bytes

    def last_mark_seen(self, partition: int) -> int:
        return self._lanes[partition].last_mark_seen

    def holds(self, mark: int) -> bool:
        """Whether anything up to that mark still waits to be merged."""
        heads = (lane.stretches[0] for lane in self._lanes.values() if lane.stretches)
        return any(head.mark.number <= mark for head in heads)

    def next_segment(self) -> Segment | None:
        """The next segment, once every partition's share of it has come."""
        heads = [lane.stretches[0] for lane in self._lanes.values() if lane.stretches]
        if not heads:
            return None
        head = min(heads, key=lambda stretch: stretch.mark.number)
        lanes = {
            partition: lane
            for partition, lane in self._lanes.items()
            if lane.stretches and lane.stretches[0].mark.number == head.mark.number
        }
        entries: list[Entry] = []
        for partition, lane in self._lanes.items():
            if lane.stretches:
                self._check_succession(partition, lane)
            elif lane.place.mark < head.mark.number and partition < head.mark.partitions:
                return None
        if head.mark.partitions > self._partitions:
            # Partitions were added. The rebalance that assigns them brings a new merger.
            return None
        size = 0
        is_spread = sum(bool(lane.stretches[0].messages) for lane in lanes.values()) > 1
        for partition, lane in lanes.items():
            stretch = lane.stretches.popleft()
            entries += self._decode(partition, stretch.messages, stretch.mark.number)
            if len(stretch.messages) != stretch.mark.records:
                raise OniError(
                    f"{self._where(partition, stretch.next_offset - 1)}: the mark counts "
                    f"{stretch.mark.records} records, but {len(stretch.messages)} came before it. "
                    "Kafka lost some, or another program wrote to the topic. "
                    f"Name such a message in sink.ignore_messages. Otherwise: {RESET_ADVICE}"
                )
            size += stretch.size
            lane.waiting_bytes -= stretch.size
            lane.place = ResumePoint(stretch.next_offset, stretch.mark.number, stretch.mark.stream)
        if is_spread:
            entries.sort(key=itemgetter(0, 1))
        places = {partition: lane.place for partition, lane in lanes.items()}
        return Segment(head.mark, head.is_whole, entries, places, size)

    def check_tail(self, partition: int) -> bool:
        """Reports a foreign message that no mark has followed. False while it is not its turn."""
        lane = self._lanes[partition]
        if not lane.stretches:
            self._decode(partition, lane.unmarked, 0)
        return not lane.stretches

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

    def _decode(self, partition: int, messages: Messages, mark: int) -> list[Entry]:
        """With the parts of each large change joined to it."""
        entries, may_have_parts = [], False
        decode = self._decoder.decode
        name: tuple[str, str] | None = None
        new = tuple.__new__
        for offset, value in messages.items():
            try:
                header, body = decode(value)
            except ForeignMessageError as error:
                raise OniError(
                    f"{self._where(partition, offset)}: the message is not oni's: {error}. Stop "
                    f'whatever wrote it. To pass it, add "{partition}:{offset}" to '
                    "sink.ignore_messages."
                ) from None
            images = None if header.overlap else _plain_images(body)
            if images is None:
                may_have_parts = True
            if body["schema"]:
                name = None
            elif name is None or name[1] != body["table"] or name[0] != body["owner"]:
                name = body["owner"], body["table"]
            fields = header.seq, body["index"], header, body, partition, offset, mark, images, name
            entries.append(new(Entry, fields))
        return self._joined(entries) if may_have_parts and mark else entries

    def _joined(self, records: list[Entry]) -> list[Entry]:
        joiner, entries = PartJoiner(), []
        try:
            for entry in records:
                if joiner.take(entry.seq, entry.body):
                    entries.append(entry)
            joiner.finish()
        except BrokenPartsError as error:
            raise OniError(
                f"{self._where(entry.partition, entry.offset)}: {error}, "
                f"so Kafka has lost or repeated records. {RESET_ADVICE}"
            ) from None
        return entries

    def _where(self, partition: int, offset: int) -> str:
        return f"Topic {self._topic}, partition {partition}, offset {offset}"
