"""What a load asks of the place that its rows come from."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from oni_producer.model.position import Position
from oni_shared.core.image import Image
from oni_shared.schema import Table

CHUNK_BYTES = 2**20


class NotNowError(Exception):
    """A row is locked, or the server is away. The stream goes on, and the load tries again."""


class BusyError(NotNowError):
    """A table without a key was written to while it was read."""


class Chunk(NamedTuple):
    rows: list[Image]
    token: str | None
    """Where the next chunk starts; None after the last. The checkpoint stores it."""


class Rows(Protocol):
    """Images are exactly those that CDC would give. Any method may raise NotNowError."""

    def chunk(self, table: Table, token: str, most_rows: int) -> Chunk:
        """Committed rows, from the start if `token` is empty. Fewer if they are large."""

    def whole(self, table: Table) -> tuple[int, Iterator[Image]]:
        """An LSN, and the rows as just the commits up to it left them. May raise BusyError."""

    def estimate(self, table: Table) -> int | None: ...

    def now(self) -> int:
        """An LSN at or past every commit that the rows read so far can show."""

    def wear(self, position: Position) -> float:
        """The share of the logical log that has been filled since the position."""

    def close(self) -> None: ...
