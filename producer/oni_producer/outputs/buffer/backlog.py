"""An unbroken run of events that wait for Kafka: the older on disk, the newer in memory."""

from collections import deque
from collections.abc import Iterator
from itertools import chain

from oni_producer.model.events import Progress, Transaction
from oni_producer.outputs.buffer.codec import Codec
from oni_producer.outputs.buffer.files import BufferFolder, FullError
from oni_producer.outputs.buffer.frames import reader_of
from oni_producer.outputs.buffer.published import Point

# What Python spends on an entry beside its own bytes.
_ENTRY_OVERHEAD = 64
_SPILL_BYTES = 2**20


class Backlog:
    def __init__(
        self, start: Point, max_bytes: int, folder: BufferFolder | None, codec: Codec
    ) -> None:
        """`start` is where memory takes over from the folder's files."""
        self.end = start
        self.memory_bytes = 0
        self._memory_start = start
        self._max_bytes = max_bytes
        self._folder = folder
        self._codec = codec
        self._entries: deque[bytes] = deque()
        self._progress: Progress | None = None
        """Only the last counts, and only until a transaction follows."""

    @property
    def start(self) -> Point:
        folder = self._folder
        return folder.files[0].start if folder and folder.files else self._memory_start

    @property
    def transactions_in_memory(self) -> int:
        return self.end.seq - self._memory_start.seq

    def add(self, event: Transaction | Progress) -> None:
        """Take the event whole, or not at all. Raises FullError."""
        if isinstance(event, Progress):
            self._progress = event
        else:
            self._add_transaction(event)
            self._progress = None
        self.end = self.end.past(event)

    def save(self) -> None:
        """Move all that is in memory to disk. Raises FullError."""
        while self._entries:
            self._spill()
        if self._progress is not None:
            self._write(self._codec.encode(self._progress), self.end)
            self._progress = None

    def stretches(self) -> Iterator[Iterator[Transaction | Progress]]:
        """Each file's events, then memory's. Asking for the next deletes the file before."""
        while self._folder and self._folder.files:
            yield self._file_events(self._folder)
            self._folder.remove_oldest()
        progress = [] if self._progress is None else [self._progress]
        yield chain(chain.from_iterable(map(self._decoded, self._entries)), progress)

    def _file_events(self, folder: BufferFolder) -> Iterator[Transaction | Progress]:
        with folder.reading(folder.files[0], self._codec) as events:
            yield from events

    def _add_transaction(self, transaction: Transaction) -> None:
        pieces, entry = self._codec.encode(transaction), bytearray()
        for piece in pieces:
            entry += piece
            while self.memory_bytes + len(entry) + _ENTRY_OVERHEAD > self._max_bytes:
                if not self._entries:
                    self._write(chain([bytes(entry)], pieces), self.end.past(transaction))
                    return
                self._spill()
        self._entries.append(bytes(entry))
        self.memory_bytes += len(entry) + _ENTRY_OVERHEAD

    def _spill(self) -> None:
        """Move the oldest entries to disk, in ever smaller steps as it nears its limit."""
        room = self._folder.max_bytes - self._folder.size if self._folder else 0
        oldest: list[bytes] = []
        size = 0
        for entry in self._entries:
            if oldest and size + len(entry) > min(_SPILL_BYTES, room // 2):
                break
            oldest.append(entry)
            size += len(entry)
        start = self._memory_start
        last = start.past(next(self._decoded(oldest[-1]))).position
        self._write(iter(oldest), Point(start.stream, start.epoch, start.seq + len(oldest), last))
        for _ in oldest:
            self.memory_bytes -= len(self._entries.popleft()) + _ENTRY_OVERHEAD

    def _write(self, pieces: Iterator[bytes], end: Point) -> None:
        if self._folder is None or not self._folder.max_bytes:
            raise FullError("buffering.disk_overflow_path and disk_max_bytes allow no disk space")
        self._folder.append(self._memory_start, pieces, self._codec)
        self._memory_start = end

    def _decoded(self, entry: bytes) -> Iterator[Transaction | Progress]:
        return self._codec.decode(reader_of(entry), 0, len(entry))
