"""`<topic>.control`: a compacted topic, on which commands and programs leave each other notes.

No change passes through it. While it is missing or forbidden, the programs go on without it.
"""

import logging
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from threading import Event, Lock, Thread
from typing import Any, Self, TypeVar

import orjson
from confluent_kafka import KafkaError, KafkaException, Message, Producer
from pydantic import TypeAdapter

from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import OniError
from oni_shared.kafka.clients import client_settings, error_of
from oni_shared.kafka.reader import TopicReader

log = logging.getLogger(__name__)

VERSION = 1
_POLL_SECONDS, _RETRY_SECONDS, _GOODBYE_SECONDS = 0.05, 1.0, 2.0
_Note = TypeVar("_Note")
_ADAPTERS: Callable[..., TypeAdapter[Any]] = cache(TypeAdapter)


class ControlTopic:
    """The last note of each key, as a thread follows them. Any thread may use it."""

    def __init__(self, kafka: KafkaConfig) -> None:
        self.is_current = Event()
        """It has been read to its end once."""
        self.problem = ""
        self._kafka = kafka
        self._notes: dict[str, dict[str, Any]] = {}
        self._unsent: dict[str, bytes | None] = {}
        self._is_sending = False
        self._lock, self._closed = Lock(), Event()
        self._producer: Producer | None = None
        self._thread = Thread(target=self._run, name="control", daemon=True)

    def start(self) -> Self:
        self._thread.start()
        return self

    def close(self) -> None:
        """Gives what is unsent a moment."""
        self._closed.set()
        if self._thread.is_alive() and (self.is_current.is_set() or self._unsent):
            self._thread.join(_GOODBYE_SECONDS)

    def wait_until_current(self, seconds: float) -> bool:
        """It does not wait for a topic that is known to be missing, or is not being followed."""
        deadline = time.monotonic() + seconds
        while self._thread.is_alive() and not self.problem and time.monotonic() < deadline:
            if self.is_current.wait(_POLL_SECONDS):
                break
        return self.is_current.is_set()

    def get(self, kind: type[_Note], key: str) -> _Note | None:
        with self._lock:
            fields = self._notes.get(key)
        with suppress(ValueError):
            return _ADAPTERS(kind).validate_python(fields) if fields else None
        return None

    def under(self, kind: type[_Note], prefix: str) -> dict[str, _Note]:
        """By the rest of their keys, oldest first."""
        with self._lock:
            keys = [key for key in self._notes if key.startswith(prefix)]
        return {key[len(prefix) :]: note for key in keys if (note := self.get(kind, key))}

    def put(self, key: str, note: object | None) -> None:
        """Returns at once. None removes the key."""
        value = None if note is None else orjson.dumps({"version": VERSION, **vars(note)})
        with self._lock:
            self._unsent[key] = value

    def is_unsent(self) -> bool:
        with self._lock:
            return bool(
                self._unsent or self._is_sending or len(self._producer or ()) or self.problem
            )

    def _run(self) -> None:
        settings = {"fetch.wait.max.ms": 200}
        while not self._closed.is_set():
            try:
                with closing(
                    TopicReader(self._kafka, None, self._kafka.control_topic, settings)
                ) as reader:
                    self._follow(reader)
            except (KafkaException, OniError) as error:
                reason = error_of(error).str() if isinstance(error, KafkaException) else str(error)
                self.problem = reason.rstrip(".")
                log.debug("%s cannot be used: %s", self._kafka.control_topic, self.problem)
            self._closed.wait(_RETRY_SECONDS)

    def _follow(self, reader: TopicReader) -> None:
        while not reader.partition_count():
            self.problem = "there is no such topic"
            if self._closed.wait(_RETRY_SECONDS):
                return
        reader.starting(1)
        while not self._closed.is_set():
            self._send()
            for message in reader.fetch(_POLL_SECONDS):
                self._take(message)
        self._send()
        if self._producer is not None:
            self._producer.flush(_GOODBYE_SECONDS)

    def _take(self, message: Message) -> None:
        if (error := message.error()) is not None:
            if error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            self.problem = ""
            self.is_current.set()
            return
        key, fields = (message.key() or b"").decode(errors="replace"), None
        with suppress(ValueError):
            fields = orjson.loads(message.value() or b"")
        with self._lock:
            self._notes.pop(key, None)
            if isinstance(fields, dict) and fields.get("version") == VERSION:
                self._notes[key] = fields

    def _send(self) -> None:
        with self._lock:
            unsent, self._unsent = self._unsent, {}
            self._is_sending = bool(unsent)
        if unsent and self._producer is None:
            own = {"acks": "all", "max.in.flight": 1, "linger.ms": 0, "compression.type": "zstd"}
            # The client would refuse a report on thousands of tables by its size uncompressed.
            roomy = {"message.max.bytes": 100_000_000}
            self._producer = Producer(client_settings(self._kafka) | own | roomy)
        if self._producer is not None:
            for key, value in unsent.items():
                self._producer.produce(self._kafka.control_topic, value, key, 0, self._delivered)
            self._producer.poll(0)
        self._is_sending = False

    def _delivered(self, error: KafkaError | None, _message: Message) -> None:
        if error is not None:
            self.problem = error.str()
            log.warning("Cannot write to %s: %s.", self._kafka.control_topic, self.problem)
