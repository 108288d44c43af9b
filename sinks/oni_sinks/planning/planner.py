"""The two plans for a run of changes: their net effect, or each in the source's order."""

from collections import defaultdict
from collections.abc import Callable, Container, Generator, Iterable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

from oni_shared.core.image import AnyRow
from oni_sinks.planning.changes import Checks, Manner, RowChange, is_same_row
from oni_sinks.planning.converge import Convergence
from oni_sinks.planning.fold import KeyedFold, KeylessFold
from oni_sinks.planning.net import Net
from oni_sinks.planning.order import ordered
from oni_sinks.planning.rules import TableRules
from oni_sinks.planning.scratch import Scratch, Series
from oni_sinks.planning.settle import Settlement
from oni_sinks.planning.steps import Find, NetRow, Step, Verb, Write, verb_of

_Fold = KeyedFold | KeylessFold


class SharedKeyError(Exception):
    """Two rows share a key on the way, so the changes cannot be made one by one."""


class Circumstances(NamedTuple):
    manner: Manner
    scratch: Scratch
    can_suspend: bool = True
    """The target's foreign keys."""
    lagging: Callable[[TableRules], Callable[[AnyRow], bool] | None] = lambda table: None
    """For a table with changes that were set aside: whether a row's key is one of theirs."""


def plan_in_order(changes: Iterable[RowChange], scratch: Scratch) -> Iterator[Step]:
    def shape(numbered: tuple[int, RowChange]) -> tuple[TableRules, Verb]:
        change = numbered[1]
        return change.table, verb_of(change.before, change.after)

    arrived = scratch.mapping()
    for (table, verb), run in groupby(enumerate(changes), key=shape):
        for some in scratch.slices((change.before, change.after, n) for n, change in run):
            for before, after, _ in some if table.key else ():
                if before is not None:
                    there = arrived.pop((table.name, table.key_of(before)), before)
                    if not is_same_row(before, there):
                        raise SharedKeyError
                if after is not None:
                    arrived[table.name, table.key_of(after)] = after
            yield Write(verb, table, some, is_ordered=True, is_guarded=True)


def plan_net(changes: Series[RowChange], circumstances: Circumstances) -> Iterator[Step]:
    """The changes end where the source was consistent, or the target refuses the plan."""
    start = 0
    for end, change in enumerate(changes):
        if change.after is None and change.before is None:
            table = change.table
            earlier = _Stretch(changes, start, end, circumstances, emptied=table)
            emptying = Write(Verb.EMPTY, table, [(None, None, end)], False, True, True)
            has_children = not set(table.layout.referrers) <= set(table.layout.references)
            yield from earlier.steps() if has_children else ()
            yield emptying
            yield from () if has_children else earlier.steps()
            start = end + 1
    yield from _Stretch(changes, start, len(changes), circumstances).steps()


def _numbered_by_table(changes: list[RowChange], place: int) -> dict[TableRules, list[RowChange]]:
    by_table = defaultdict(list)
    for change in changes:
        change.place, place = place, place + 1
        by_table[change.table].append(change)
    return by_table


class _Stretch:
    """Changes of which none empties a table."""

    def __init__(
        self,
        changes: Series[RowChange],
        start: int,
        end: int,
        circumstances: Circumstances,
        emptied: TableRules | None = None,
    ) -> None:
        self._changes = changes
        self._bounds = start, end
        self._circumstances = circumstances
        self._manner, self._scratch = circumstances[:2]
        self._emptied = emptied

    def steps(self) -> Iterator[Step]:
        manner, scratch = self._manner, self._scratch
        folds: dict[TableRules, _Fold] = {}
        settlements: dict[TableRules, Settlement] = {}
        for table, changes in self._by_table():
            if table not in folds:
                folds[table] = (KeyedFold if table.key else KeylessFold)(table, scratch)
                if table.key and (manner.converges or self._circumstances.lagging(table)):
                    settlements[table] = Settlement(table, scratch)
            if manner.follows_moves or not table.key:
                folds[table].add(changes)
            if table in settlements:
                settlements[table].add(changes)
        nets = []
        for table, fold in folds.items():
            rows = yield from self._followed(fold)
            if table in settlements:
                lagging = None if manner.converges else self._circumstances.lagging(table)
                convergence = Convergence(table, manner, settlements[table], rows, scratch)
                yield from convergence.steps(lagging or (lambda row: True))
                rows = convergence.rows()
            net = Net(table, rows, scratch, may_move=fold.has_moves or table in settlements)
            nets.append(net.by_copies() if self._prefers_copies(table) else net)
        yield from ordered(nets, manner.checks is not Checks.KEPT, scratch)

    def _by_table(
        self, only: Container[TableRules] = ()
    ) -> Iterator[tuple[TableRules, list[RowChange]]]:
        place = self._bounds[0]
        for some in self._scratch.slices(islice(self._changes, *self._bounds)):
            for table, changes in _numbered_by_table(some, place).items():
                if table is not self._emptied and (not only or table in only):
                    yield table, changes
            place += len(some)

    def _followed(self, fold: _Fold) -> Generator[Step, None, Iterator[NetRow]]:
        table, of_first = fold.table, self._scratch.mapping()
        for some in self._scratch.slices(fold.questions()):
            yield (by_key := Find(table, table.key, [row for _, row in some], True, {}))
            taken = [some[place] for place in by_key.found]
            yield (equal := Find(table, (), [row for _, row in taken], True, {}))
            of_first.update((taken[place][0], True) for place in equal.found)
        if of_first:
            fold = KeyedFold(table, self._scratch, of_first)
            for _, changes in self._by_table(only=[table]):
                fold.add(changes)
        return fold.rows()

    def _prefers_copies(self, table: TableRules) -> bool:
        """Where an UPDATE of the key would be refused or, without a key, slow."""
        layout = table.layout
        if not table.key:
            return table.is_anonymous and not (layout.has_foreign_keys or layout.unique_keys)
        is_held = bool(layout.referrers) and not self._circumstances.can_suspend
        return (is_held or not table.identities.isdisjoint(table.key)) and table.is_anonymous
