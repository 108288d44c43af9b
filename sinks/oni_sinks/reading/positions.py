"""Where a reader of whole transactions stands, and the places in which it can keep that."""

import time
from collections.abc import Mapping
from typing import NamedTuple

import orjson

from oni_shared.errors import OniError, check_version
from oni_shared.hosting import Checkpoint, foreign_position
from oni_shared.record import json_text
from oni_sinks.reading.member import Member
from oni_sinks.reading.merge import ResumePoint
from oni_sinks.reading.probe import MARKER, Probe

VERSION = 1
_IDLE_SAVE_SECONDS = 5.0


class Position(NamedTuple):
    places: Mapping[int, ResumePoint]
    """At a mark that ends a source transaction."""
    seq: int = 0
    """The transactions after that mark are done up to this one."""

    @property
    def stream(self) -> str:
        return self.places[0].stream

    @property
    def note(self) -> str:
        """For the group's offsets."""
        return f"{self.seq} {self.stream}"

    def text(self) -> str:
        places = [place[:2] for _, place in sorted(self.places.items())]
        return json_text(
            {"version": VERSION, "stream": self.stream, "places": places, "seq": self.seq}
        )

    @classmethod
    def from_text(cls, text: str) -> "Position":
        try:
            fields = orjson.loads(text)
            check_version(fields["version"], VERSION, "The stored position is")
            places = [ResumePoint(int(o), int(m), fields["stream"]) for o, m in fields["places"]]
            return cls({0: places[0], **dict(enumerate(places))}, int(fields["seq"]))
        except (ValueError, LookupError, TypeError):
            raise foreign_position() from None


class GroupOffsets:
    """Keeps the position in Kafka, after each batch."""

    def __init__(self, member: Member) -> None:
        self._member = member
        self._confirmed: Position | None = None

    def claim(self, probe: Probe, partitions: int) -> Position | None:
        """Called when this process is given the topic."""
        stored, own = _committed(probe, partitions), self._confirmed
        # Kafka takes no offsets while the group is changing.
        is_ahead = own and (not stored or (own.stream == stored.stream and own.seq > stored.seq))
        return own if is_ahead else stored

    def confirm(self, position: Position) -> None:
        """Called after each transaction."""
        self._confirmed = position

    def commit(self, position: Position) -> None:
        self._confirmed = position
        self._member.commit(position.places, False, position.note)


class HostOffsets(GroupOffsets):
    """The host's checkpoint decides. The group's offsets only show the lag."""

    def __init__(self, member: Member, checkpoint: Checkpoint) -> None:
        super().__init__(member)
        self._checkpoint, self._due = checkpoint, 0.0

    def claim(self, probe: Probe, partitions: int) -> Position | None:
        self._due = 0
        return None if (text := self._checkpoint.load()) is None else Position.from_text(text)

    def confirm(self, position: Position) -> None:
        self._checkpoint.save(position.text())
        self._due = time.monotonic() + _IDLE_SAVE_SECONDS

    def commit(self, position: Position) -> None:
        if time.monotonic() >= self._due:
            self.confirm(position)
        super().commit(position)


def _committed(probe: Probe, partitions: int) -> Position | None:
    places, seq = {}, 0
    for found in probe.committed(partitions):
        match (found.metadata or "").split(" "):
            case [marker] if marker == MARKER:
                raise OniError("This consumer group is that of a database's sink. Choose another.")
            case [marker, mark, done, stream] if marker == MARKER:
                places[found.partition], seq = (
                    ResumePoint(found.offset, int(mark), stream),
                    int(done),
                )
    return Position(places, seq) if places else None
