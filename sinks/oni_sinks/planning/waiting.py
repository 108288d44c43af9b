"""Writes each row after those that it waits for, depth first, and breaks the cycles."""

from collections.abc import Iterable, Iterator, MutableMapping
from enum import IntEnum
from functools import cached_property, partial
from typing import Any

from oni_shared.core.image import AnyRow
from oni_shared.schema import Key
from oni_sinks.dialects.layout import Action
from oni_sinks.planning.rules import Link, TableRules
from oni_sinks.planning.scratch import Scratch
from oni_sinks.planning.steps import NetRow, Park, Step, Verb, Write, verb_of


class _For(IntEnum):
    """What a row waits for."""

    VALUE = 0
    """A row that gives up its value of a unique key."""
    PARENT = 1
    CHILD = 2
    """A row that stops referring to it."""


_Wait = tuple[_For, int, Any]
"""The row's number, then the unique key, or for a child its place in `_leavers`."""


class Waiting:
    def __init__(
        self, rows: Iterable[tuple[TableRules, NetRow]], is_lenient: bool, scratch: Scratch
    ) -> None:
        self._is_lenient = is_lenient
        self._scratch = scratch
        self._tables: list[TableRules] = []
        self._rows = scratch.series()
        self._freed_by = scratch.mapping()
        self._provided_by = scratch.mapping()
        self._lookalikes = scratch.mapping()
        """By a provided value's loose form: its row, or None if there are several."""
        self._leavers = scratch.series()
        """Chains of children that leave one parent: row, link, and the place of the next."""
        self._last_leaver = scratch.mapping()
        self._is_written = scratch.mapping()
        """False while a row waits."""
        self._is_followed = scratch.mapping()
        self._parked = scratch.mapping()
        self._step: Write | None = None
        numbers: dict[TableRules, int] = {}
        for i, (table, (old, new, n)) in enumerate(rows):
            if table not in numbers:
                numbers[table] = len(self._tables)
                self._tables.append(table)
            self._rows.append((numbers[table], old, new, n))
            self._index(i, numbers[table], old, _whole(old, new))

    def steps(self) -> Iterator[Step]:
        stack = self._scratch.mapping()
        for start in range(len(self._rows)):
            if start in self._is_written:
                continue
            depth, frame = 0, self._enter(start)
            while True:
                i, waits, is_ordered, is_tangled = frame
                if not waits:
                    yield from self._write(i, is_ordered, is_tangled)
                    if not depth:
                        break
                    depth -= 1
                    frame = stack.pop(depth)
                    continue
                (what, other, detail), waits = waits[-1], waits[:-1]
                if what is _For.CHILD:
                    waits += self._child_wait(self._leavers[detail][2])
                    if self._follows(detail, i):
                        self._is_followed[i] = True
                        frame = i, waits, is_ordered, is_tangled
                        continue
                is_written = self._is_written.get(other)
                if what is _For.VALUE and not is_written and self._is_in_cycle(other, detail):
                    yield from self._free(other, detail)
                    is_written = True
                is_ordered = is_ordered or self._rows[other][0] == self._rows[i][0]
                frame = i, waits, is_ordered, is_tangled or is_written is False
                if is_written is None:
                    stack[depth] = frame
                    depth, frame = depth + 1, self._enter(other)
        yield from self._flush()

    def _index(self, i: int, t: int, old: AnyRow | None, new: AnyRow | None) -> None:
        table = self._tables[t]
        for key in table.unique_keys if old else ():
            if (values := table.claim(key, old)) and values != table.claim(key, new):
                self._freed_by[t, key, table.loosely(key, values)] = i
        for link in table.referrers if new else ():
            if (value := link.value(new)) and value != link.value(old):
                self._provided_by[value] = i
                loose = table.loosely(link.columns, value)
                self._lookalikes[loose] = i if self._lookalikes.get(loose, i) == i else None
        for place, link in enumerate(table.references if old else ()):
            if (value := link.value(old)) and value != link.value(new):
                self._leavers.append((i, place, self._last_leaver.get(value)))
                self._last_leaver[value] = len(self._leavers) - 1

    def _enter(self, i: int) -> tuple[int, tuple[_Wait, ...], bool, bool]:
        """The row, what it waits for, whether in its own table, and whether in vain."""
        self._is_written[i] = False
        t, old, new, _ = self._rows[i]
        table, new = self._tables[t], _whole(old, new)
        waits: list[_Wait] = []
        for link in table.references:
            parent = self._provided_by.get(link.value(new))
            if parent is not None and (parent != i or old is not None):
                waits.append((_For.PARENT, parent, None))
        for value in _released(table, old, new):
            waits += self._child_wait(self._last_leaver.get(value))
        for key in table.unique_keys:
            if values := table.claim(key, new):
                holder = self._freed_by.get((t, key, table.loosely(key, values)), i)
                waits += [(_For.VALUE, holder, key)] if holder != i else []
        return i, tuple(waits), False, False

    def _child_wait(self, place: int | None) -> tuple[_Wait, ...]:
        return () if place is None else ((_For.CHILD, self._leavers[place][0], place),)

    def _heirs(self, table: TableRules, old: AnyRow | None, new: AnyRow | None) -> set[int | None]:
        """The rows that take a value which this one gives up, as the target's collation sees it.

        Their children may be on the target already, where they pass for this row's.
        """
        given_up = (table.loosely(key, was) for was, key in _released(table, old, new).items())
        return {self._lookalikes[value] for value in given_up if value in self._lookalikes}

    def _follows(self, leaver: int, parent: int) -> bool:
        """Whether ON UPDATE CASCADE takes the child where it is going, and it is still found."""
        child, place, _ = self._leavers[leaver]
        t, old, new, _ = self._rows[child]
        table = self._tables[t]
        link: Link = table.references[place]
        return (
            link.key.on_update is Action.CASCADE
            and child != parent
            and bool(table.key)
            and set(table.key).isdisjoint(link.columns)
            and link.value(old) not in self._provided_by
            and self._provided_by.get(link.value(_whole(old, new))) == parent
        )

    def _is_in_cycle(self, holder: int, key: Key) -> bool:
        if holder in self._is_written or key in self._parked.get(holder, ()):
            return True
        # The children of a row that is copied to another key wait for the copy.
        t, old, new, _ = self._rows[holder]
        table = self._tables[t]
        if new is not None or table.is_referenced(key) or key == table.key:
            return False
        return table.is_anonymous and any(
            self._awaits_parent(self._last_leaver.get(value))
            for value in _released(table, old, None)
        )

    def _awaits_parent(self, leaver: int | None) -> bool:
        while leaver is not None:
            child, place, leaver = self._leavers[leaver]
            t, _, new, _ = self._rows[child]
            if self._tables[t].references[place].value(new) in self._provided_by:
                return True
        return False

    def _free(self, i: int, key: Key) -> Iterator[Step]:
        """Has a row that cannot be written yet give up its value now."""
        t, old, new, n = self._rows[i]
        table, parked = self._tables[t], self._parked.get(i, ())
        if new is None and (table.is_referenced(key) or key == table.key):
            # Parked, it would take along children that are to meet its delete.
            yield from self._write(i, is_ordered=True, is_tangled=True)
        elif key not in parked:
            self._parked[i] = (*parked, key)
            yield from self._flush()
            yield Park(table, (old, new, n), key, partial(self._is_wanted, t))

    def _is_wanted(self, t: int, key: Key, row: AnyRow) -> bool:
        table = self._tables[t]
        values = table.claim(key, row)
        return values is not None and (t, key, table.loosely(key, values)) in self._wanted

    @cached_property
    def _wanted(self) -> MutableMapping[Any, bool]:
        wanted = self._scratch.mapping()
        for t, old, new, _ in self._rows:
            table = self._tables[t]
            for key in table.unique_keys:
                if values := table.claim(key, _whole(old, new)):
                    wanted[t, key, table.loosely(key, values)] = True
        return wanted

    def _write(self, i: int, is_ordered: bool, is_tangled: bool) -> Iterator[Write]:
        if self._is_written[i]:
            return
        self._is_written[i] = True
        t, old, new, n = self._rows[i]
        table, verb, is_parked = self._tables[t], verb_of(old, new), i in self._parked
        heirs = self._heirs(table, old, _whole(old, new))
        is_guarded = is_tangled or bool(heirs - {i})
        is_tangled = is_tangled or bool(heirs) or i in self._is_followed
        is_move = verb is Verb.UPDATE and table.key_of(old) != table.key_of(new)
        is_ordered = is_ordered or is_move or is_parked
        step = Write(verb, table, [], False, is_tangled, is_guarded, self._is_lenient, is_parked)
        if self._step is None or self._step._replace(rows=[], is_ordered=False) != step:
            yield from self._flush()
            self._step = step
        if is_ordered:
            self._step = self._step._replace(is_ordered=True)
        self._step.rows.append((old, new, n))
        if len(self._step.rows) >= self._scratch.most_rows:
            yield from self._flush()

    def _flush(self) -> Iterator[Write]:
        step, self._step = self._step, None
        if step is not None:
            yield step


def _released(table: TableRules, old: AnyRow | None, new: AnyRow | None) -> dict[Any, Key]:
    """The values by which children refer to a row, and which it gives up, with their columns."""
    values = ((link, link.value(old)) for link in table.referrers)
    return {was: link.columns for link, was in values if was and was != link.value(new)}


def _whole(old: AnyRow | None, new: AnyRow | None) -> AnyRow | None:
    """A repair gives only the columns that differ."""
    return new if old is None or new is None or old.keys() <= new.keys() else old | new
