"""What a plan is made from: changes, and the manner in which they are to be applied."""

from enum import Enum, auto
from typing import Any, NamedTuple

from oni_shared.core.image import AnyRow
from oni_sinks.planning.rules import TableRules


class RowChange:
    """An insert has no `before`, a delete no `after`, and a change that empties neither."""

    def __init__(
        self, table: TableRules, before: AnyRow | None, after: AnyRow | None, seq: int, entry: Any
    ) -> None:
        self.table, self.before, self.after = table, before, after
        self.seq = seq
        """Its source transaction."""
        self.entry = entry
        """Where it came from. A plan does not look at it."""
        self.place = 0
        """Among the changes that are being planned."""

    @property
    def empties(self) -> bool:
        return self.before is None and self.after is None

    @property
    def arrives(self) -> bool:
        """Whether it gives a row a value of a unique key, which another may still hold."""
        table, before, after = self.table, self.before, self.after
        if after is None or before is None:
            return after is not None and bool(table.key)
        return any(before.get(n) != after.get(n) for key in table.unique_keys for n in key)

    @property
    def keys(self) -> set[Any]:
        return {self.table.key_of(row) for row in (self.before, self.after) if row is not None}


class Checks(Enum):
    """What becomes of the target's foreign keys."""

    KEPT = auto()
    """They must hold at the end of each source transaction."""
    WAIVED = auto()
    """They act, but a row that breaks one is written all the same."""
    SUSPENDED = auto()
    """They neither act nor refuse."""


class Manner(NamedTuple):
    converges: bool
    """The target may be ahead of the changes, or behind them."""
    follows_moves: bool
    displaces: bool
    """A row that holds another's value of a unique key of the source gives way."""
    checks: Checks


STRICT = Manner(converges=False, follows_moves=True, displaces=False, checks=Checks.KEPT)
"""The target is as the source was before the changes."""
CONVERGE = Manner(converges=True, follows_moves=True, displaces=True, checks=Checks.WAIVED)
"""New changes, during a load or under `sink.on_conflict: converge`."""
OVERWRITE = Manner(converges=True, follows_moves=False, displaces=True, checks=Checks.SUSPENDED)
"""Loaded rows, and changes that the target has had: its own columns have moved already."""
CATCH_UP = CONVERGE._replace(displaces=False)
"""Changes that were set aside while converging. What holds their values is newer."""
REPAIR = STRICT._replace(checks=Checks.SUSPENDED)


def is_same_row(before: AnyRow, image: AnyRow) -> bool:
    """A before-image lacks the large objects, and one from an archive may lack more."""
    return before == image or all(image.get(n, value) == value for n, value in before.items())
