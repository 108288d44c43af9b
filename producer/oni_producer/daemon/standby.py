"""`--standby`: waits until no other producer publishes, and then takes over.

The standbys form a consumer group on the checkpoint topic, and the one that gets its partition is
next. It waits until the checkpoint stands still. Fencing, not this, keeps two from both publishing.
"""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from threading import Event, Thread

from confluent_kafka import OFFSET_END, Consumer, KafkaException, TopicPartition

from oni_producer.model.roles import TakenOverError
from oni_producer.outputs.archives.settings import archive_folders, uses_kafka
from oni_producer.outputs.kafka.topics import Topics
from oni_producer.watching.supervisor import Supervisor
from oni_shared.config import Config
from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import ConfigError, OniError
from oni_shared.informix.errors import TransientError
from oni_shared.kafka.clients import client_name, consumer_settings, raise_if_hopeless, reason_of
from oni_shared.log import Throttle

log = logging.getLogger(__name__)

_SESSION_MS = 10_000
_SILENT_MARKS = 2.5
_POLL_SECONDS = 0.25


class _Election:
    def __init__(self, kafka: KafkaConfig) -> None:
        self.is_next = False
        self.failure: OniError | None = None
        timing = {"session.timeout.ms": _SESSION_MS, "heartbeat.interval.ms": 500}
        own = {name: ms for name, ms in timing.items() if name not in kafka.properties}
        # A newcomer must not take the partition from the one that captures.
        own_way = {
            "group.protocol": "classic",
            "partition.assignment.strategy": "cooperative-sticky",
        }
        self._consumer = Consumer(consumer_settings(kafka, client_name(kafka), own | own_way))
        self._consumer.subscribe([kafka.checkpoint_topic], self._assigned, self._revoked)
        self._closed = Event()
        self._thread = Thread(target=self._stay, name="standby", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(3)

    def _stay(self) -> None:
        with closing(self._consumer):
            while not self._closed.is_set():
                if (message := self._consumer.poll(_POLL_SECONDS)) and (error := message.error()):
                    try:
                        raise_if_hopeless(error)
                    except OniError as failure:
                        self.failure = failure

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        ends = [TopicPartition(each.topic, each.partition, OFFSET_END) for each in partitions]
        consumer.incremental_assign(ends)
        consumer.pause(ends)
        self.is_next |= bool(partitions)

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self.is_next &= not partitions


def check_standby(config: Config, moves: bool) -> None:
    if moves:
        raise ConfigError(
            "--standby would move the position again at each take-over. Make the move with one "
            "run without it, and leave out -l, -R and logging.clean_restart."
        )
    if not uses_kafka(config) or archive_folders(config) or config.buffering.disk_overflow_path:
        raise ConfigError(
            "--standby needs all of the producer's state in Kafka. Set target.mode to kafka, and "
            "remove buffering.disk_overflow_path."
        )


def standing_by(
    kafka: KafkaConfig, stop: Event, supervisor: Supervisor, capture: Callable[[], None]
) -> None:
    """Returns when `stop` is set, or the source has ended."""
    if (topics := _topics(kafka, stop)) is None:
        return
    with closing(_Election(kafka)) as election:
        while _comes_its_turn(topics, election, stop, supervisor):
            try:
                capture()
                return
            except TakenOverError:
                log.warning("Another producer has taken over. Nothing is lost.")
            except TransientError as error:
                supervisor.stats.recovered("capture")
                log.warning("%s. Capture will start when it can.", error)


def _topics(kafka: KafkaConfig, stop: Event) -> Topics | None:
    warning = Throttle()
    while not stop.is_set():
        try:
            return Topics(kafka, may_create=True)
        except KafkaException as exception:
            _wait_for_kafka(exception, warning, stop)
    return None


def _comes_its_turn(
    topics: Topics, election: _Election, stop: Event, supervisor: Supervisor
) -> bool:
    kafka, warning = topics.kafka, Throttle()
    seen, since = -1, time.monotonic()
    supervisor.is_standing_by = True
    supervisor.on_started()
    log.info("Standing by.")
    while not stop.wait(_POLL_SECONDS):
        if election.failure:
            raise election.failure
        try:
            end = topics.offsets(kafka.checkpoint_topic, 1, "latest")[0]
        except KafkaException as exception:
            _wait_for_kafka(exception, warning, stop)
            seen = -1
            continue
        if end != seen:
            seen, since = end, time.monotonic()
        is_silent = time.monotonic() - since > _SILENT_MARKS * kafka.mark_interval_ms / 1000
        if election.is_next and (is_silent or end == 0):
            supervisor.is_standing_by = False
            log.info("No other producer publishes to %s. Taking over.", kafka.topic)
            return True
    return False


def _wait_for_kafka(exception: KafkaException, warning: Throttle, stop: Event) -> None:
    if (reason := reason_of(exception)) and warning.lets_pass():
        log.warning("Kafka: %s. Waiting for it.", reason)
    stop.wait(1)
