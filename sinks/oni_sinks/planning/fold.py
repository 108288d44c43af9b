"""Follows each row through a table's changes, from where it was to where it ends.

A table is consistent only at commit, so for a while two rows may share a key. A change concerns
the one that equals its before-image and, if both do, the one that was there first.
"""

from collections.abc import Container, Iterator
from typing import Any

from oni_shared.core.image import AnyRow
from oni_sinks.planning.changes import RowChange, is_same_row
from oni_sinks.planning.rules import TableRules
from oni_sinks.planning.scratch import Scratch
from oni_sinks.planning.steps import NetRow


def _updated(row: AnyRow, after: AnyRow, width: int) -> AnyRow:
    """An after-image may lack large objects that an earlier one had."""
    return after if len(after) == width else row | after


class KeyedFold:
    """A key's *first* row is the one that it held before these changes."""

    def __init__(self, table: TableRules, scratch: Scratch, of_first: Container[int] = ()) -> None:
        """`of_first` answers an earlier fold's `questions`: the target has those rows."""
        self.table = table
        self.has_moves = False
        self._width, self._of_first = len(table.columns), of_first
        self._placed = scratch.mapping()
        """By key: the row that has been there longest, of those that the changes have touched."""
        self._queued = scratch.mapping()
        """By key: the others."""
        self._deleted = scratch.series()
        self._vacated = scratch.mapping()
        self._guesses = scratch.series()
        self._passed_through = scratch.mapping()
        self._seq = self._began = -1

    def add(self, changes: list[RowChange]) -> None:
        key_of, placed, queued = self.table.key_of, self._placed, self._queued
        row_at = placed.get
        for change in changes:
            before, after, n = change.before, change.after, change.place
            if change.seq != self._seq:
                self._seq, self._began = change.seq, n
            if before is None:
                assert after is not None
                if (key := key_of(after)) in placed:
                    self._arrive(key, (None, after, n))
                else:
                    placed[key] = None, after, n
                continue
            key = key_of(before)
            row = row_at(key)
            if after is None and row is None:
                self._vacated[key] = True
                self._deleted.append((before, None, n))
            elif after is None or key_of(after) != key or (queued and key in queued):
                self._change(key, before, after, n)
            elif row is None:
                placed[key] = before, after, n
            elif row[2] < self._began or (row[0] is not None and key_of(row[0]) == key):
                placed[key] = row[0], _updated(row[1], after, self._width), n
            else:
                self._change(key, before, after, n)

    def questions(self) -> Iterator[tuple[int, AnyRow]]:
        """The changes that were taken for a newcomer's, but are the first row's if it is as these.

        `1 -> 2, 2 -> 3` moves two rows, or one row twice. Only the target can say which.
        """
        key_of = self.table.key_of
        return ((n, row) for n, row in self._guesses if key_of(row) in self._passed_through)

    def rows(self) -> Iterator[NetRow]:
        yield from self._deleted
        yield from self._placed.values()
        for others in self._queued.values():
            yield from others

    def _arrive(self, key: Any, row: NetRow) -> None:
        if key in self._placed:
            self._queued[key] = (*self._queued.get(key, ()), row)
        else:
            self._placed[key] = row

    def _change(self, key: Any, before: AnyRow, after: AnyRow | None, n: int) -> None:
        key_of = self.table.key_of
        present = [self._placed[key], *self._queued.get(key, ())] if key in self._placed else []
        stays = after is not None and key_of(after) == key
        place = self._concerned(key, before, present, stays, n)
        old, image = (before, {}) if place is None else present.pop(place)[:2]
        new = None if after is None else _updated(image, after, self._width)
        if stays:
            present.insert(place or 0, (old, new, n))
        elif old is not None and key_of(old) == key:
            self._vacated[key] = True
        self._queued.pop(key, None)
        if present:
            self._placed[key] = present[0]
        else:
            self._placed.pop(key, None)
        if present[1:]:
            self._queued[key] = tuple(present[1:])
        if new is not None and not stays:
            self.has_moves = True
            self._arrive(key_of(new), (old, new, n))
        elif new is None and old is not None:
            self._deleted.append((old, None, n))

    def _concerned(
        self, key: Any, before: AnyRow, present: list[NetRow], stays: bool, n: int
    ) -> int | None:
        """Its place among those present. None for the key's first row, untouched until now."""
        if not present:
            return None
        place = next((p for p, row in enumerate(present) if is_same_row(before, row[1])), None)
        key_of = self.table.key_of
        first_may_be_there = key not in self._vacated and all(
            last >= self._began and (old is None or key_of(old) != key) for old, _, last in present
        )
        if not first_may_be_there:
            return place or 0
        if place is None or n in self._of_first:
            return None
        self._guesses.append((n, before))
        if not stays:
            self._passed_through[key] = True
        return place


class KeylessFold:
    """Equal rows are interchangeable."""

    has_moves = False

    def __init__(self, table: TableRules, scratch: Scratch) -> None:
        self.table = table
        self._names = [name for name in table.columns if name not in table.late_columns]
        self._rows = scratch.mapping()
        """By its last change: a row, and the last change of the next that equals it."""
        self._newest = scratch.mapping()

    def add(self, changes: list[RowChange]) -> None:
        names, rows, newest = self._names, self._rows, self._newest
        for change in changes:
            old, new, n = change.before, change.after, change.place
            if old is not None:
                values = tuple(map(old.get, names))
                if (last := newest.get(values)) is not None:
                    old, image, newest[values] = rows.pop(last)
                    new = new and _updated(image, new, len(self.table.columns))
            if new is not None:
                values = tuple(map(new.get, names))
                rows[n], newest[values] = (old, new, newest.get(values)), n
            elif old is not None:
                rows[n] = old, None, None

    def questions(self) -> Iterator[tuple[int, AnyRow]]:
        return iter(())

    def rows(self) -> Iterator[NetRow]:
        return ((old, new, n) for n, (old, new, _) in self._rows.items())
