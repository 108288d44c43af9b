"""Takes over the topic from its checkpoint, at start-up and after every failure.

1. Look at the checkpoint, so that a producer that must stop does not first fence the right one.
2. Fence all other writers, which settles any Kafka transaction left open.
3. Read the checkpoint to the log's true end. Only now can it no longer change.
4. Store it under this writer's name, before anything is read from the source.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from threading import Event
from uuid import uuid4

from confluent_kafka import KafkaException

from oni_producer.model.events import Batch
from oni_producer.model.handover import START_AFRESH, check_continues, handed_over
from oni_producer.model.position import Position
from oni_producer.model.roles import OutputInterruptedError, Source, TakenOverError
from oni_producer.outputs.kafka.checkpoint import Checkpoint, CheckpointLog, TableEntry
from oni_producer.outputs.kafka.epochs import new_epoch
from oni_producer.outputs.kafka.placement import Placement
from oni_producer.outputs.kafka.publisher import Publisher
from oni_producer.outputs.kafka.records import RecordEncoder
from oni_producer.outputs.kafka.topics import Topics
from oni_producer.outputs.kafka.writer import Writer
from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import OniError
from oni_shared.failpoints import failpoint
from oni_shared.kafka.clients import NO_TOKEN
from oni_shared.kafka.reader import TopicReader
from oni_shared.kafka.transactions import passing_reason
from oni_shared.log import Throttle

log = logging.getLogger(__name__)


class KafkaOutput:
    def __init__(
        self,
        kafka: KafkaConfig,
        source: Source,
        stop: Event,
        start_lsn: int = 0,
        move_to: int | None = None,
    ) -> None:
        """`start_lsn` counts only without a checkpoint; `move_to` overrides both."""
        self._kafka = kafka
        self._source = source
        self._stop = stop
        self._start_lsn = start_lsn if move_to is None else move_to
        self._moves = move_to is not None
        self._name = uuid4().hex
        self._first: Checkpoint | None = None
        self._last: Checkpoint | None = None
        self._writer: Writer | None = None
        self._publisher: Publisher | None = None
        if kafka.acks in ("0", "1"):
            log.warning("target.kafka.acks is raised to all, which Kafka transactions need.")

    @property
    def checkpoint(self) -> Checkpoint:
        """The last one known to be committed. A commit that failed may have stored a later one."""
        last = (self._writer and self._writer.committed) or self._last
        assert last is not None
        return last

    def connect(self, resumes: bool = False) -> Position:
        """One attempt at `open`. If it `resumes`, it makes no topic and asks the source nothing."""
        self.close()
        with _classifying():
            return self._take_over(resumes or self._first is not None)

    def open(self) -> Position:
        deadline = time.monotonic() + self._kafka.flush_timeout_ms / 1000
        warning = Throttle()
        while True:
            try:
                return self.connect()
            except OutputInterruptedError as error:
                failure = error
            if self._first is not None or self._stop.wait(0.1):
                raise failure
            if NO_TOKEN in str(failure):
                if warning.lets_pass():
                    log.warning("%s. Waiting for its provider.", failure)
            elif time.monotonic() >= deadline:
                raise OniError(
                    f"{failure}. Check that the brokers at {self._kafka.brokers} are up and can "
                    "hold transactions, and the address and security settings in target.kafka."
                )
            log.debug("%s. Trying again.", failure)

    def write(self, batch: Batch) -> None:
        assert self._publisher is not None
        with _classifying():
            self._publisher.write(batch)

    def flush(self) -> None:
        assert self._publisher is not None
        with _classifying():
            self._publisher.flush()

    def summary(self) -> str:
        first, last = self._first, (self._writer and self._writer.committed) or self._last
        if first is None or last is None:
            return "Stopped before publishing anything."
        whole = [state.seq - (state.index < state.count) for state in (first, last)]
        return (
            f"Published {last.changes - first.changes} changes in {whole[1] - whole[0]} "
            f"transactions to {self._kafka.topic}, up to LSN {last.position.commit_lsn:#x}."
        )

    def close(self) -> None:
        if self._publisher is not None:
            self._publisher.close()
        if self._writer is not None:
            self._last = self._writer.committed or self._last
            self._writer.close()
        self._publisher = self._writer = None

    def _take_over(self, resumes: bool) -> Position:
        kafka = self._kafka
        topics = Topics(kafka, may_create=not resumes)
        with closing(CheckpointLog(kafka)) as history:
            self._check(topics, *history.catch_up().state())
            if resumes and self._stop.is_set():
                raise OutputInterruptedError("The producer is stopping")
            self._writer = Writer(kafka, topics, self._stop)
            self._writer.fence_others()
            history.catch_up(topics.offsets(kafka.checkpoint_topic, 1, "latest")[0])
        stored, tables = history.state()
        placement = self._check(topics, stored, tables)
        state, gap = self._starting_point(topics, stored, resumes)
        added = (state.mark + 1,) * (topics.partitions - len(state.since))
        state = replace(state, writer=self._name, since=state.since + added)
        records = RecordEncoder(kafka, self._source.database, placement, topics.max_message_bytes)
        self._publisher = Publisher(kafka, self._writer, records, state, tables, self._stop)
        self._publisher.start(gap)
        log.info("Publishing commits after LSN %#x to %s.", state.position.commit_lsn, kafka.topic)
        if self._first is None:
            self._first = self._writer.committed
            failpoint("producer.started")
        return state.position

    def _starting_point(
        self, topics: Topics, stored: Checkpoint | None, resumes: bool
    ) -> tuple[Checkpoint, str | None]:
        if stored is None:
            if resumes or self._is_used(topics):
                raise OniError(
                    f"Topic {self._kafka.topic} has been used, but {self._kafka.checkpoint_topic} "
                    "holds no checkpoint, so changes could be repeated or missed. "
                    f"Restore that topic, or {START_AFRESH}."
                )
            position = self._source.first_position(self._start_lsn)
            identity = self._source.identity
            return Checkpoint(uuid4().hex, self._name, identity, topics.topic_id, position), None
        if stored.source != self._source.identity:
            position = handed_over(stored.position, self._source.first_position(self._start_lsn))
            return replace(stored, source=self._source.identity, position=position), None
        # This writer's name on the checkpoint shows that the move has been made.
        if self._moves and stored.writer != self._name:
            return new_epoch(stored, self._source.first_position(self._start_lsn))
        return stored, None

    def _is_used(self, topics: Topics) -> bool:
        """The aborted marks of a first start that was killed do not count."""
        topic, partitions = self._kafka.topic, topics.partitions
        ends = topics.offsets(topic, partitions, "latest")
        if not any(ends.values()):
            return False
        if any(topics.offsets(topic, partitions, "earliest").values()):
            return True
        with closing(TopicReader(self._kafka).starting(partitions)) as reader:
            return next(reader.read_to(ends), None) is not None

    def _check(
        self, topics: Topics, stored: Checkpoint | None, tables: dict[str, TableEntry]
    ) -> Placement:
        """Stop unless this producer may go on from the checkpoint."""
        topic = self._kafka.topic
        if stored is not None:
            if self._first is not None and stored.writer != self._name:
                raise TakenOverError(
                    f"Another producer has taken over topic {topic}, so this one stops. "
                    "Nothing is lost. To run several, give each --standby."
                )
            check_continues(topic, stored.source, self._source.identity)
            if stored.topic_id != topics.topic_id or len(stored.since) > topics.partitions:
                raise OniError(
                    f"Topic {topic} was deleted and created again after its checkpoint was "
                    f"written, so its changes are gone. Delete {self._kafka.checkpoint_topic} "
                    f"too or {START_AFRESH}."
                )
        placement = Placement(self._kafka.table_groups, topics.partitions, tables.values())
        for table in self._source.tables:
            placement.partition(table)
        return placement


@contextmanager
def _classifying() -> Iterator[None]:
    """Stop if no retry can help. A time-out can look like fencing, so the checkpoint decides."""
    try:
        yield
    except KafkaException as exception:
        reason = passing_reason(exception, "the producer")
        raise OutputInterruptedError(f"Publishing to Kafka failed: {reason}") from None
