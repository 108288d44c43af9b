"""Matches a table's doubtful rows in an unnamed SQLite file, where no server's collation counts."""

import sqlite3
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import groupby
from typing import NamedTuple

import orjson
from more_itertools import chunked

from oni_shared.core.image import Row
from oni_tools.verify.pairing import Spelled

_SOURCE, _TARGET = 1, -1
_SCHEMA = """
    PRAGMA temp_store = FILE;
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -16000;
    CREATE TABLE seen (side, identity, digest, text);
    CREATE TABLE suspects (identity PRIMARY KEY, moving_key, is_done, outcome) WITHOUT ROWID;
    CREATE TABLE copies (identity, side, text, count);
    CREATE INDEX by_identity ON copies (identity);
    CREATE TABLE wanted (identity PRIMARY KEY, key) WITHOUT ROWID;
"""


class Kind(StrEnum):
    """In the order of repair: what goes first frees unique values for the rest."""

    EXTRA = "extra"
    CHANGED = "changed"
    MISSING = "missing"


class Suspect(NamedTuple):
    """The rows that have one identity, with the number of copies of each."""

    identity: bytes
    source: dict[bytes, int]
    target: dict[bytes, int]
    is_moving: bool
    is_repaired: bool
    refusal: str | None

    @property
    def kind(self) -> Kind:
        surplus = sum(self.target.values()) - sum(self.source.values())
        return Kind.CHANGED if not surplus else Kind.EXTRA if surplus > 0 else Kind.MISSING


class Spill:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def forget_added(self) -> None:
        self._db.execute("DELETE FROM seen")

    def add_source(self, rows: Iterable[Spelled]) -> int:
        return self._db.executemany(f"INSERT INTO seen VALUES ({_SOURCE}, ?, ?, ?)", rows).rowcount

    def add_target(self, rows: Iterable[Spelled]) -> int:
        return self._db.executemany(f"INSERT INTO seen VALUES ({_TARGET}, ?, ?, ?)", rows).rowcount

    def match(self, only_wanted: bool) -> int:
        """Keeps the added rows that have no match, as the suspects, and counts those."""
        among = "WHERE identity IN (SELECT identity FROM wanted)" if only_wanted else ""
        self._db.executescript(f"""
            DELETE FROM suspects;
            DELETE FROM copies;
            INSERT OR IGNORE INTO suspects (identity)
              SELECT identity FROM seen {among} GROUP BY identity, digest HAVING sum(side) <> 0;
            INSERT INTO copies
              SELECT identity, side, text, count(*) FROM seen
              WHERE identity IN (SELECT identity FROM suspects) GROUP BY identity, digest, side;
        """)
        return int(self._db.execute("SELECT count(*) FROM suspects").fetchone()[0])

    def note_moving(self, identity: bytes, key: Row) -> None:
        self._db.execute(
            "UPDATE suspects SET moving_key = ? WHERE identity = ? AND is_done IS NULL",
            (orjson.dumps(key), identity),
        )

    def is_moving(self, identity: bytes) -> bool:
        query = "SELECT moving_key IS NOT NULL FROM suspects WHERE identity = ?"
        return bool(self._db.execute(query, (identity,)).fetchone()[0])

    def note_repair(self, identity: bytes, refusal: str | None) -> None:
        self._db.execute(
            "UPDATE suspects SET is_done = 1, outcome = ? WHERE identity = ?", (refusal, identity)
        )

    def suspects(self) -> Iterator[Suspect]:
        rows = self._db.execute("""
            SELECT identity, moving_key IS NOT NULL, is_done, outcome, side, text, count
            FROM suspects JOIN copies USING (identity) ORDER BY identity""")
        for (identity, is_moving, is_done, refusal), copies in groupby(rows, lambda row: row[:4]):
            sides: dict[int, dict[bytes, int]] = {_SOURCE: {}, _TARGET: {}}
            for *_, side, text, count in copies:
                sides[side][text] = count
            is_repaired = bool(is_done and not refusal)
            source, target = sides[_SOURCE], sides[_TARGET]
            yield Suspect(identity, source, target, bool(is_moving), is_repaired, refusal)

    def want_moving(self) -> int:
        """Chooses the suspects to read again, and counts them."""
        self._db.execute("DELETE FROM wanted")
        moving = "SELECT identity, moving_key FROM suspects WHERE moving_key IS NOT NULL"
        return self._db.execute(f"INSERT INTO wanted {moving}").rowcount

    def want(self, keys: Iterable[tuple[bytes, Row]]) -> None:
        """Each with its identity."""
        rows = ((identity, orjson.dumps(key)) for identity, key in keys)
        self._db.executemany("INSERT OR IGNORE INTO wanted VALUES (?, ?)", rows)

    def wants_any(self) -> bool:
        return self._db.execute("SELECT 1 FROM wanted LIMIT 1").fetchone() is not None

    def wanted_keys(self, most: int) -> Iterator[list[Row]]:
        keys = (orjson.loads(key) for (key,) in self._db.execute("SELECT key FROM wanted"))
        return chunked(keys, most)
