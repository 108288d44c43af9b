"""Tells which rows have a change on its way, from the topic itself.

A window opens at the sink's checkpoint before either side is read. It closes at the mark by which
the producer has published whatever those reads could show. A row that no record in the window
touches stood still on both sides, so a difference in it is real.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import Any

from confluent_kafka import KafkaException

from oni_producer.outputs.kafka.checkpoint import Checkpoint as Published
from oni_producer.outputs.kafka.checkpoint import CheckpointLog
from oni_shared.errors import OniError
from oni_shared.kafka.admin import Admin
from oni_shared.kafka.clients import error_of
from oni_shared.kafka.reader import TopicReader
from oni_sinks.drivers.base import Target
from oni_sinks.reading.merge import ResumePoint
from oni_sinks.replay import progress
from oni_sinks.state.checkpoint import Checkpoint, place_of
from oni_sinks.state.ledger import Ledger
from oni_tools.verify.pairing import Pairing
from oni_tools.verify.sources import Source
from oni_tools.verify.spill import Spill
from oni_tools.verify.walk import Seen, Walk

_POLL_SECONDS = 0.1

SinkRows = Mapping[int, Mapping[str, Any]]
"""Those of `oni_checkpoint`, by partition."""


class UnsettledError(OniError):
    """It cannot be told whether a difference is real. The text says why, and what to do."""


@contextmanager
def reading_kafka() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise UnsettledError(f"Kafka cannot be read: {error_of(error).str()}.") from None


class Pipeline:
    """Asks nothing of Kafka until there is a difference to explain."""

    def __init__(self, target: Target, group: str, source: Source, patience: float) -> None:
        self.checkpoint = Checkpoint(target, group)
        self.group = group
        self.target = target
        self.source = source
        self._patience = patience
        self._stalled: set[str] = set()
        self._clients = ExitStack()

    def close(self) -> None:
        self._clients.close()

    def sink_rows(self) -> SinkRows:
        rows = self.checkpoint.rows() if self.checkpoint.ledger.exists() else {}
        self.target.rollback()
        return rows

    def why_newer_than_export(self, sinks: SinkRows) -> str | None:
        """What may have brought the target later rows than an export's."""
        if any(row["source_time"] is not None for row in sinks.values()):
            return "The target has taken changes from the stream"
        replayed = Ledger(self.target, progress.CHECKPOINT, self.group)
        if replayed.exists() and any(row["turn"] for row in replayed.select()):
            return "Archives have been replayed into the target"
        return "The producer's position has been moved" if sinks and self._has_moved else None

    @contextmanager
    def window(self, start: SinkRows, pairing: Pairing, spill: Spill) -> Iterator["Window | None"]:
        """Call after reading both sides. Notes the moving rows. None if there is no stream."""
        with reading_kafka():
            published = self.published_past_reads()
            if published is None:
                yield None
                return
            load = published.position.load
            if load and pairing.table.full_name in load.tables:
                raise UnsettledError("The table is still being loaded. Verify it afterwards.")
            if any(row["stream_id"] not in (None, published.stream) for row in start.values()):
                raise UnsettledError("The target was filled from an earlier topic of this name.")
            places = {
                p: place_of(start[p]) if p in start else ResumePoint(0)
                for p in range(len(published.since))
            }
            kafka = self.target.config.kafka
            offsets = {p: place.offset for p, place in places.items()}
            with closing(TopicReader(kafka).starting(offsets)) as reader:
                window = Window(reader, places, published.mark, pairing, spill)
                if not self.waits("topic", window.reaches_mark):
                    raise UnsettledError(f"{kafka.topic} could not be read to its end in time.")
                yield window

    def wait_for_sink(self, mark: int) -> None:
        def has_passed() -> bool:
            rows = self.sink_rows().values()
            return bool(rows) and all(row["last_mark"] >= mark for row in rows)

        if has_passed():
            return
        with reading_kafka():
            is_running = Admin(self.target.config.kafka).members(self.group)
        if not is_running:
            raise UnsettledError(
                f"The sink is not running: the group {self.group} has no member, and changes "
                f"wait in Kafka. Start oni-sink {self.target.name}."
            )
        if not self.waits("sink", has_passed):
            raise UnsettledError(
                f"The sink did not catch up in {self._patience:g} s. See its log, or raise --wait."
            )

    def published_past_reads(self) -> Published | None:
        """Nothing that an export shows is still to be captured."""
        published = self.published() if self.target.config.target.kafka else None
        if self.source.is_export:
            return published
        if published is None or published.source != self.source.identity:
            raise UnsettledError(
                "No producer has published this source to target.kafka.topic, so a change on its "
                "way cannot be told from a fault."
            )
        lsn = self.source.now()

        def has_passed() -> bool:
            nonlocal published
            published = self.published() or published
            assert published is not None
            return max(published.position.restart_lsn, published.position.commit_lsn) >= lsn

        if not self.waits("producer", has_passed):
            raise UnsettledError(
                f"The producer did not pass LSN {lsn:#x} in {self._patience:g} s. It is stopped "
                "or behind, or an open transaction holds its position while nothing commits."
            )
        return published

    def published(self) -> Published | None:
        log = self._checkpoints
        return log.catch_up(log.bounds(0)[1]).state()[0] if log.partition_count() else None

    def waits(self, who: str, has_arrived: Callable[[], bool]) -> bool:
        """Who has let one table wait in vain is not waited for by the next."""
        deadline = time.monotonic() + (0 if who in self._stalled else self._patience)
        while not has_arrived():
            if time.monotonic() >= deadline:
                self._stalled.add(who)
                return False
            time.sleep(_POLL_SECONDS)
        self._stalled.discard(who)
        return True

    @cached_property
    def _has_moved(self) -> bool:
        with reading_kafka():
            published = self.published()
        return published is not None and published.epoch > 1

    @cached_property
    def _checkpoints(self) -> CheckpointLog:
        return self._clients.enter_context(closing(CheckpointLog(self.target.config.kafka)))


class Window:
    def __init__(
        self,
        reader: TopicReader,
        start: Mapping[int, ResumePoint],
        mark: int,
        pairing: Pairing,
        spill: Spill,
    ) -> None:
        self.mark = mark
        """A sink that has passed it has applied all that was seen here."""
        self.moves_all = False
        """The table was emptied, altered or the like."""
        self._start = start
        self._pairing = pairing
        self._spill = spill
        marks = {p: place.mark for p, place in start.items()}
        self._walk = Walk(reader, marks, [pairing.table.full_name.encode()])

    def reaches_mark(self) -> bool:
        self._note(self._walk.to_end())
        return min(self._walk.marks.values()) >= self.mark

    def extend(self, sinks: SinkRows) -> None:
        """Takes in what the sinks have applied since."""
        start = self._start
        if any(p not in start or row["next_offset"] < start[p].offset for p, row in sinks.items()):
            self.moves_all = True
            return
        self._note(self._walk.to({p: row["next_offset"] for p, row in sinks.items()}))

    def latest_mark(self) -> int:
        return max(self.mark, *self._walk.marks.values())

    def _note(self, records: Iterable[Seen]) -> None:
        for seen in (seen for seen in records if seen.table is not None):
            self.moves_all |= seen.moves_all
            try:
                for row in (image.row() for image in seen.images):
                    key = {name: row[name] for name in self._pairing.table.key}
                    self._spill.note_moving(self._pairing.identity_of(row), key)
            except (KeyError, ValueError, ArithmeticError):
                self.moves_all = True
