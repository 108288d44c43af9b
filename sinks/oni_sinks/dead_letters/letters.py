"""Keeps the letters in step with the changes that are applied after them.

A key that waits for a letter is not as the source had it, so later changes to it converge. Each
marks the letter in its own transaction, so that a retry never puts an older row over a newer one.
"""

import json
import logging
import sys
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from orjson import loads

from oni_shared.core.image import AnyRow
from oni_shared.errors import OniError
from oni_shared.record import json_text
from oni_sinks.dead_letters.index import Age, LetterIndex
from oni_sinks.dead_letters.store import (
    EVERY_ROW,
    Letter,
    LetterId,
    LetterStore,
    Superseded,
    digest,
    entry_of,
    letter_of,
)
from oni_sinks.drivers.base import Target
from oni_sinks.intake.images import Images
from oni_sinks.planning.changes import Manner, RowChange
from oni_sinks.planning.rules import TableRules
from oni_sinks.planning.scratch import Scratch, Series
from oni_sinks.planning.settle import Settlement
from oni_sinks.writing.refusals import Notice, Refusal, Shelf, named
from oni_sinks.writing.replica import replica_of

_Marks = dict[LetterId, Superseded]


def what_is_left(change: RowChange, letter: Letter) -> RowChange | None:
    """Of a row that moved, one end can be superseded and the other not."""
    if not (superseded := Superseded(letter["superseded"])):
        return change
    before = None if Superseded.OLD in superseded else change.before
    after = None if Superseded.NEW in superseded else change.after
    if not (before or after):
        return None
    return RowChange(change.table, before, after, change.seq, change.entry)


class DeadLetters(Shelf):
    """Lives no longer than a connection's run of commits: a rollback undoes what it remembers."""

    def __init__(self, target: Target, group: str) -> None:
        self.store = LetterStore(target, group)
        self.stream = ""
        """That of the changes which are being written."""
        self._index = LetterIndex(self.store.listed())
        self._images = Images(target)
        self._most = target.config.sink.max_dead_letters
        self._overtaken: set[LetterId] = set()

    @property
    def count(self) -> int:
        return len(self._index)

    def has_earlier(self, seq: int) -> bool:
        return self._index.has_before(self._age(seq))

    def lagging(self, table: TableRules, seq: int) -> Callable[[AnyRow], bool] | None:
        name, age, waits = table.source.full_name, self._age(seq), self._index.waits
        if not (table.key and self._index.has_table(name)):
            return None
        if waits(name, EVERY_ROW, age):
            return lambda row: True
        return lambda row: waits(name, digest(table, row), age)

    def owed(self, changes: Iterable[RowChange]) -> list[RowChange]:
        owed: list[RowChange] = []
        untaken: dict[tuple[str, str], list[LetterId]] = {}
        brought: Counter[tuple[str, str]] = Counter()
        retried: set[LetterId] = set()
        for change in changes:
            table, name = change.table, change.table.source.full_name
            if table.key or not self._index.has_table(name):
                continue
            later: RowChange | None = change
            if change.before and brought[row := (name, digest(table, change.before))]:
                brought[row] -= 1
            else:
                while later := later and self._take_owed(later, untaken, retried):
                    owed.append(later)
            if change.after and self._index.has_key(*(row := (name, digest(table, change.after)))):
                brought[row] += 1
                if (id_ := LetterId(self.stream, change.seq, change.entry.index)) in self._index:
                    retried.add(id_)
        return sorted(owed, key=lambda change: change.entry)

    def set_aside(
        self, refusals: Sequence[Refusal], manner: Manner, is_whole: bool
    ) -> list[Notice]:
        # What was owed has its letter, and keeps it.
        seq = max(change.seq for change, _ in refusals)
        own = [refusal for refusal in refusals if refusal.change.seq == seq]
        letters = [letter_of(self.stream, *refusal, manner.converges) for refusal in own]
        # Reprocessing meets a letter's change again.
        self.remove([id_ for id_ in map(LetterId.of, letters) if id_ in self._index])
        if self.count + len(letters) > self._most:
            raise OniError(
                f"Setting aside {own[0].change.entry} would pass sink.max_dead_letters "
                f"({self._most}). Retry or drop those in {self.store.ledger.name}, "
                "or raise the limit."
            )
        self.store.add(letters)
        for letter in letters:
            self._index.add(letter)
        ending = f"{'Its transaction' if is_whole else 'It'} is set aside in the dead letters."
        faults = (f"Cannot apply {named(change.entry)}: {why}." for change, why in own if why)
        return [(logging.WARNING, f"{fault} {ending}") for fault in faults]

    def note_applied(self, changes: Series[RowChange], scratch: Scratch) -> None:
        """Drops the letters of these very changes, and marks the earlier ones of their keys."""
        if not self.count:
            return
        ids = (LetterId(self.stream, change.seq, change.entry.index) for change in changes)
        self.remove([id_ for id_ in ids if id_ in self._index])
        marks: _Marks = defaultdict(lambda: Superseded.NEITHER)
        settlements: dict[TableRules, Settlement] = {}
        for n, change in enumerate(changes):
            if self._index.has_table(change.table.source.full_name):
                self._mark_whole_table(change, marks)
                if change.table.key and not change.empties:
                    if change.table not in settlements:
                        settlements[change.table] = Settlement(change.table, scratch)
                    change.place = n
                    settlements[change.table].add([change])
        for table, settlement in settlements.items():
            for _, (row, holds, last) in settlement.keys():  # noqa: SIM118
                name, age = table.source.full_name, self._age(changes[last].seq)
                for id_, side in self._index.before(name, digest(table, row), age):
                    if holds is not None:
                        marks[id_] |= side
                    elif side & Superseded.NEW and len(row) > len(table.key):
                        self._renew_large_objects(id_, table, row)
        self.store.mark(marks)
        for id_, mark in marks.items():
            self._index.mark(id_, mark)

    def remove(self, ids: Sequence[LetterId]) -> None:
        self.store.remove(ids)
        self._overtaken.difference_update(ids)
        for id_ in ids:
            self._index.remove(id_)

    def _age(self, seq: int) -> Age:
        return self._index.age(self.stream, seq)

    def _take_owed(
        self,
        later: RowChange,
        untaken: dict[tuple[str, str], list[LetterId]],
        retried: set[LetterId],
    ) -> RowChange | None:
        """The last letter before a change that would have written its row, and is not doing so."""
        if later.before is None:
            return None
        row = later.table.source.full_name, digest(later.table, later.before)
        if self._index.has_key(*row) and row not in untaken:
            waiting = self._index.before(*row, self._age(sys.maxsize))
            untaken[row] = [id_ for id_, _ in waiting if id_.stream_id == self.stream]
        ids, own = untaken.get(row, []), LetterId(self.stream, later.seq, later.entry.index)
        while place := bisect_left(ids, own):
            if (id_ := ids.pop(place - 1)) in retried:
                continue
            # The index may not know of a retry, a drop or a repair.
            for letter in self.store.read(**id_._asdict()):
                change = self._images.change(replica_of(later.table), entry_of(letter))
                if (left := what_is_left(change, letter)) and left.after:
                    return left
        return None

    def _mark_whole_table(self, change: RowChange, marks: _Marks) -> None:
        name = change.table.source.full_name
        age = self._index.age(self.stream, change.seq, change.entry.index)
        for id_, mark in self._index.before(name, None if change.empties else EVERY_ROW, age):
            if change.empties or id_ not in self._overtaken:
                self._overtaken.add(id_)
                marks[id_] |= mark

    def _renew_large_objects(self, id_: LetterId, table: TableRules, row: AnyRow) -> None:
        """An equal row may have taken the place of the letter's, with other objects."""
        for letter in self.store.read(**id_._asdict()):
            record = json.loads(letter["record_json"])
            late = {name: row[name] for name in table.late_columns if name in row}
            record["body"]["after"] = json_text(loads(record["body"]["after"]) | late)
            self.store.remove([id_])
            self.store.add([letter | {"record_json": json.dumps(record)}])
