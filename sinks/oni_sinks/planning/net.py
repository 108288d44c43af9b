"""A table's net effect: each row that it touches, once."""

from collections.abc import Iterable, Iterator
from itertools import chain
from operator import itemgetter
from typing import Any

from oni_shared.core.image import AnyRow
from oni_sinks.planning.rules import TableRules
from oni_sinks.planning.scratch import Scratch, Series
from oni_sinks.planning.steps import NetRow


class Net:
    def __init__(
        self, table: TableRules, rows: Iterable[NetRow], scratch: Scratch, may_move: bool = True
    ) -> None:
        self.table = table
        self._scratch = scratch
        self.deletes: Series[NetRow] = scratch.series()
        self.updates: Series[NetRow] = scratch.series()
        self.moves: Series[NetRow] = scratch.series()
        """The updates that change a key."""
        self.inserts: Series[NetRow] = scratch.series()
        key_of = table.key_of
        for row in rows:
            old, new, _ = row
            if old is None:
                self.inserts.append(row)
            elif new is None:
                self.deletes.append(row)
            elif not may_move or key_of(old) == key_of(new):
                self.updates.append(row)
            else:
                self.moves.append(row)

    @property
    def is_contended(self) -> bool:
        """Whether one of its rows may need a value that another gives up."""
        table = self.table
        if self.moves or (table.other_keys and (self.updates or self.deletes)):
            return True
        if not (table.layout.referrers and self.deletes and self.inserts):
            return False
        key_of = table.key_of if table.folding.isdisjoint(table.key) else self._loose_key
        gone = self._scratch.mapping()
        gone.update((key_of(old), True) for old, _, _ in self.deletes)
        return any(map(gone.__contains__, map(key_of, map(itemgetter(1), self.inserts))))

    def by_copies(self) -> "Net":
        """The same end, with each key updated in place, or else inserted or deleted.

        Only for an anonymous table. Without a key, an update is a row that goes and one that comes.
        """
        table = self.table
        changed = (self.moves, self.inserts) if table.key else (self.updates,)
        if any(len(new) < table.width for _, new, _ in chain(*changed)):
            return self
        return Net(table, self._by_key() if table.key else self._split(), self._scratch)

    def _loose_key(self, row: AnyRow) -> tuple[Any, ...]:
        key = self.table.key
        return self.table.loosely(key, tuple(row[name] for name in key))

    def _by_key(self) -> Iterator[NetRow]:
        key_of, vacated = self.table.key_of, self._scratch.mapping()
        for old, _, n in chain(self.deletes, self.moves):
            if key_of(old) in vacated:
                yield old, None, n
            vacated[key_of(old)] = old, None, n
        yield from self.updates
        for _, new, n in chain(self.moves, self.inserts):
            yield vacated.pop(key_of(new), [None])[0], new, n
        yield from vacated.values()

    def _split(self) -> Iterator[NetRow]:
        yield from chain(self.deletes, self.inserts)
        for old, new, n in self.updates:
            if len(old) < len(new):
                yield old, new, n
            else:
                yield from ((old, None, n), (None, new, n))
