"""What any group reads and writes on the control topic."""

import time
from dataclasses import replace

from oni_shared.control_notes import Command, Reload, Stop, Verb
from oni_shared.kafka.control import ControlTopic
from oni_shared.log import masked
from oni_shared.record import EVERY_GROUP

_CURRENT_SECONDS = 3


class GroupNotes:
    def __init__(self, topic: ControlTopic, group: str) -> None:
        self._topic, self._group = topic, group
        self._asked: set[tuple[str, int]] = set()

    def reload_mark(self, stream: str) -> int:
        """Where the topic stood when a load was last asked for that serves this group, or 0."""
        self._topic.wait_until_current(_CURRENT_SECONDS)
        notes = (self._topic.get(Reload, Reload.PREFIX + g) for g in (self._group, EVERY_GROUP))
        return max((note.mark for note in notes if note and note.stream == stream), default=0)

    def ask_for_load(self, table: str, occasion: int = 0) -> None:
        """Once for each occasion, unless that is still being served."""
        key = f"{Command.PREFIX}{self._group}:{table}"
        if (table, occasion) not in self._asked and self._topic.wait_until_current(
            _CURRENT_SECONDS
        ):
            self._asked.add((table, occasion))
            if (earlier := self._topic.get(Command, key)) is None or earlier.is_answered:
                self._topic.put(key, Command(Verb.LOAD, table, self._group))

    def has_asked(self, table: str) -> bool:
        """Whether Kafka has the request for its load. It waits a moment."""
        deadline = time.monotonic() + _CURRENT_SECONDS
        while self._topic.is_unsent() and time.monotonic() < deadline:
            time.sleep(0.05)
        return not self._topic.is_unsent() and any(name == table for name, _ in self._asked)

    def stopped(self, kind: str, error: Exception) -> None:
        self._topic.put(Stop.PREFIX + self._group, Stop(int(time.time()), kind, masked(str(error))))

    def has_advanced(self) -> None:
        key = Stop.PREFIX + self._group
        if (stop := self._topic.get(Stop, key)) and not stop.is_over:
            self._topic.put(key, replace(stop, is_over=True))
