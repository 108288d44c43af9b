"""The workloads: seeded transactions, and a cache of their CDC bytes and final contents.

A change is (table, old row, new row), with None for the row that an insert or a delete lacks.
"""

import hashlib
import marshal
import os
import random
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from pathlib import Path

from benchmarks import rows
from benchmarks.rows import Table, fingerprint, image
from tests.support import cdc_records as records

HOME = Path(__file__).resolve().parents[1] / ".stack" / "bench"
FIRST_LSN = 2 << 32
FIRST_TABLE_ID = 100
CLOSING_KEYS = (-1, -2)
"""Each workload ends by adding these rows to each table with a key: they show that it has ended."""
_SOURCE_TIME = 1_700_000_000
_BULK_ROWS = 1000
_HOT_ROWS = 100
_FIRST_INSERTS = 100
_CHANGES_A_TABLE = 50
_OPEN_ROWS = 20
_RECORDS_A_READ, _BYTES_A_READ = 256, 2**18


def _batches(changes, size):
    while batch := list(islice(changes, size)):
        yield batch


def _inserts(table, size):
    return ((table, None, table.row(key, key // 7, key)) for key in range(1, size + 1))


def _small_transactions(changes, chance):
    while batch := list(islice(changes, chance.randint(1, 10))):
        yield batch


def _mixed(tables, chance):
    """Half inserts, 40% updates and 10% deletes, none of which breaks a foreign key."""
    live, children = {table: [] for table in tables}, Counter()
    for number in count(1):
        draw = chance.random()
        while True:
            table = chance.choice(tables)
            present, parent = live[table], table.parent
            if draw < 0.5 or number <= _FIRST_INSERTS:
                if parent and not live[parent]:
                    continue
                parent_key = chance.choice(live[parent])[0] if parent else number // 7
                children[parent_key] += bool(parent)
                present.append(table.row(number, parent_key, number))
                yield table, None, present[-1]
            elif not present:
                continue
            elif draw < 0.9:
                at = chance.randrange(len(present))
                old = present[at]
                present[at] = _updated(table, old, number)
                yield table, old, present[at]
            else:
                at = chance.randrange(len(present))
                if children[present[at][0]]:
                    continue
                present[at], present[-1] = present[-1], present[at]
                children[present[-1][1]] -= bool(parent)
                yield table, present.pop(), None
            break


def _updated(table, old, number):
    """Quantity, amount, status and time change."""
    new = table.row(old[0], old[1], number)
    return (*new[:4], old[4], new[5], old[6], new[7], *old[8:])


def _hot(table, chance):
    present = []
    for change in _inserts(table, _HOT_ROWS):
        present.append(change[2])
        yield change
    for number in count(_HOT_ROWS + 1):
        at = chance.randrange(_HOT_ROWS)
        old = present[at]
        present[at] = _updated(table, old, number)
        yield table, old, present[at]


def _scattered_updates(table, table_rows, size, chance):
    for number, key in enumerate(chance.sample(range(1, table_rows + 1), size), table_rows + 1):
        old = table.row(key, key // 7, key)
        yield table, old, _updated(table, old, number)


def _shop():
    customers, products = Table("customers"), Table("products")
    orders = Table("orders", customers)
    invoices = Table("invoices", orders)
    leaves = {"addresses": customers, "stock": products, "items": orders, "payments": invoices}
    return [customers, products, orders, invoices, *(Table(*leaf) for leaf in leaves.items())]


@dataclass(frozen=True)
class Workload:
    name: str
    size: int
    """Changes, without the closing rows."""

    def __str__(self):
        return f"{self.name}-{self.size}"

    @cached_property
    def tables(self):
        match self.name:
            case "oltp":
                return _shop()
            case "wide":
                return [Table("ledger", width=202)]
            case "tables":
                return [
                    Table(f"ledger_{number}") for number in range(self.size // _CHANGES_A_TABLE)
                ]
            case "keyless":
                return [Table("ledger", has_key=False), Table("closing")]
        return [Table("ledger")]

    @property
    def keyed_tables(self):
        return [table for table in self.tables if table.has_key]

    @property
    def initial_count(self):
        return {"keyless": 20, "shift": 1}.get(self.name, 0) * self.size

    def initial_rows(self):
        """What the first table holds before the first change."""
        return (row for _, _, row in _inserts(self.tables[0], self.initial_count))

    @property
    def changes(self):
        return self.size + len(CLOSING_KEYS) * len(self.keyed_tables)

    @property
    def _held_open(self):
        """So many of the first transactions commit only at the end."""
        return self.size // 2 // _OPEN_ROWS if self.name == "open" else 0

    def transactions(self):
        chance, table = random.Random(1), self.tables[0]
        if self.name in ("oltp", "tables", "hot"):
            changes = _hot(table, chance) if self.name == "hot" else _mixed(self.tables, chance)
            yield from _small_transactions(islice(changes, self.size), chance)
        elif self.name == "keyless":
            changes = _scattered_updates(table, self.initial_count, self.size, chance)
            yield from _small_transactions(changes, chance)
        elif self.name == "shift":
            yield [(table, row, (row[0] + 1, *row[1:])) for row in self.initial_rows()]
        elif self.name == "open":
            changes = _inserts(table, self.size)
            yield from islice(_batches(changes, _OPEN_ROWS), self._held_open)
            yield from _small_transactions(changes, chance)
        else:
            length = {"transaction": self.size, "steady": 1}.get(self.name, _BULK_ROWS)
            yield from _batches(_inserts(table, self.size), length)
        yield [(t, None, t.row(key, key, 0)) for t in self.keyed_tables for key in CLOSING_KEYS]

    @property
    def contents(self):
        """Each table's final count of rows and sum of fingerprints."""
        return self._prepared[0]

    @property
    def reads(self):
        """The CDC stream, cut as a server cuts it: (bytes, LSN of the last record)."""
        return self._prepared[1]

    @cached_property
    def _prepared(self):
        recipe = hashlib.sha256(Path(__file__).read_bytes() + Path(rows.__file__).read_bytes())
        path = HOME / "workloads" / f"{self}-{recipe.hexdigest()[:12]}"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(f".{os.getpid()}")
            partial.write_bytes(marshal.dumps(self._prepare()))
            partial.rename(path)
        return marshal.loads(path.read_bytes())

    def _prepare(self):
        contents = {table.name: [0, 0] for table in self.tables}
        initial = sum(map(fingerprint, self.initial_rows()))
        contents[self.tables[0].name] = [self.initial_count, initial]
        # The steady workload is served by the clock, a transaction of three records at a time.
        most = 3 if self.name == "steady" else _RECORDS_A_READ
        reads, pending, length = [], [], 0
        for record in self._records(contents):
            if len(pending) == most or length + len(record) > _BYTES_A_READ:
                reads.append(_read_of(pending))
                pending, length = [], 0
            pending.append(record)
            length += len(record)
        return contents, [*reads, _read_of(pending)]

    def _records(self, contents):
        """Brings `contents` up to date as it goes."""
        ids = {table: number for number, table in enumerate(self.tables, FIRST_TABLE_ID)}
        lsns, waiting = count(FIRST_LSN + 64, 64), []
        for number, transaction in enumerate(self.transactions()):
            if transaction[0][2] and transaction[0][2][0] in CLOSING_KEYS:
                yield from (records.commit(next(lsns), txid, _SOURCE_TIME) for txid in waiting)
            txid = 25 + min(number, self._held_open)
            yield records.begin(next(lsns), txid, _SOURCE_TIME)
            for table, old, new in transaction:
                totals = contents[table.name]
                if old:
                    totals[:] = totals[0] - 1, totals[1] - fingerprint(old)
                    kind = records.UPDBEF if new else records.DELETE
                    yield records.row(kind, next(lsns), txid, ids[table], *image(old))
                if new:
                    totals[:] = totals[0] + 1, totals[1] + fingerprint(new)
                    kind = records.UPDAFT if old else records.INSERT
                    yield records.row(kind, next(lsns), txid, ids[table], *image(new))
            if number < self._held_open:
                waiting.append(txid)
            else:
                yield records.commit(next(lsns), txid, _SOURCE_TIME)


def _read_of(pending):
    return b"".join(pending), records.lsn_of(records.COMMTX, pending[-1])
