"""The commands of `oni table`, as the control topic brings them to the producer."""

import time
from dataclasses import replace

from oni_producer.model.control import Request
from oni_shared.control_notes import Command
from oni_shared.kafka.control import ControlTopic


class TopicCommands:
    def __init__(self, topic: ControlTopic) -> None:
        self._topic = topic
        self._answered: set[str] = set()
        """The topic shows an answer only a moment later."""

    def pending(self) -> list[Request]:
        if not self._topic.is_current.is_set():
            return []
        commands = self._topic.under(Command, Command.PREFIX)
        asked = {
            Command.PREFIX + id_: each for id_, each in commands.items() if not each.is_answered
        }
        self._answered &= asked.keys()
        return [
            Request(key, command.verb, command.table, command.group)
            for key, command in asked.items()
            if key not in self._answered and time.time() < (command.expires or float("inf"))
        ]

    def answer(self, id_: str, refusal: str = "") -> None:
        self._answered.add(id_)
        if command := self._topic.get(Command, id_):
            self._topic.put(id_, replace(command, is_answered=True, refusal=refusal))
