"""A bank's books, kept by SQL in the source and again in memory. No product code decides a row."""

import random
import threading
from collections import Counter
from decimal import Decimal
from itertools import count
from typing import NamedTuple

TABLES = {
    "accounts": {"id": "INT PRIMARY KEY", "holder": "VARCHAR(20)", "amount": "DECIMAL(12,2)"},
    "orders": {"id": "INT PRIMARY KEY", "note": "VARCHAR(20)", "amount": "DECIMAL(12,2)"},
    "seats": {"id": "INT PRIMARY KEY", "ticket": "INT UNIQUE"},
    "folders": {"id": "INT PRIMARY KEY", "note": "VARCHAR(20)"},
    "files": {"id": "INT PRIMARY KEY", "folder": "INT REFERENCES folders ON DELETE CASCADE"},
    "links": {"id": "INT PRIMARY KEY", "folder": "INT REFERENCES folders ON DELETE CASCADE"},
    "tags": {"branch": "INT", "label": "VARCHAR(20)"},
    "journal": {"note": "VARCHAR(20)", "amount": "DECIMAL(12,2)"},
    "archive": {"batch": "INT", "line": "INT"},
}
"""The last two only grow and have no key, so nothing can hide a change applied twice."""
JOURNAL_NOTE = "posted"
KEYED = [table for table, columns in TABLES.items() if "id" in columns]
CHILDREN = ("files", "links")

_BRANCHES = 3
_WORDS = ("café", "it's", "back\\slash", "plain", None)
_MOST_ROWS = 12
_SEATS = 40
"""More than a Kafka transaction holds."""


class Change(NamedTuple):
    table: str
    op: str
    before: tuple | None
    after: tuple | None


class Model:
    def __init__(self):
        self.transactions = []
        """The changes of each committed transaction, in commit order."""
        self.rows = {table: Counter() for table in TABLES}
        self.changes = 0
        self.journal_rows = 0
        self.lock = threading.Lock()

    def commit(self, connection, changes):
        with self.lock:
            connection.commit()
            self.transactions.append(changes)
            for change in changes:
                _apply(self.rows[change.table], change)
            self.changes += len(changes)
            self.journal_rows += sum(change.table == "journal" for change in changes)


def _apply(rows, change):
    if change.before:
        rows -= Counter([change.before])
    if change.after:
        rows[change.after] += 1


class Clerk:
    """One source connection."""

    def __init__(self, source, model):
        self._connection = source.connect(autocommit=False)
        self._connection.execute("SET ISOLATION TO COMMITTED READ LAST COMMITTED")
        self._model = model
        self.pending = []

    def insert(self, table, row):
        self._connection.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        self.pending.append(Change(table, "insert", None, row))

    def update(self, table, before, after):
        columns = ", ".join(f"{name} = ?" for name in TABLES[table])
        values = (*after, self._find(table, before))
        self._connection.execute(f"UPDATE {table} SET {columns} WHERE ROWID = ?", values)
        self.pending.append(Change(table, "update", before, after))

    def delete(self, table, row):
        self._connection.execute(f"DELETE FROM {table} WHERE ROWID = ?", [self._find(table, row)])
        self.pending.append(Change(table, "delete", row, None))

    def shift(self, table, column, step):
        """One statement, whose rows pass through each other's values."""
        place = list(TABLES[table]).index(column)
        for row in self._in_log_order(table):
            moved = (*row[:place], row[place] + step, *row[place + 1 :])
            self.pending.append(Change(table, "update", row, moved))
        self._connection.execute(f"UPDATE {table} SET {column} = {column} + {step}")

    def delete_folder(self, row):
        orphans = [(t, r) for t in CHILDREN for r in self._in_log_order(t) if r[1] == row[0]]
        self.delete("folders", row)
        self.pending += (Change(table, "delete", orphan, None) for table, orphan in orphans)

    def commit(self):
        self.insert("journal", (JOURNAL_NOTE, Decimal(len(self.pending))))
        self._model.commit(self._connection, self.pending)
        self.pending = []

    def rollback(self):
        self._connection.rollback()
        self.pending = []

    def visible(self, table):
        with self._model.lock:
            rows = self._model.rows[table].copy()
        for change in self.pending:
            if change.table == table:
                _apply(rows, change)
        return list(rows.elements())

    def _in_log_order(self, table):
        listed = self._connection.query(f"SELECT id FROM {table} ORDER BY ROWID")
        rows = {row[0]: row for row in self.visible(table)}
        return [rows[id_] for (id_,) in listed]

    def _find(self, table, row):
        pairs = list(zip(TABLES[table], row, strict=True))
        tests = (f"{name} IS NULL" if value is None else f"{name} = ?" for name, value in pairs)
        query = f"SELECT ROWID FROM {table} WHERE {' AND '.join(tests)}"
        return self._connection.query(query, [value for value in row if value is not None])[0][0]


class Load:
    """The branches' transactions interleave. Each has rows of its own, so none waits for a lock."""

    def __init__(self, source, seed):
        for table, columns in TABLES.items():
            definitions = ", ".join(f"{name} {type_}" for name, type_ in columns.items())
            source.execute(f"CREATE TABLE {table} ({definitions})")
        self.model = Model()
        self.rollbacks = 0
        self._rng = random.Random(seed)
        self._clerks = [Clerk(source, self.model) for _ in range(_BRANCHES)]
        self._archivist = Clerk(source, self.model)
        self._registrar = Clerk(source, self.model)
        self._batches, self._ids = count(1), count(1)

    def step(self):
        if self._rng.random() < 0.12:
            self._register(self._registrar)
            return
        branch = self._rng.randrange(_BRANCHES)
        clerk, chance = self._clerks[branch], self._rng.random()
        if clerk.pending and chance < 0.25:
            clerk.commit()
        elif clerk.pending and chance < 0.3:
            clerk.rollback()
            self.rollbacks += 1
        else:
            self._change(clerk, branch, self._rng.choice(("accounts", "orders", "tags")))

    def open_long_transaction(self, rows):
        """Returns the call that commits it."""
        batch = next(self._batches)
        for line in range(rows):
            self._archivist.insert("archive", (batch, line // 2))
        return self._archivist.commit

    def _register(self, clerk):
        """A transaction of key shifts and cascades."""
        rng, folders = self._rng, clerk.visible("folders")
        for seat in range(len(clerk.visible("seats")), _SEATS):
            clerk.insert("seats", (seat, seat))
        if rng.random() < 0.1:
            clerk.shift("seats", rng.choice(("id", "ticket")), rng.choice((1, -1)))
        folder = rng.randrange(4), rng.choice(_WORDS)
        for old in (row for row in folders if row[0] == folder[0]):
            clerk.delete_folder(old)
        clerk.insert("folders", folder)
        for _ in range(rng.choice((0, 1, 2, 2, 3, 3, 3, 3, 3, 30))):
            clerk.insert(rng.choice(CHILDREN), (next(self._ids), folder[0]))
        clerk.commit()

    def _change(self, clerk, branch, table):
        rng = self._rng
        rows = [row for row in clerk.visible(table) if row[0] % _BRANCHES == branch]
        if table == "tags":
            new = (branch, rng.choice(_WORDS))
        else:
            # Few keys, so that one which is freed is soon taken again.
            keys = range(branch, _BRANCHES * (_MOST_ROWS + 2), _BRANCHES)
            free = [key for key in keys if key not in {row[0] for row in rows}]
            new = (
                rng.choice(free),
                rng.choice(_WORDS),
                Decimal(rng.randint(-(10**8), 10**8)) / 100,
            )
        chance = rng.random()
        if not rows or (chance < 0.35 and len(rows) < _MOST_ROWS):
            clerk.insert(table, new)
        elif chance < 0.8:
            old = rng.choice(rows)
            clerk.update(table, old, new if rng.random() < 0.3 else (old[0], *new[1:]))
        else:
            clerk.delete(table, rng.choice(rows))
