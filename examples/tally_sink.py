"""A Faust sink that counts each table's changes by their kind, in an SQLite file.

ONI_CONFIG=cfg.yml faust -A tally_sink worker
"""

import os
import sqlite3

from oni_sinks.app import SinkApp

database = sqlite3.connect("tally.db")
database.executescript(
    "CREATE TABLE IF NOT EXISTS tally (name, op, n, PRIMARY KEY (name, op));"
    "CREATE TABLE IF NOT EXISTS checkpoint (id PRIMARY KEY, position);"
)


class Position:
    def load(self):
        row = database.execute("SELECT position FROM checkpoint").fetchone()
        return row and row[0]

    def save(self, position):
        with database:
            database.execute("REPLACE INTO checkpoint VALUES (1, ?)", [position])


app = SinkApp("tally", os.environ.get("ONI_CONFIG", "cfg.yml"), checkpoint=Position())


@app.transactions
async def count(transactions):
    async for transaction in transactions:
        # The position commits with the work, so that a kill loses and repeats nothing.
        with database:
            database.executemany(
                "INSERT INTO tally VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET n = n + 1",
                [(change.table.full_name, change.op.value) for change in transaction],
            )
            Position().save(transaction.position)
