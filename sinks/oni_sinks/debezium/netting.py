"""Inside a transaction two rows may share a key, as in `SET id = id + 1`. No consumer allows that.

So the changes to a table in which that may have happened are replaced by what they come to.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter

import orjson

from oni_shared.changes import Change, Changes
from oni_shared.core.image import AnyRow, image_of
from oni_shared.record import Op
from oni_shared.schema import Table

_MOST_ARRIVALS = 200_000
_SCHEMA = """
    PRAGMA temp_store = FILE;
    CREATE TABLE sides (key, plain, sign, image, lsn);
"""
_NET = """
    SELECT key, sum(sign), max(iif(sign > 0, printf('%020d', rowid) || image, '')), max(lsn), plain
    FROM sides GROUP BY key, plain ORDER BY key, max(rowid)
"""


def untangled(changes: Changes) -> Iterable[Change]:
    if len(changes) == 1 or not (tangled := _tangled(changes)):
        return changes
    return _replaced(changes, tangled)


def _tangled(changes: Changes) -> dict[str, Table]:
    if all(change.before is None for change in changes):
        return {}
    tangled, arrived = {}, defaultdict[str, dict[object, int | None]](dict)
    for _, table, _, before, after, _ in changes:
        if not table.key or (before is None and after is None) or table.full_name in tangled:
            continue
        key_of, own = itemgetter(*table.key), arrived[table.full_name]
        old = None if before is None else (key_of(before),)
        new = None if after is None else (key_of(after),)
        if old == new and old not in own:
            continue
        # A row that has moved onto a key cannot be told from one that was there and is like it.
        is_other = before is not None and old in own and own.pop(old) != hash(_plain(table, before))
        if is_other or new in own or len(own) > _MOST_ARRIVALS:
            tangled[table.full_name] = table
            own.clear()
        elif after is not None:
            own[new] = hash(_plain(table, after)) if old in (None, new) else None
    return tangled


def _plain(table: Table, row: AnyRow) -> bytes:
    """As a before-image would show it."""
    if table.large_objects:
        return orjson.dumps({n: value for n, value in row.items() if n not in table.large_objects})
    return image_of(row).text


def _replaced(changes: Changes, tangled: dict[str, Table]) -> Iterator[Change]:
    yield from (c for c in changes if c.table.full_name not in tangled or not (c.before or c.after))
    for table in tangled.values():
        own = (change for change in changes if change.table.full_name == table.full_name)
        yield from _net(table, own)


def _net(table: Table, changes: Iterable[Change]) -> Iterator[Change]:
    key_of = itemgetter(*table.key)
    sides = (
        (
            orjson.dumps(key_of(row)),
            _plain(table, row),
            sign,
            image_of(row).text.decode(),
            change.lsn,
        )
        for change in changes
        for sign, row in ((-1, change.before), (1, change.after))
        if row is not None
    )
    with closing(sqlite3.connect("")) as database:
        database.executescript(_SCHEMA)
        database.executemany("INSERT INTO sides VALUES (?, ?, ?, ?, ?)", sides)
        for _, rows in groupby(database.execute(_NET), itemgetter(0)):
            before = after = None
            last = 0
            for _, surplus, arrival, lsn, plain in rows:
                image, last = arrival[20:].encode(), max(last, lsn)
                if surplus < 0:
                    before = orjson.loads(plain)
                # A large object is read after the commit, so only a row that stays has one.
                elif surplus > 0 or (image != plain and after is None):
                    after = orjson.loads(image)
            if before is not None or after is not None:
                op = Op.INSERT if before is None else Op.DELETE if after is None else Op.UPDATE
                yield Change(op, table, last, before, after)
