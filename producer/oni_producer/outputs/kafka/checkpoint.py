"""The producer's state, as the compacted topic `<topic>.checkpoints` holds it."""

from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import orjson
from confluent_kafka import Message
from pydantic import TypeAdapter

from oni_producer.model.position import CatalogNotes, Position
from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import OniError, check_version
from oni_shared.kafka.reader import TopicReader

VERSION = 2
POSITION_KEY = b"position"
_NOTES_KEY = b"notes"
_TABLE_PREFIX = b"table:"
_SHAPE_PREFIX = b"shape:"
_ROWS_PREFIX = b"rows:"

_Entry = TypeVar("_Entry")


@dataclass(frozen=True)
class Checkpoint:
    """Where the stream stands at the end of a Kafka transaction."""

    stream: str
    writer: str
    source: str
    topic_id: str | None
    position: Position
    epoch: int = 1
    overlap_until: int | None = None
    """Transactions that commit at or before this LSN may have been published already."""
    seq: int = 0
    count: int = 0
    index: int = 0
    unfinished_lsn: int | None = None
    """The commit LSN of transaction `seq`, while `index` is below `count`."""
    changes: int = 0
    mark: int = 0
    since: tuple[int, ...] = ()
    """The number of each partition's first mark."""
    source_time: int | None = None


@dataclass(frozen=True)
class TableEntry:
    owner: str
    name: str
    partition: int
    schema: dict[str, Any]

    @property
    def full_name(self) -> str:
        return f"{self.owner}.{self.name}"


@dataclass(frozen=True)
class ShapeEntry:
    """One of the shapes in a position's notes."""

    table: str
    columns: str


@dataclass(frozen=True)
class NotesEntry:
    """A position's notes without their shapes. Both are too large to write every time."""

    notes: CatalogNotes | None


@dataclass(frozen=True)
class RowsEntry:
    """How many a table's last load had."""

    table: str
    rows: int


Entry = Checkpoint | TableEntry | ShapeEntry | NotesEntry | RowsEntry

_SHAPE_ENTRY = TypeAdapter(ShapeEntry)
_ROWS_ENTRY = TypeAdapter(RowsEntry)
_NOTES_ENTRY = TypeAdapter(NotesEntry)
_CHECKPOINT = TypeAdapter(Checkpoint)
_TABLE_ENTRY = TypeAdapter(TableEntry)


def keyed(entry: Entry) -> tuple[bytes, bytes]:
    """The Kafka key and value that store the entry."""
    if isinstance(entry, TableEntry):
        key = _TABLE_PREFIX + entry.full_name.encode()
    elif isinstance(entry, ShapeEntry):
        key = _SHAPE_PREFIX + entry.table.encode()
    elif isinstance(entry, RowsEntry):
        key = _ROWS_PREFIX + entry.table.encode()
    elif isinstance(entry, NotesEntry):
        key = _NOTES_KEY
    else:
        key, entry = POSITION_KEY, _with_notes(entry, None)
    return key, orjson.dumps({"version": VERSION, **vars(entry)})


def notes_entries(notes: CatalogNotes | None, stored: CatalogNotes | None) -> list[Entry]:
    """What must be written for these notes to replace the stored ones."""
    if notes is stored or notes == stored:
        return []
    known = stored.shapes if stored else {}
    shapes = notes.shapes.items() if notes else ()
    changed = [ShapeEntry(name, shape) for name, shape in shapes if known.get(name) != shape]
    # A name can come back for another table.
    changed += (ShapeEntry(name, "") for name in known if notes and name not in notes.shapes)
    return [*changed, NotesEntry(notes and replace(notes, shapes={}))]


def _with_notes(checkpoint: Checkpoint, notes: CatalogNotes | None) -> Checkpoint:
    return replace(checkpoint, position=replace(checkpoint.position, notes=notes))


class CheckpointLog(TopicReader):
    """The last value of each key. Only those are parsed: compaction may be far behind."""

    def __init__(self, kafka: KafkaConfig) -> None:
        super().__init__(kafka, topic=kafka.checkpoint_topic)
        self.starting(1)
        self._latest: dict[bytes, Message] = {}

    @property
    def written(self) -> float:
        """When the position was, in Unix seconds by the producer's clock."""
        return self._latest[POSITION_KEY].timestamp()[1] / 1000

    def catch_up(self, end: int = 0) -> Self:
        """Waits for any open transaction before that offset."""
        for message in self.read_to({0: end}):
            key = message.key() or b""
            if message.value() is None:
                self._latest.pop(key, None)
            else:
                self._latest[key] = message
        return self

    def rows_loaded(self) -> dict[str, int]:
        messages = (each for key, each in self._latest.items() if key.startswith(_ROWS_PREFIX))
        return {entry.table: entry.rows for entry in (_parse(_ROWS_ENTRY, m) for m in messages)}

    def state(self) -> tuple[Checkpoint | None, dict[str, TableEntry]]:
        checkpoint, notes, tables, shapes = None, None, {}, {}
        for key, message in self._latest.items():
            if key == POSITION_KEY:
                checkpoint = _parse(_CHECKPOINT, message)
            elif key == _NOTES_KEY:
                notes = _parse(_NOTES_ENTRY, message).notes
            elif key.startswith(_SHAPE_PREFIX):
                shape = _parse(_SHAPE_ENTRY, message)
                shapes[shape.table] = shape.columns
            elif not key.startswith(_ROWS_PREFIX):
                entry = _parse(_TABLE_ENTRY, message)
                tables[entry.full_name] = entry
        # Version 1 has them in the position.
        if checkpoint and (notes := checkpoint.position.notes or notes):
            known = notes.tables.keys() | notes.absences.keys()
            noted = {name: shape for name, shape in shapes.items() if name in known and shape}
            checkpoint = _with_notes(checkpoint, replace(notes, shapes=noted))
        return checkpoint, tables


def read_checkpoints(kafka: KafkaConfig) -> CheckpointLog:
    with closing(CheckpointLog(kafka)) as history:
        return history.catch_up()


def _parse(adapter: TypeAdapter[_Entry], message: Message) -> _Entry:
    key = message.key() or b""
    where = f"Offset {message.offset()} of {message.topic()}"
    ours = key in (POSITION_KEY, _NOTES_KEY) or key.startswith(
        (_TABLE_PREFIX, _SHAPE_PREFIX, _ROWS_PREFIX)
    )
    try:
        fields = orjson.loads(message.value() or b"")
        if ours:
            check_version(fields["version"], VERSION, f"{where} is a checkpoint")
            return adapter.validate_python(fields)
    except (ValueError, KeyError, TypeError):
        pass
    remedy = "that key's last good value" if ours else "a tombstone (null value) for that key"
    raise OniError(
        f"{where}, with the key {key.decode(errors='replace')[:100]!r}, is not a checkpoint of "
        f"oni. Stop whatever else writes to that topic, and publish {remedy}."
    )
