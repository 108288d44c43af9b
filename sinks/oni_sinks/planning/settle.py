"""What each key holds after a table's changes, whatever it held before them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from oni_shared.core.image import AnyRow
from oni_sinks.planning.changes import RowChange, is_same_row
from oni_sinks.planning.rules import TableRules
from oni_sinks.planning.scratch import Scratch


class Settled(NamedTuple):
    row: AnyRow
    """Unless the key holds it, only the key and any large objects count."""
    holds: bool | None
    """None if rows only passed through: it holds what it held, which the changes do not say."""
    last: int


class Settlement:
    def __init__(self, table: TableRules, scratch: Scratch) -> None:
        self._table = table
        self._keys = scratch.mapping()
        """By key: its last transaction, the rows that this brought and left there, whether it took
        away one that it had not brought, and the key as earlier transactions settled it."""

    def add(self, changes: list[RowChange]) -> None:
        key_of, keys = self._table.key_of, self._keys
        for change in changes:
            before, after, seq, n = change.before, change.after, change.seq, change.place
            if before is not None:
                brought, has_lost, earlier = self._within(seq, before, n)
                place = next((p for p, row in enumerate(brought) if is_same_row(before, row)), None)
                if place is not None:
                    brought = brought[:place] + brought[place + 1 :]
                keys[key_of(before)] = seq, brought, has_lost or place is None, earlier
            if after is not None:
                brought, has_lost, earlier = self._within(seq, after, n)
                if late := {c: after[c] for c in self._table.late_columns if c in after}:
                    # They were read by key, so they are those of whichever row ends there.
                    earlier = earlier._replace(row=earlier.row | late)
                    brought = tuple(row | late for row in brought)
                keys[key_of(after)] = seq, (*brought, after), has_lost, earlier

    def keys(self) -> Iterator[tuple[Any, Settled]]:
        return ((key, _settled(*state[1:])) for key, state in self._keys.items())

    def _within(self, seq: int, row: AnyRow, n: int) -> tuple[tuple[AnyRow, ...], bool, Settled]:
        state = self._keys.get(self._table.key_of(row))
        if state is None:
            return (), False, Settled({name: row[name] for name in self._table.key}, None, n)
        brought, has_lost, earlier = state[1:] if state[0] == seq else ((), False, None)
        earlier = earlier or _settled(*state[1:])
        return brought, has_lost, Settled(earlier.row, earlier.holds, n)


def _settled(brought: tuple[AnyRow, ...], has_lost: bool, earlier: Settled) -> Settled:
    if brought:
        return Settled(brought[-1], True, earlier.last)
    return Settled(earlier.row, False, earlier.last) if has_lost else earlier
