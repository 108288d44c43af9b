"""Changes that the target will not take, and the place where they are set aside."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from oni_shared.core.image import AnyRow
from oni_shared.errors import DataError
from oni_shared.schema import key_text
from oni_sinks.planning.changes import Manner, RowChange
from oni_sinks.planning.rules import TableRules
from oni_sinks.planning.scratch import Scratch, Series

Notice = tuple[int, str]
"""A level and a message for the log."""
Condemned = dict[int, tuple[int, str]]
"""By transaction: the index of the change at fault, and why. It outlasts a rollback."""


class EntryError(DataError):
    """The trouble of one record's table. `cause` leaves out what becomes of the sink."""

    def __init__(self, entry: Any, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.entry, self.cause = entry, cause or message


class RefusedChangeError(EntryError):
    def __init__(self, entry: Any, reason: str) -> None:
        super().__init__(
            entry,
            f"Cannot apply {named(entry)}: {reason}. No part of its transaction was applied; "
            "the sink resumes before it once that is put right.",
            f"Cannot apply {named(entry)}: {reason}.",
        )
        self.reason = reason


class EndingRefusalError(RefusedChangeError):
    """The target has undone all of its transaction with it."""

    def __init__(self, change: RowChange, reason: str) -> None:
        super().__init__(change.entry, reason)
        self.seq = change.seq


def named(entry: Any) -> str:
    return f"the {entry.op} of {entry.owner}.{entry.table}, {entry}"


def with_key(change: RowChange, reason: str) -> str:
    rows = (row for row in (change.before, change.after) if row and change.table.key)
    keys = dict.fromkeys(key_text({name: row[name] for name in change.table.key}) for row in rows)
    return f"row {' to '.join(keys)}: {reason}" if keys else reason


def own_keys_advice(table: TableRules, manner: Manner) -> str:
    own = [key for key in table.other_keys if not table.is_source_key(key)]
    if not (manner.converges and own):
        return ""
    return (
        f". Only the target has a unique key on ({', '.join(own[0])}), so no row gives way for it "
        "while the sink converges. If the source's rows keep to it, drop it until then"
    )


class Refusal(NamedTuple):
    change: RowChange
    reason: str | None
    """None for a change that only goes with the one at fault."""


class Shelf:
    """Takes what is set aside, and knows where the target lags for it. This one is empty."""

    @property
    def count(self) -> int:
        return 0

    def has_earlier(self, seq: int) -> bool:
        return False

    def lagging(self, table: TableRules, seq: int) -> Callable[[AnyRow], bool] | None:
        """Whether a row's key waits for a change before `seq`. None if no key of the table does."""
        return None

    def owed(self, changes: Iterable[RowChange]) -> list[RowChange]:
        """The changes that would have written the keyless rows which these go on to change."""
        return []

    def set_aside(
        self, refusals: Sequence[Refusal], manner: Manner, is_whole: bool
    ) -> list[Notice]:
        """Of one source transaction, which may go whole. Returns what to log at the commit."""
        raise NotImplementedError

    def note_applied(self, changes: Series[RowChange], scratch: Scratch) -> None:
        pass
