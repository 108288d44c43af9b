"""What the pipeline asks of a place that transactions go to."""

from typing import Protocol

from oni_producer.model.events import Batch
from oni_producer.model.position import Position


class Output(Protocol):
    """Keeps its own checkpoint, which it stores atomically with the changes."""

    def open(self) -> Position:
        """Connect, forget whatever is buffered, and say where the source must resume."""

    def write(self, batch: Batch) -> None:
        """Take the next events. They need not be durable yet."""

    def flush(self) -> None:
        """Make durable every event that `write` took without an error."""

    def summary(self) -> str:
        """One sentence on what this run made durable."""

    def close(self) -> None: ...
