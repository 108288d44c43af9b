"""Leaves notes on the control topic, and waits for what comes of them."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from math import inf
from uuid import uuid4

from oni_producer.outputs.kafka.checkpoint import Checkpoint, read_checkpoints
from oni_producer.outputs.kafka.topics import Topics
from oni_shared.config.kafka import KafkaConfig
from oni_shared.control_notes import Command, GroupReport, Stop, Verb
from oni_shared.errors import OniError
from oni_shared.kafka.control import ControlTopic
from oni_shared.record import EVERY_GROUP
from oni_tools.table.screen import stop_text
from oni_tools.table.states import TableStatus, table_statuses

log = logging.getLogger(__name__)

_POLL_SECONDS, _QUIET_SECONDS = 0.1, 10


class Desk:
    def __init__(self, kafka: KafkaConfig, control: ControlTopic, timeout: float | None) -> None:
        self.kafka, self.control, self.topics = kafka, control, Topics(kafka, may_create=False)
        self._began, self._timeout = time.time(), timeout or inf
        self._stops = control.under(Stop, Stop.PREFIX)
        if not self.topics.partition_count(kafka.control_topic):
            command = self.topics.creation_command(kafka.control_topic)
            raise OniError(f"The topic {kafka.control_topic} is missing. Run:\n  {command}")
        self.wait_until(control.is_current.is_set, f"the end of {kafka.control_topic}")

    def checkpoint(self) -> Checkpoint:
        checkpoint, _ = read_checkpoints(self.kafka).state()
        if checkpoint is None:
            raise OniError(f"Nothing is published on {self.kafka.topic}. Start oni-producer.")
        return checkpoint

    def tables(self) -> dict[str, TableStatus]:
        return table_statuses(read_checkpoints(self.kafka), self.control)

    def report(self, group: str) -> GroupReport:
        return self.control.get(GroupReport, GroupReport.PREFIX + group) or GroupReport()

    def ask_producer(self, verb: Verb, names: Iterable[str], group: str = EVERY_GROUP) -> None:
        """Raises what it refuses, once it has answered all."""
        expires = None if self._timeout == inf else self._began + self._timeout
        commands = {
            Command.PREFIX + uuid4().hex: Command(verb, name, group, expires) for name in names
        }

        def answers() -> list[Command]:
            found = (self.control.get(Command, key) for key in commands)
            return [command for command in found if command and command.is_answered]

        with self.posting(commands):
            self.wait_until(lambda: len(answers()) == len(commands), "the producer")
            refusals = [f"{each.table}: {each.refusal}." for each in answers() if each.refusal]
        if refusals:
            others = " It has done the rest." * (len(refusals) < len(commands))
            raise OniError(f"The producer refused {' '.join(refusals)}{others}")

    @contextmanager
    def posting(self, notes: Mapping[str, object]) -> Iterator[None]:
        """They are taken back at the end, so that nobody acts on them later."""
        for key, note in notes.items():
            self.control.put(key, note)
        try:
            yield
        finally:
            for key in notes:
                self.control.put(key, None)

    def is_running(self, group: str) -> bool:
        """Raises the reason if one of its sinks has stopped since this command began."""
        stop = self.control.get(Stop, Stop.PREFIX + group)
        if stop and not stop.is_over and stop != self._stops.get(group):
            raise OniError(stop_text(group, stop))
        return bool(self.topics.members(group))

    def wait_until(self, condition: Callable[[], bool], what: str) -> None:
        due = time.time() + _QUIET_SECONDS
        while not condition():
            if self.control.problem:
                raise OniError(
                    f"Cannot use the topic {self.kafka.control_topic}: {self.control.problem}. "
                    "docs/kafka.md has its ACLs."
                )
            if time.time() - self._began > self._timeout:
                raise OniError(
                    f"Gave up on {what} after {self._timeout:g} s (--timeout). What has begun goes "
                    "on, and the rest is withdrawn. See `oni status` and `oni table list`."
                )
            if time.time() > due:
                due = inf
                log.info("Waiting for %s. `oni status` shows whether it runs.", what)
            time.sleep(_POLL_SECONDS)
