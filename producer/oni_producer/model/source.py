"""What the publisher needs from a source of changes."""

from collections.abc import Generator, Sequence
from typing import Protocol

from oni_producer.model.events import Progress, Transaction
from oni_producer.model.position import Position
from oni_shared.schema import Table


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

    def read(self, position: Position) -> Generator[Transaction | Progress, None, None]:
        """Events in commit order. May be closed, and called again with another position."""

    def close(self) -> None: ...
