"""What a program of the user's is given, whether it reads the source or the topic."""

from collections.abc import Callable, Iterator
from typing import Protocol

from oni_shared.changes import Change, Changes
from oni_shared.core.image import as_row
from oni_shared.errors import OniError


class Checkpoint(Protocol):
    """A place of the host's for one piece of text."""

    def load(self) -> str | None:
        """What was last saved. None before the first start."""

    def save(self, position: str, /) -> None:
        """Store it durably."""


class CommittedTransaction:
    """Iterate over it for its changes."""

    def __init__(
        self,
        changes: Changes,
        position: Callable[[], str],
        *facts: int,
        overlap: bool = False,
    ) -> None:
        self.txid, self.uid, self.started, self.committed, self.begin_lsn, self.commit_lsn = facts
        self.overlap = overlap
        """Its changes may have come before, or be in a load's rows."""
        self._changes, self._position = changes, position
        self._failure: Exception | None = None

    @property
    def position(self) -> str:
        """A checkpoint that holds this resumes after this transaction."""
        return self._position()

    def __len__(self) -> int:
        return len(self._changes)

    def __iter__(self) -> Iterator[Change]:
        try:
            for change in self._changes:
                before, after = (None if r is None else as_row(r) for r in change[3:5])
                yield change._replace(before=before, after=after)
        except Exception as error:
            self._failure = error
            raise

    def raise_if_unread(self) -> None:
        """The host has not seen every change, even if it caught the error."""
        if self._failure is not None:
            raise self._failure


def foreign_position() -> OniError:
    return OniError(
        "The checkpoint's load() gave something that is not a position of oni. Return "
        "the whole text that was saved, or None before the first start."
    )
