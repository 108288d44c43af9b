"""A random history of tables with foreign keys and a second unique key, whose values are reused."""

import random

from tests.support.canonical import canonical_rows

DDL = (
    "CREATE TABLE account (id INTEGER NOT NULL PRIMARY KEY, code INTEGER NOT NULL UNIQUE)",
    "CREATE TABLE posting (id INTEGER NOT NULL PRIMARY KEY, account INTEGER, "
    "slot INTEGER NOT NULL UNIQUE, FOREIGN KEY (account) REFERENCES account (id))",
    "CREATE TABLE audit (account INTEGER, FOREIGN KEY (account) REFERENCES account (id))",
)
_RANGE = range(1, 9)


class LedgerWorkload:
    def __init__(self, capture, seed, with_keyless=True):
        self._capture = capture
        self._rng = random.Random(seed)
        columns = {"id": "integer", "code": "integer"}
        self.account = capture.table("account", columns, ["id"], unique=[["code"]])
        columns = dict.fromkeys(("id", "account", "slot"), "integer")
        self.posting = capture.table("posting", columns, ["id"], unique=[["slot"]])
        self.audit = capture.table("audit", {"account": "integer"})
        self._rows = {self.account: [], self.posting: [], self.audit: []}
        self._tables = list(self._rows)[: 3 if with_keyless else 2]

    def expected(self):
        return {table: canonical_rows(table, rows) for table, rows in self._rows.items()}

    def run(self, transactions):
        for _ in range(transactions):
            with self._capture.begin() as transaction:
                for _ in range(self._rng.randint(1, 6)):
                    self._try_change(transaction, self._rng.choice(self._tables))

    def _try_change(self, transaction, table):
        rng, rows = self._rng, self._rows[table]
        before = rng.choice(rows) if rows and rng.random() < 0.6 else None
        after = tuple(rng.choice(_RANGE) for _ in table.columns)
        if before is not None:
            mixed = tuple(map(rng.choice, zip(before, after, strict=True)))
            after = None if rng.random() < 0.4 else mixed
        changed = [*rows, *filter(None, [after])]
        if before is not None:
            changed.remove(before)
        if not self._is_valid(self._rows | {table: changed}):
            return
        self._rows[table] = changed
        if before is None:
            transaction.insert(table, after)
        elif after is None:
            transaction.delete(table, before)
        else:
            transaction.update(table, before, after)

    def _is_valid(self, state):
        accounts, postings, audits = state.values()
        unique = ((accounts, 0), (accounts, 1), (postings, 0), (postings, 2))
        referred = {row[1] for row in postings} | {row[0] for row in audits}
        return referred <= {row[0] for row in accounts} and all(
            len({row[column] for row in rows}) == len(rows) for rows, column in unique
        )
