"""The group member: polls Kafka, and hands the applier batches in the source's order.

The member and the applier run in a thread each. The member announces an assignment and fetches
nothing until the applier answers with a `ReadRequest`, which says where to start. To redo work the
applier sends a new one; whatever is still on its way for an older one is dropped.
"""

import logging
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from queue import SimpleQueue
from threading import Semaphore
from time import monotonic
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from oni_shared.config import Config
from oni_shared.errors import OniError
from oni_shared.failpoints import failpoint
from oni_shared.kafka.clients import raise_if_hopeless, reason_of
from oni_shared.kafka.reader import TopicReader
from oni_shared.log import Throttle
from oni_sinks.reading.batches import Assignment, Batch, Batcher, Event, ReadRequest
from oni_sinks.reading.merge import RESET_ADVICE, Entry, Merger, ResumePoint
from oni_sinks.reading.probe import marked_offsets

log = logging.getLogger(__name__)

_BATCHES_IN_FLIGHT = 2
_POLL_SECONDS = 0.05
_QUIET_SECONDS = 1.0
# Compiled code keeps the interpreter's lock, and the target idles while the applier waits for it.
_SLICE = 50


class Member:
    def __init__(self, config: Config, group: str) -> None:
        self._config = config
        self._topic = config.kafka.topic
        session_ms = config.sink.session_timeout_ms
        timing = {
            "session.timeout.ms": session_ms,
            "heartbeat.interval.ms": min(1000, session_ms // 4),
            "topic.metadata.refresh.interval.ms": 3000,
        }
        settings = {
            **{name: ms for name, ms in timing.items() if name not in config.kafka.properties},
            # Eager rebalancing: a process merges its whole assignment or none of it.
            "group.protocol": "classic",
            "partition.assignment.strategy": "roundrobin",
            "error_cb": self._on_client_error,
        }
        self._fetcher = TopicReader(config.kafka, group, settings=settings)
        self._consumer = self._fetcher.consumer
        self._requests: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._room = Semaphore(_BATCHES_IN_FLIGHT)
        self._events: list[Event] = []
        self._spent: deque[list[Entry]] = deque()
        """Applied entries. Freeing them takes time, so it is done while the target works."""
        self._assignment = Assignment((), is_revoked=True)
        self._batcher: Batcher | None = None
        self._last_handed, self._warning = 0.0, Throttle()
        self._subscribe()

    # The applier's thread calls these.

    def read(self, reading: ReadRequest) -> None:
        self._requests.put(partial(self._start, reading))

    def commit(self, places: Mapping[int, ResumePoint], has_changes: bool, note: str = "") -> None:
        self._requests.put(partial(self._commit_applied, places, has_changes, note))

    def rejoin(self, assignment: Assignment) -> None:
        self._requests.put(partial(self._rejoin, assignment))

    def generation(self) -> Any:
        """With which a Kafka transaction can commit the group's offsets, unless it is outdated."""
        return self._consumer.consumer_group_metadata()

    def batch_done(self, batch: Batch) -> None:
        self._spent.extend(segment.entries for segment in batch.segments)
        self._room.release()

    # The member's thread calls the rest.

    def step(self) -> list[Event]:
        """Polls once. Returns soon, however stalled the target is."""
        self._serve_requests()
        if self._batcher is None:
            self._poll(_POLL_SECONDS)
        elif self._room.acquire(timeout=_POLL_SECONDS):
            self._hand_over()
        elif monotonic() - self._last_handed > _QUIET_SECONDS:
            # Stay in the group. The byte cap pauses each partition in turn.
            self._poll(0)
        events, self._events = self._events, []
        return events

    def close(self) -> None:
        self._batcher = None
        self._serve_requests()
        self._consumer.close()

    def _serve_requests(self) -> None:
        while not self._requests.empty():
            self._requests.get()()

    def _hand_over(self) -> None:
        sink = self._config.sink
        assert self._batcher is not None
        batcher = self._batcher
        while self._spent:
            entries = self._spent.popleft()
            while entries:
                del entries[-_SLICE:]
        seconds, most = _POLL_SECONDS, sink.batch_records
        # Under a backlog this goes on until the batch is full.
        while batcher is self._batcher and not batcher.gather(most) and self._poll(seconds):
            seconds = 0
        batch = batcher.take() if batcher is self._batcher else None
        is_quiet = monotonic() - self._last_handed > _QUIET_SECONDS
        if batch is None or not (batch.segments or batch.failure or batch.is_caught_up or is_quiet):
            self._room.release()
            return
        self._last_handed = monotonic()
        self._events.append(batch)
        if batch.failure is not None:
            self._stop_fetching()

    def _poll(self, seconds: float) -> bool:
        """Whether anything came."""
        messages = self._fetcher.fetch(seconds)
        if (batcher := self._batcher) is not None:
            for start in range(0, len(messages), _SLICE):
                for message in batcher.merger.add_all(messages[start : start + _SLICE]):
                    self._on_fetch_error(batcher, message, message.error())
            self._fetcher.pause(batcher.merger.crowded(self._fetcher.paused))
        else:
            # Kafka's refusal to let us join the group comes before any assignment.
            for error in filter(None, (message.error() for message in messages)):
                if error.code() != KafkaError._PARTITION_EOF:
                    self._on_client_error(error)
        return bool(messages)

    def _on_fetch_error(self, batcher: Batcher, message: Message, error: KafkaError) -> None:
        if error.code() == KafkaError._PARTITION_EOF:
            batcher.reach_end(message.partition() or 0)
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            batcher.failure = OniError(
                f"Topic {self._topic}, partition {message.partition()}, no longer holds the next "
                "record: retention deleted it unread, or the topic was re-created. " + RESET_ADVICE
            )
        else:
            self._on_client_error(error)

    def _on_client_error(self, error: KafkaError) -> None:
        raise_if_hopeless(error)
        if error.fatal():
            raise OniError(f"The Kafka client has failed: {error.str()}. Start the sink again.")
        if self._warning.lets_pass():
            log.warning("Kafka: %s. Retrying.", error.str())

    def _subscribe(self) -> None:
        self._consumer.subscribe(
            [self._topic], on_assign=self._on_assign, on_revoke=self._on_revoke
        )

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.assign([])
        self._assignment = Assignment(tuple(sorted(found.partition for found in partitions)))
        self._events.append(self._assignment)

    def _on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._stop_fetching()
        self._assignment.is_revoked = True
        # Wakes the applier, so that its locks do not hold up the next owner.
        self._events.append(self._assignment)

    def _stop_fetching(self) -> None:
        self._batcher = None
        self._fetcher.pause(set())
        self._consumer.unassign()

    def _rejoin(self, assignment: Assignment) -> None:
        if not assignment.is_revoked:
            self._consumer.unsubscribe()
            self._subscribe()

    def _start(self, reading: ReadRequest) -> None:
        if reading.assignment.is_revoked:
            return
        self._stop_fetching()
        if reading.to_mark and not self._commit(reading.to_mark):
            self._rejoin(reading.assignment)
            return
        sink = self._config.sink
        ignored = frozenset(sink.ignore_messages)
        with_sql = sink.apply == "statements"
        merger = Merger(self._topic, reading.places, reading.topic_partitions, ignored, with_sql)
        self._batcher = Batcher(reading, merger)
        self._consumer.assign(marked_offsets(self._topic, reading.places))

    def _commit_applied(
        self, places: Mapping[int, ResumePoint], has_changes: bool, note: str
    ) -> None:
        # The target's checkpoint decides, so a commit that fails only makes lag look greater.
        if self._commit(places, note) and has_changes:
            failpoint("sink.after_offsets")

    def _commit(self, places: Mapping[int, ResumePoint], note: str = "") -> bool:
        try:
            offsets = marked_offsets(self._topic, places, note)
            results = self._consumer.commit(offsets=offsets, asynchronous=False)
        except KafkaException as exception:
            log.debug("Kafka did not take the offsets: %s", reason_of(exception))
            return False
        return all(result.error is None for result in results)
