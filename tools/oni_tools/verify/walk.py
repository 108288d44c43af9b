"""Reads the topic's records about some tables."""

from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

from oni_shared.core.avro import Record
from oni_shared.core.envelope import Decoder
from oni_shared.core.image import Image
from oni_shared.kafka.reader import TopicReader
from oni_shared.record import Op
from oni_sinks.reading.merge import mark_of, read_record
from oni_sinks.reading.parts import joined

_OF_ROWS = (Op.INSERT, Op.UPDATE, Op.DELETE, Op.READ)


class Seen(NamedTuple):
    table: bytes | None
    """Its message's key. A gap has none."""
    partition: int
    offset: int
    record: Record

    @property
    def moves_all(self) -> bool:
        """The table was emptied, altered or the like."""
        return self.record.op not in _OF_ROWS and self.record.op != Op.LOAD_END

    @property
    def images(self) -> list[Image]:
        return [image for image in (self.record.before, self.record.after) if image is not None]


class Walk:
    def __init__(
        self, reader: TopicReader, marks: Mapping[int, int], tables: Container[bytes]
    ) -> None:
        self.marks = dict(marks)
        """The last that it has passed on each partition."""
        self._reader, self._tables = reader, tables
        self._parts: dict[int, list[Record]] = {}
        self._decoder = Decoder()

    def to_end(self) -> Iterator[Seen]:
        return self.to({p: self._reader.bounds(p)[1] for p in self.marks})

    def to(self, ends: Mapping[int, int]) -> Iterator[Seen]:
        for message in self._reader.read_to(ends):
            partition, key = message.partition() or 0, message.key()
            if key is not None and key not in self._tables:
                continue
            record = read_record(self._decoder, message.value())
            if mark := mark_of(record):
                self.marks[partition] = mark.number
            elif record:
                self._parts.setdefault(partition, []).append(record)
                if record.op != Op.PART:
                    [whole] = joined(self._parts.pop(partition))
                    yield Seen(key, partition, message.offset() or 0, whole)
