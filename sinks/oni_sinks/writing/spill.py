"""Keeps a long transaction, and the work of its plan, in an unnamed SQLite file."""

import pickle
import sqlite3
from collections.abc import Callable, ItemsView, Iterator, MutableMapping, ValuesView
from itertools import count
from time import monotonic
from typing import Any

from oni_shared.errors import OniError
from oni_sinks.planning.changes import RowChange
from oni_sinks.planning.rules import TableRules
from oni_sinks.planning.scratch import Scratch

_SETUP = """
    PRAGMA temp_store = FILE;
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -32000;
    CREATE TABLE item (owner, place, value, UNIQUE (owner, place));
    CREATE INDEX by_age ON item (owner);
    BEGIN;
"""
_PUT = "INSERT INTO item VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value"
_GET = "SELECT value FROM item WHERE owner = ? AND place = ?"
_PAGE = "SELECT rowid, value FROM item WHERE owner = ? AND rowid > ? ORDER BY rowid LIMIT ?"
_BYTES_IN_HAND, _MOST_ROWS = 4 * 2**20, 5000
_PULSE_SECONDS = 1


class Spill(Scratch):
    def __init__(self, pulse: Callable[[], object]) -> None:
        """`pulse` is called each second, so that the target does not take us for frozen."""
        self.most_rows = _MOST_ROWS
        self._pulse = pulse
        self._pulse_due = monotonic() + _PULSE_SECONDS
        self._owners = count()
        self._db = sqlite3.connect("", isolation_level=None)
        self._db.executescript(_SETUP)

    def close(self) -> None:
        self._db.close()

    def mapping(self) -> MutableMapping[Any, Any]:
        return _Mapping(self, next(self._owners))

    def series(self) -> "_Series":
        return _Series(self, next(self._owners))

    def run(self, statement: str, *values: Any) -> list[Any]:
        if monotonic() > self._pulse_due:
            self._pulse_due = monotonic() + _PULSE_SECONDS
            self._pulse()
        try:
            return self._db.execute(statement, values).fetchall()
        except sqlite3.OperationalError as error:
            raise OniError(
                f"Cannot keep a long transaction in a temporary file: {error}. "
                "Set SQLITE_TMPDIR to a folder with more room, and start again."
            ) from None

    def put(self, owner: int, place: Any, value: Any) -> None:
        stored = pickle.dumps(value)
        self.most_rows = min(self.most_rows, _BYTES_IN_HAND // len(stored) + 1)
        self.run(_PUT, owner, place, stored)

    def all_of(self, owner: int) -> Iterator[Any]:
        last = 0
        while page := self.run(_PAGE, owner, last, min(self.most_rows, 200)):
            last = page[-1][0]
            yield from (pickle.loads(value) for _, value in page)


class _Series:
    def __init__(self, spill: Spill, owner: int) -> None:
        self._spill, self._owner, self._length = spill, owner, 0

    def append(self, item: Any) -> None:
        self._spill.put(self._owner, self._length, item)
        self._length += 1

    def __getitem__(self, place: int) -> Any:
        return pickle.loads(self._spill.run(_GET, self._owner, place)[0][0])

    def __iter__(self) -> Iterator[Any]:
        return self._spill.all_of(self._owner)

    def __len__(self) -> int:
        return self._length


class _Mapping(MutableMapping[Any, Any]):
    def __init__(self, spill: Spill, owner: int) -> None:
        self._spill, self._owner, self._is_unused = spill, owner, True

    def __getitem__(self, key: Any) -> Any:
        if self._is_unused or not (found := self._spill.run(_GET, self._owner, repr(key))):
            raise KeyError(key)
        return pickle.loads(found[0][0])[1]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._is_unused = False
        self._spill.put(self._owner, repr(key), (key, value))

    def __delitem__(self, key: Any) -> None:
        self._spill.run("DELETE FROM item WHERE owner = ? AND place = ?", self._owner, repr(key))

    def __iter__(self) -> Iterator[Any]:
        return (key for key, _ in self._spill.all_of(self._owner))

    def __len__(self) -> int:
        return int(self._spill.run("SELECT count(*) FROM item WHERE owner = ?", self._owner)[0][0])

    def __bool__(self) -> bool:
        return not self._is_unused and bool(self._spill.run(_PAGE, self._owner, 0, 1))

    def items(self) -> ItemsView[Any, Any]:
        return self._spill.all_of(self._owner)  # type: ignore[return-value]

    def values(self) -> ValuesView[Any]:
        return (value for _, value in self._spill.all_of(self._owner))  # type: ignore[return-value]


class ChangeSeries:
    """Changes in a scratch series. Their tables stay in memory."""

    def __init__(self, scratch: Scratch) -> None:
        self._stored = scratch.series()
        self._tables: dict[str, TableRules] = {}

    def append(self, change: RowChange) -> None:
        name = change.table.source.full_name
        self._tables[name] = change.table
        self._stored.append((name, change.before, change.after, change.seq, change.entry))

    def __getitem__(self, place: int) -> RowChange:
        return self._change(self._stored[place])

    def __iter__(self) -> Iterator[RowChange]:
        return map(self._change, self._stored)

    def __len__(self) -> int:
        return len(self._stored)

    def _change(self, stored: tuple[Any, ...]) -> RowChange:
        return RowChange(self._tables[stored[0]], *stored[1:])
