"""Takes a table's keys from what the target holds to what the source held.

The settlement alone decides what each key ends with. The fold only says which of the target's rows
can carry it there, so that a row keeps its own columns and its children.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from oni_shared.core.image import AnyRow
from oni_shared.schema import Key
from oni_sinks.planning.changes import Manner
from oni_sinks.planning.rules import TableRules
from oni_sinks.planning.scratch import Scratch
from oni_sinks.planning.settle import Settled, Settlement
from oni_sinks.planning.steps import Find, NetRow, Step, Verb, Write


class Convergence:
    def __init__(
        self,
        table: TableRules,
        manner: Manner,
        settlement: Settlement,
        folded: Iterable[NetRow],
        scratch: Scratch,
    ) -> None:
        self._table = table
        self._manner = manner
        self._scratch = scratch
        self._settled = scratch.mapping()
        self._settled.update(settlement.keys())
        self._firsts = scratch.mapping()
        """By key: the row that the source had there, and whether that was deleted."""
        self._origins = scratch.mapping()
        """By key: the key from which its row has come."""
        self._present = scratch.mapping()
        """By key: the target's row, as far as it is known."""
        self._tokens = scratch.mapping()
        self._trace(folded)

    def steps(self, is_doubtful: Callable[[AnyRow], bool]) -> Iterator[Step]:
        """Looks up the doubtful keys. The others hold what the source's did."""
        table = self._table
        identities = [(name,) for name in table.identities.difference(table.key)]
        watched = [*table.other_keys, *identities]
        unknown = {name for key in watched for name in key}.difference(table.key)
        for some in self._scratch.slices(self._settled.items()):
            asked = [(key, state.row) for key, state in some if is_doubtful(state.row)]
            for key, state in some if len(asked) < len(some) else ():
                if key in self._firsts and not is_doubtful(state.row):
                    self._present[key] = self._firsts[key][0]
            yield (find := Find(table, table.key, [row for _, row in asked], True, {}))
            for place, token in find.found.items():
                key, row = asked[place]
                likely = self._firsts[key][0] if key in self._firsts else _part(row, table.key)
                self._present[key] = {n: v for n, v in likely.items() if n not in unknown}
                self._tokens[token] = key
        for key in watched:
            displaces = (
                self._manner.displaces and key not in identities and table.is_source_key(key)
            )
            if displaces:
                self._keep_newest(key)
            yield from self._find_holders(key, displaces)

    def rows(self) -> Iterator[NetRow]:
        present, moving = self._present, self._scratch.mapping()
        for key, origin in self._origins.items():
            if origin in present and self._settled[key].holds:
                moving[origin] = key
        for key, (row, holds, last) in self._settled.items():
            own = None if key in moving else present.get(key)
            if holds is None:
                if own is not None and len(row) > len(self._table.key):
                    yield own, row, last
                continue
            origin = self._origins.get(key, key)
            mover = present[origin] if origin in moving and moving[origin] == key else None
            was_deleted = key in self._firsts and self._firsts[key][1]
            if own is not None and (not holds or mover is not None or was_deleted):
                yield own, None, last
                own = None
            if holds:
                yield mover or own, row, last

    def _trace(self, folded: Iterable[NetRow]) -> None:
        key_of = self._table.key_of
        for old, new, _ in folded:
            if old is not None:
                self._firsts[key_of(old)] = old, new is None
            if new is None:
                continue
            key = key_of(new)
            if (state := self._settled[key]).holds is None:
                # The target has shown that a row was here, and an equal one has taken its place.
                self._settled[key] = Settled(new | state.row, True, state.last)
            if old is not None and key_of(old) != key:
                self._origins[key] = key_of(old)

    def _wanting(self, key: Key) -> Iterator[tuple[Any, Settled]]:
        claim = self._table.claim
        return ((k, s) for k, s in self._settled.items() if s.holds and claim(key, s.row))

    def _keep_newest(self, key: Key) -> None:
        """A load reads rows one by one, so two may show one value. The first has changed since."""
        newest, stale = self._scratch.mapping(), self._scratch.series()
        for own, state in self._wanting(key):
            values, rivals = self._table.claim(key, state.row), [(state.last, own)]
            if values in newest:
                rivals = sorted([newest[values], *rivals], key=lambda rival: rival[0])
                stale.append(rivals[0][1])
            newest[values] = rivals[-1]
        for own in stale:
            self._settled[own] = self._settled[own]._replace(holds=False)

    def _find_holders(self, key: Key, displaces: bool) -> Iterator[Step]:
        table = self._table
        for some in self._scratch.slices(state for _, state in self._wanting(key)):
            yield (find := Find(table, key, [state.row for state in some], False, {}))
            in_the_way: list[NetRow] = []
            for place, token in find.found.items():
                row, _, last = some[place]
                holder = self._tokens.get(token)
                is_ours = token in self._tokens and holder in self._present
                if is_ours and self._settled[holder].holds is not None:
                    self._present[holder] = _part(row, key) | self._present[holder]
                elif displaces:
                    in_the_way.append((row, None, last))
                    if is_ours:
                        del self._present[holder]
            if in_the_way:
                yield Write(Verb.DELETE, table, in_the_way, is_lenient=True, displaces_by=key)


def _part(row: AnyRow, columns: Key) -> AnyRow:
    return {name: row[name] for name in columns}
