"""The transactional client. One Kafka transaction holds, in order: records, marks, checkpoint."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Event

from confluent_kafka import KafkaError, KafkaException, Producer

from oni_producer.model.roles import OutputInterruptedError
from oni_producer.outputs.kafka.checkpoint import Checkpoint, Entry, keyed
from oni_producer.outputs.kafka.records import Messages, Outgoing
from oni_producer.outputs.kafka.topics import Topics
from oni_shared.config.kafka import KafkaConfig
from oni_shared.failpoints import failpoint
from oni_shared.kafka.clients import client_name, client_settings, error_of
from oni_shared.kafka.transactions import unwrapped

_WAIT_SECONDS = 1.0
_STOPPING_SECONDS = 5.0


class Writer:
    def __init__(self, kafka: KafkaConfig, topics: Topics, stop: Event) -> None:
        self._kafka = kafka
        self._topics = topics
        self._stop = stop
        self._check_due = time.monotonic() + kafka.mark_interval_ms / 1000
        self.committed: Checkpoint | None = None
        self._producer = Producer(
            {
                "compression.type": kafka.compression,
                # Each Kafka transaction meets CONCURRENT_TRANSACTIONS while the last one ends.
                "retry.backoff.ms": 10,
                # A flush does not linger, so this only makes for fewer and larger requests.
                "linger.ms": 500,
                **client_settings(kafka),
                "transactional.id": client_name(kafka),
                "transaction.timeout.ms": kafka.transaction_timeout_ms,
                "enable.idempotence": True,
                "acks": "all",
                "delivery.report.only.error": True,
                "message.max.bytes": topics.max_message_bytes,
                # The queue holds one batch, which is bounded already, so it must never be full.
                "queue.buffering.max.messages": 0,
                "queue.buffering.max.kbytes": 2**20,
            }
        )

    def fence_others(self) -> None:
        """Become the topic's only writer, which ends any transaction that another left open."""
        self._patiently(self._producer.init_transactions)
        # Otherwise the client finds the partitions' leaders only at its next one-second scan.
        for topic in (self._kafka.topic, self._kafka.checkpoint_topic):
            self._producer.list_topics(topic, self._topics.timeout)

    def send(self, batch: Messages, marks: Sequence[Outgoing], entries: Sequence[Entry]) -> None:
        """Begin a transaction, and wait until the brokers have all of it."""
        self._check_topic()
        self._passing = failpoint if batch.changes else lambda name: None
        self._producer.begin_transaction()
        self._send(batch.items)
        self._passing("producer.records_sent")
        self._send(marks)
        for key, value in map(keyed, entries):
            self._producer.produce(self._kafka.checkpoint_topic, value, key, 0)
        self._patiently(self._flush)

    def commit(self, checkpoint: Checkpoint) -> None:
        self._passing("producer.before_commit")
        self._patiently(self._producer.commit_transaction)
        self.committed = checkpoint
        self._passing("producer.after_commit")

    def close(self) -> None:
        """Spare readers the wait for an open transaction to time out, if there is one."""
        with suppress(KafkaException), unwrapped():
            self._producer.abort_transaction(_WAIT_SECONDS)
        self._producer.purge()

    def _check_topic(self) -> None:
        if time.monotonic() >= self._check_due:
            self._check_due = time.monotonic() + self._kafka.mark_interval_ms / 1000
            if self._topics.has_changed():
                raise OutputInterruptedError(f"The partitions of {self._kafka.topic} have changed")

    def _send(self, messages: Sequence[Outgoing]) -> None:
        produce, topic = self._producer.produce, self._kafka.topic
        for partition, key, value in messages:
            produce(topic, value, key, partition)

    def _flush(self, seconds: float) -> None:
        if self._producer.flush(seconds):
            reason = "the brokers did not acknowledge the messages in time"
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, reason, retriable=True))

    def _patiently(self, call: Callable[[float], object]) -> None:
        """Repeat a resumable call in short waits, so that a signal need not wait it out."""
        began = time.monotonic()
        while True:
            try:
                with unwrapped():
                    call(_WAIT_SECONDS)
                return
            except KafkaException as exception:
                waited = time.monotonic() - began
                if (
                    not error_of(exception).retriable()
                    or waited >= self._kafka.flush_timeout_ms / 1000
                    or (self._stop.is_set() and waited >= _STOPPING_SECONDS)
                ):
                    raise
