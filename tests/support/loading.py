"""Runs a load in this process, an event at a time, while a shop's tables change."""

import os
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import asdict

import orjson
from pydantic import TypeAdapter

from oni_producer.model.events import Transaction
from oni_producer.model.position import Position
from oni_producer.pipeline import open_source
from oni_producer.watching.supervisor import Supervisor
from oni_shared.informix.errors import InformixError
from tests.support.following import PATIENCE_SECONDS
from tests.support.records import events_in

SHOP = {
    "child": "id INT PRIMARY KEY, parent INT",
    "keyless": "a INT, b VARCHAR(5)",
    "parent": "id INT PRIMARY KEY, code INT UNIQUE, n INT",
}
# A duplicate, a missing parent, a parent in use, and a lock.
_REFUSALS = {-239, -268, -691, -692, -244, -271}


def open_shop(database, rows=30):
    """The child is loaded before its parent."""
    for name, columns in SHOP.items():
        database.execute(f"CREATE TABLE {name} ({columns})")
    database.execute("ALTER TABLE child ADD CONSTRAINT FOREIGN KEY (parent) REFERENCES parent (id)")
    for n in range(rows):
        database.execute("INSERT INTO parent VALUES (?, ?, 0)", 2 * n, 2 * n)
        database.execute("INSERT INTO child VALUES (?, ?)", 2 * n, 2 * (n % 5))
        database.execute("INSERT INTO keyless VALUES (?, 'x')", n % 10)
    return database


def write_something(connection, rng):
    """Keys move both ways, unique values change hands, and equal rows come and go."""
    a, b = rng.randrange(60), rng.randrange(60)
    statement = rng.choice(
        (
            f"INSERT INTO parent VALUES ({a}, {b}, 0)",
            f"UPDATE parent SET id = {b} WHERE id = {a}",
            f"UPDATE parent SET code = {b} WHERE id = {a}",
            f"UPDATE parent SET n = n + 1 WHERE id BETWEEN {a} AND {a + 4}",
            f"DELETE FROM parent WHERE id = {a}",
            f"INSERT INTO child VALUES ({a}, {b})",
            f"UPDATE child SET id = {b} WHERE id = {a}",
            f"DELETE FROM child WHERE id = {a}",
            f"INSERT INTO keyless VALUES ({a % 10}, 'x')",
            f"INSERT INTO keyless VALUES ({a % 10}, NULL)",
            f"UPDATE keyless SET a = {b % 10} WHERE a = {a % 20}",
            f"DELETE FROM keyless WHERE a = {a}",
        )
    )
    try:
        connection.execute(statement)
    except InformixError as error:
        if error.code not in _REFUSALS:
            raise


def contents(database, names=SHOP):
    return {name: Counter(database.query(f"SELECT * FROM {name}")) for name in names}


def request(folder, name, group=""):
    """Dated back, so that it need not settle."""
    path, written = folder / f"snapshot_{name}", time.time_ns() - 10**9
    path.write_text(group)
    os.utime(path, ns=(written, written))
    return path


class Loader:
    """`transactions` holds each one's records, as a sink would get them."""

    def __init__(self, database, **settings):
        self.database = database
        self.settings = {"snapshot": "initial", "snapshot_chunk_rows": 4} | settings
        self.transactions, self.checkpoints = [], []
        self.position = self._source = None
        self.restart()

    def restart(self, **settings):
        """All that survives is the position, as a checkpoint would give it back."""
        self.close()
        self.settings |= settings
        self.supervisor = Supervisor()
        self._source = open_source(self.database.config(**self.settings), None, self.supervisor)
        position = self.position or self._source.first_position(0)
        self.position = TypeAdapter(Position).validate_json(orjson.dumps(asdict(position)))
        self._events = events_in(self._source.read(self.position))

    def step(self):
        event = next(self._events)
        if isinstance(event, Transaction):
            self.transactions.append(event)
        self.position = event.after if isinstance(event, Transaction) else event.position
        self.checkpoints.append(self.position)
        return event

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, f"gave up at {self.position}"
            self.step()
        return self

    def finish(self):
        """Until the load is over, and the stream has all that is committed."""
        with closing(self.database.connect()) as connection:
            connection.execute("INSERT INTO keyless VALUES (?, 'end')", [len(self.transactions)])
        last = {"a": len(self.transactions), "b": "end"}
        return self.until(
            lambda: (
                not self.position.load
                and any(last.items() <= change.after.items() for change in self.records("insert"))
            )
        )

    def run_out(self):
        with suppress(StopIteration):
            self.until(lambda: False)
        return self

    def records(self, op, table=None):
        changes = (change for each in self.transactions for change in each.changes)
        return [c for c in changes if c.op == op and table in (None, c.table.name)]

    def begun(self):
        return [change.table.name for change in self.records("load_begin")]

    def close(self):
        if self._source is not None:
            self._events.close()
            self._source.close()
