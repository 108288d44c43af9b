"""Looks into the topic and the group's offsets, without joining the group."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from confluent_kafka import KafkaException, Message, TopicPartition

from oni_shared.config.kafka import KafkaConfig
from oni_shared.core.envelope import Decoder
from oni_shared.kafka.clients import REQUEST_SECONDS, out_of_reach
from oni_shared.kafka.reader import TopicReader
from oni_shared.record import Header, Mark
from oni_sinks.reading.merge import ResumePoint, mark_of, read_record

MARKER = "oni:1"
"""In an offset's metadata: a sink committed it. Kafka's own tools leave it out."""


class FoundMark(NamedTuple):
    offset: int
    header: Header
    mark: Mark
    is_whole: bool

    @property
    def place(self) -> ResumePoint:
        return ResumePoint(self.offset + 1, self.mark.number, self.mark.stream)


class FoundCommit(NamedTuple):
    offset: int
    lsn: int


def marked_offsets(
    topic: str, places: Mapping[int, ResumePoint], note: str = ""
) -> list[TopicPartition]:
    """With a note, for a group that keeps its position nowhere else, each also has its mark."""
    return [
        TopicPartition(topic, p, offset, f"{MARKER} {mark} {note}" if note else MARKER)
        for p, (offset, mark, _) in places.items()
    ]


class Probe(TopicReader):
    def __init__(self, kafka: KafkaConfig, group: str | None = None) -> None:
        super().__init__(kafka, group)
        self.patience = REQUEST_SECONDS
        self._decoder = Decoder()

    def group_offsets(self, partitions: int) -> dict[int, int]:
        return {found.partition: found.offset for found in self.committed(partitions)}

    def reset_offsets(self, partitions: int) -> dict[int, int]:
        """The group's offsets that an operator has set."""
        unmarked = (
            c for c in self.committed(partitions) if not (c.metadata or "").startswith(MARKER)
        )
        return {found.partition: found.offset for found in unmarked}

    def set_offsets(self, places: Mapping[int, ResumePoint]) -> None:
        """As an operator does: without the marker. Kafka refuses while the group has members."""
        offsets = [TopicPartition(self.topic, p, place.offset) for p, place in places.items()]
        _raise_any(self.consumer.commit(offsets=offsets, asynchronous=False))

    def written_at(self, partition: int, offset: int) -> float | None:
        """Kafka's time for the first message at or after an offset, in Unix seconds."""
        with self._reading(partition, offset) as messages:
            return next((message.timestamp()[1] / 1000 for message in messages), None)

    def mark_from(self, partition: int, offset: int) -> FoundMark | None:
        """The first mark at or after an offset."""
        with self._reading(partition, offset) as messages:
            for message in messages:
                record = (
                    read_record(self._decoder, message.value()) if message.key() is None else None
                )
                if record and (mark := mark_of(record)):
                    is_whole = record.index == record.header.count
                    return FoundMark(message.offset() or 0, record.header, mark, is_whole)
        return None

    def commit_between(self, partition: int, start: int, end: int) -> FoundCommit | None:
        """The first change in a range of offsets that has a commit LSN."""
        with self._reading(partition, start) as messages:
            for message in messages:
                if (offset := message.offset() or 0) >= end:
                    break
                record = (
                    None if message.key() is None else read_record(self._decoder, message.value())
                )
                if record and (lsn := record.header.commit_lsn):
                    return FoundCommit(offset, int(lsn, 16))
        return None

    def boundary(
        self, partition: int, is_late: Callable[[FoundMark], bool]
    ) -> tuple[FoundMark | None, FoundMark | None]:
        """The last mark that is not late and the first that is, by bisection."""
        early = late = None
        low, high = self.bounds(partition)
        while low < high:
            middle = (low + high) // 2
            found = self.mark_from(partition, middle)
            if found is None or is_late(found):
                late, high = found or late, middle
            else:
                early, low = found, found.offset + 1
        return early, late

    def committed(self, partitions: int) -> list[TopicPartition]:
        wanted = [TopicPartition(self.topic, partition) for partition in range(partitions)]
        committed = self.consumer.committed(wanted, REQUEST_SECONDS) if wanted else []
        _raise_any(committed)
        return [found for found in committed if found.offset >= 0]

    @contextmanager
    def _reading(self, partition: int, offset: int) -> Iterator[Iterator[Message]]:
        try:
            yield self.starting({partition: offset}).read_to({partition: 0})
        finally:
            self.consumer.unassign()


def topic_problem(probe: Probe, may_be_missing: bool = False) -> str | None:
    try:
        if probe.partition_count() or may_be_missing:
            return None
    except KafkaException as exception:
        return out_of_reach(probe.brokers, exception)
    return f"Kafka has no topic {probe.topic}. Start oni-producer, or check target.kafka.topic."


def _raise_any(results: list[TopicPartition]) -> None:
    for result in results:
        if result.error is not None:
            raise KafkaException(result.error)
