"""What the pipeline asks of a source of changes, of a stage and of an output."""

from collections.abc import Callable, Generator, Sequence
from enum import Enum, auto
from typing import Protocol

from oni_producer.model.events import Batch, Transaction
from oni_producer.model.position import Position
from oni_shared.changes import Change
from oni_shared.errors import OniError, TableError
from oni_shared.schema import Table

Step = Callable[[Transaction, Change], Change]
Stage = Callable[[Batch], Step | None]
"""Gives what is to be done to each of a batch's changes, or None."""


class Salvage(Enum):
    """Whether transactions are wanted of which an end was not seen, as archives want them.

    The second part says what happens after a commit whose beginning was not seen.
    """

    NOTHING = auto()
    AND_STOP = auto()
    AND_GO_ON = auto()
    """No database may be fed from there."""


class TakenOverError(OniError):
    """Another producer now publishes to the topic."""


class OutputInterruptedError(Exception):
    """What was written since the output's checkpoint may be lost. Open the output again."""


class Source(Protocol):
    database: str
    identity: str
    """A stable name, which the checkpoint stores to notice another source."""
    encoding: str
    """The codec by which text was decoded."""

    @property
    def tables(self) -> Sequence[Table]:
        """The selected tables, after their column filters."""

    def first_position(self, start_lsn: int) -> Position:
        """Where to start when there is no checkpoint. 0 asks for the source's default."""

    def read(self, position: Position) -> Generator[Batch, None, None]:
        """Events in commit order. May be closed, and called again with another position."""

    def unfinished(self) -> dict[int, Callable[[], Batch]]:
        """By id: what has been read of each transaction that is open now, if that is wanted."""
        return {}

    def suspend(self, error: TableError) -> bool:
        """Whether the next `read` will go on without that table."""
        return False

    def close(self) -> None:
        """By default it holds nothing between reads."""
        return


class SourceOver(Source):
    """Passes on whatever it does not change of another."""

    def __init__(self, inner: Source) -> None:
        self.inner = inner
        self.database, self.identity, self.encoding = inner.database, inner.identity, inner.encoding

    @property
    def tables(self) -> Sequence[Table]:
        return self.inner.tables

    def first_position(self, start_lsn: int) -> Position:
        return self.inner.first_position(start_lsn)

    def unfinished(self) -> dict[int, Callable[[], Batch]]:
        return self.inner.unfinished()

    def suspend(self, error: TableError) -> bool:
        return self.inner.suspend(error)

    def close(self) -> None:
        self.inner.close()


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
