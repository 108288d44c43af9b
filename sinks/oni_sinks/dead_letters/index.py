"""Which rows wait for a letter, by the digests of their keys. Pure."""

from bisect import bisect_left, insort
from collections.abc import Iterable

from oni_sinks.dead_letters.store import EVERY_ROW, Letter, LetterId, Superseded

Age = tuple[int, int, int]
"""A letter's place in the order of all changes: its stream's, its transaction's, and its own."""
_Entry = tuple[Age, LetterId, Superseded]
_ANY = ""
"""Under this key stands every letter of a table, until the table is emptied."""


class LetterIndex:
    def __init__(self, letters: Iterable[Letter]) -> None:
        self._streams: dict[str, int] = {}
        self._entries: dict[LetterId, list[tuple[str, str, _Entry]]] = {}
        self._waiting: dict[str, dict[str, list[_Entry]]] = {}
        """By table and key, oldest first."""
        self._ages: list[Age] = []
        for letter in sorted(letters, key=lambda letter: letter["set_aside"]):
            self.add(letter)

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, id_: LetterId) -> bool:
        return id_ in self._entries

    def age(self, stream: str, seq: int, index: int = -1) -> Age:
        """A stream that has no letter yet is the newest."""
        return self._streams.setdefault(stream, len(self._streams)), seq, index

    def has_before(self, age: Age) -> bool:
        return bool(self._ages) and self._ages[0] < age

    def has_table(self, table: str) -> bool:
        return table in self._waiting

    def has_key(self, table: str, key: str) -> bool:
        return key in self._waiting.get(table, ())

    def waits(self, table: str, key: str, age: Age) -> bool:
        entries = self._waiting.get(table, {}).get(key)
        return bool(entries and entries[0][0] < age)

    def before(self, table: str, key: str | None, age: Age) -> list[tuple[LetterId, Superseded]]:
        """The older letters that wait for a key, or for any, and with which of their rows."""
        entries = self._waiting.get(table, {}).get(_ANY if key is None else key, [])
        return [entry[1:] for entry in entries[: bisect_left(entries, (age,))]]

    def add(self, letter: Letter) -> None:
        id_, table = LetterId.of(letter), letter["source_table"]
        age, sides = self.age(*id_), {_ANY: Superseded.BOTH | Superseded.EMPTIED}
        for key, side in ((letter["old_key"], Superseded.OLD), (letter["new_key"], Superseded.NEW)):
            if key:
                sides[key] = sides.get(key, Superseded.NEITHER) | side
        self._entries[id_] = [(table, key, (age, id_, side)) for key, side in sides.items()]
        insort(self._ages, age)
        for _, key, entry in self._entries[id_]:
            insort(self._waiting.setdefault(table, {}).setdefault(key, []), entry)
        self.mark(id_, Superseded(letter["superseded"]))

    def mark(self, id_: LetterId, mark: Superseded) -> None:
        """A table that waits to be emptied goes on waiting, whatever rows have come since."""
        kept = []
        for table, key, entry in self._entries[id_]:
            if not mark & (Superseded.EMPTIED if key in (_ANY, EVERY_ROW) else entry[2]):
                kept.append((table, key, entry))
                continue
            keys = self._waiting[table]
            del keys[key][bisect_left(keys[key], entry)]
            if not keys[key]:
                del keys[key]
            if not keys:
                del self._waiting[table]
        self._entries[id_] = kept

    def remove(self, id_: LetterId) -> None:
        if id_ in self._entries:
            self.mark(id_, Superseded.BOTH | Superseded.EMPTIED)
            del self._entries[id_]
            del self._ages[bisect_left(self._ages, self.age(*id_))]
