"""Finds the committed transactions that a folder lacks, by its journal and by its own files."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from oni_shared.archive_journal import Entry, Moved, Written

_NO_BEGIN = "_NO_BEGIN"
_SYNTHETIC = "_tx_-1"


class Hole(NamedTuple):
    id: str
    """Sorts among the ids of transactions."""
    what: str


def transaction_id(commit_lsn: int, stamp: str, is_synthetic: bool) -> str:
    text = f"{commit_lsn:016x}" if commit_lsn else ""
    return f"{text}+{stamp}" if is_synthetic else text


class Expected:
    """What should be among the `files` of a folder's index."""

    def __init__(self, index: sqlite3.Connection) -> None:
        self._index = index
        index.execute("CREATE TABLE expected (name PRIMARY KEY, id, lsn, records, returns, utf8)")
        index.execute("CREATE TABLE unbegun (name, id)")
        self._skipped: set[tuple[int, int]] = set()
        """Commits above the first LSN, up to the second, were never captured."""

    def add_journal(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if isinstance(entry, Moved):
                self._follow(entry)
            elif entry.commit_lsn:
                stamp = entry.name.partition("_w")[0]
                id_ = transaction_id(entry.commit_lsn, stamp, entry.name.endswith(_SYNTHETIC))
                row = entry.name, id_, *entry[1:]
                self._index.execute("REPLACE INTO expected VALUES (?,?,?,?,?,?)", row)

    def add_unbegun(self, name: str, commit_lsn: int) -> None:
        """A file of a transaction that committed, and whose beginning was not captured."""
        row = name, transaction_id(commit_lsn, "", is_synthetic=False)
        self._index.execute("INSERT INTO unbegun VALUES (?,?)", row)

    def written(self, name: str) -> Written | None:
        query = "SELECT name, lsn, records, returns, utf8 FROM expected WHERE name = ?"
        return next((Written(*row) for row in self._index.execute(query, [name])), None)

    def first_hole(self, after: str, newest: str) -> Hole | None:
        """`after` is the last id applied. Entries from `newest` on came during the scan."""
        absent = "id > ? AND id NOT IN (SELECT id FROM files)"
        # The Ripper starts with such files. Before anything else, they are before its capture.
        is_within = "(? > '0' OR id > (SELECT MIN(id) FROM files WHERE lsn <> ''))"
        rows = self._index.execute(
            f"SELECT id, name FROM expected WHERE {absent} AND name < ? UNION ALL "
            f"SELECT id, name FROM unbegun WHERE {absent} AND {is_within} ORDER BY id LIMIT 1",
            [after, newest, after, after],
        )
        holes = [Hole(id_, _lack(name)) for id_, name in rows]
        for low, high in self._skipped:
            if (id_ := transaction_id(low + 1, "", is_synthetic=False)) > after:
                what = (
                    f"the producer did not archive the commits from LSN {low + 1:#x} to {high:#x}. "
                    f"Start it with -l {low + 1:#x}, if the log still holds them"
                )
                holes.append(Hole(id_, what))
        return min(holes, default=None)

    def _follow(self, move: Moved) -> None:
        """A move back captures again what an earlier one skipped."""
        to = move.commit_lsn
        ranges = {*self._skipped, (move.reached, to)}
        self._skipped = {(low, min(high, to)) for low, high in ranges if low < to}


def _lack(name: str) -> str:
    if _NO_BEGIN in name.upper():
        return f"{name} committed, but its beginning was not captured. Capture it again with -l"
    return f"{name} is missing. Put its file back"
