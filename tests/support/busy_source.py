"""A source with awkward names, a writer that never waits for a lock, and statistics running."""

import random
import time
from collections import Counter
from contextlib import suppress
from functools import partial

from oni_shared.informix.errors import InformixError, LockedError
from tests.support.threads import repeating

PARENT, CHILD, JOURNAL, READINGS = (
    f'"Shop"."{name}"' for name in ("Parent", "Child", "Journal", "Readings")
)
_DEFINITIONS = {
    PARENT: '(id INT PRIMARY KEY, "Code" INT UNIQUE, "Long Note" TEXT, "Photo" BLOB)',
    CHILD: f'(id INT PRIMARY KEY, "Parent Id" INT REFERENCES {PARENT} ON DELETE CASCADE)',
    JOURNAL: '(n INT, "Entry" VARCHAR(12))',
    READINGS: "(id INT PRIMARY KEY, n INT) "
    "FRAGMENT BY RANGE (id) INTERVAL (20) PARTITION p0 VALUES < 20 IN rootdbs",
}
SELECTION = [{"name": "*", "recover_unsupported_via_log": True}]
# A duplicate, or a key that is missing or in use.
_REFUSALS = {-239, -268, -691, -692}


def create_tables(database):
    for name, definition in _DEFINITIONS.items():
        database.execute(f"CREATE TABLE {name} {definition}")
    for n in range(0, 20, 2):
        database.execute(f"INSERT INTO {PARENT} VALUES (?, ?, ?, NULL)", n, n, b"first")
        database.execute(f"INSERT INTO {CHILD} VALUES (?, ?)", n, n % 6)
        database.execute(f"INSERT INTO {JOURNAL} VALUES (?, 'café')", n % 4)
        database.execute(f"INSERT INTO {READINGS} VALUES (?, 0)", n)


def contents(database, target):
    """The rows of each table, at the source and on the target."""
    names = {name.lower(): name for name in target.table_names()}

    def rows(server, name):
        return Counter(map(tuple, server.query(f"SELECT * FROM {name}")))

    def replica(name):
        return rows(target, f'"{names[name.split(chr(34))[3].lower()]}"')

    return {n: rows(database, n) for n in _DEFINITIONS}, {n: replica(n) for n in _DEFINITIONS}


def _statement(rng, encoding):
    a, b = rng.randrange(30), rng.randrange(30)
    note = f"süß {b}".encode(encoding)
    choices = (
        (f'INSERT INTO {PARENT} (id, "Code") VALUES ({a}, {b})', []),
        (f'UPDATE {PARENT} SET "Code" = {b}, "Long Note" = ? WHERE id = {a}', [note]),
        (f"DELETE FROM {PARENT} WHERE id = {a}", []),
        (f'INSERT INTO {CHILD} (id, "Parent Id") VALUES ({a}, {b})', []),
        (f"UPDATE {CHILD} SET id = {b} WHERE id = {a}", []),
        (f"INSERT INTO {READINGS} VALUES ({a + b}, 0)", []),
        (f"UPDATE {READINGS} SET n = n + 1 WHERE id > {a + b}", []),
        (f"INSERT INTO {JOURNAL} VALUES ({a % 4}, 'café')", []),
        (f"DELETE FROM {JOURNAL} WHERE n = {a}", []),
    )
    return rng.choices(choices, (4, 4, 2, 4, 2, 2, 2, 1, 1))[0]


def _write(connection, rng):
    for _ in range(rng.randint(1, 3)):
        try:
            connection.execute(*_statement(rng, connection.encoding))
        except InformixError as error:
            if error.code not in _REFUSALS:
                raise
        time.sleep(rng.random() / 200)
    connection.rollback() if rng.random() < 0.1 else connection.commit()


def _update_statistics(connection, rng):
    # It may meet the catalog locks of the test's own DDL.
    with suppress(LockedError):
        connection.execute("UPDATE STATISTICS")
    time.sleep(rng.random() / 20)
    connection.commit()


def in_use(database, seed):
    """Fails at the end if the writer has met any error, such as a lock."""

    def job(work, pause):
        return partial(work, database.connect(autocommit=False), random.Random(seed)), pause

    return repeating(job(_write, 0.02), job(_update_statistics, 0.1))
