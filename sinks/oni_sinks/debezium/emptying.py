"""Finds the rows that a table's topic leaves its consumers with, so that each can be deleted."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from oni_shared.errors import OniError
from oni_shared.kafka.reader import TopicReader
from oni_sinks.debezium.formats import Format

_SCHEMA = """
    PRAGMA temp_store = FILE;
    CREATE TABLE held (identity, key, value);
    CREATE INDEX by_identity ON held (identity);
"""


def has_events(reader: TopicReader) -> bool:
    bounds = _bounds(reader)
    if any(low for low, _ in bounds.values()):
        return True
    ends = {partition: high for partition, (_, high) in bounds.items()}
    return any(ends.values()) and next(reader.starting(len(ends)).read_to(ends), None) is not None


def held_rows(
    reader: TopicReader, format_: Format, is_compacted: bool
) -> Iterator[tuple[bytes | None, bytes]]:
    """Each one's key, and the event that last wrote it."""
    bounds = _bounds(reader)
    if not is_compacted and any(low for low, _ in bounds.values()):
        raise OniError(
            f"Its table is emptied, and {reader.topic} no longer holds every row that must be "
            "deleted. Set target.debezium.on_truncate to event, once its consumers act on that."
        )
    ends = {partition: high for partition, (_, high) in bounds.items()}
    with closing(sqlite3.connect("")) as database:
        database.executescript(_SCHEMA)
        for message in reader.starting(len(ends)).read_to(ends):
            try:
                _note(database, format_, message.key(), message.value())
            except (ValueError, LookupError, TypeError, EOFError):
                raise OniError(
                    f"Its table is emptied, and offset {message.offset()} of {reader.topic} is not "
                    "an event in this format. Set target.debezium.on_truncate to event."
                ) from None
        yield from database.execute("SELECT key, value FROM held")


def _bounds(reader: TopicReader) -> dict[int, tuple[int, int]]:
    return {partition: reader.bounds(partition) for partition in range(reader.partition_count())}


def _note(
    database: sqlite3.Connection, format_: Format, key: bytes | None, value: bytes | None
) -> None:
    event: dict[str, Any] = (
        format_.read(value) if value else dict.fromkeys(("before", "after", "op"))
    )
    if event["op"] == "t":
        database.execute("DELETE FROM held WHERE key IS NULL")
    if key is not None or event["before"]:
        one = "SELECT rowid FROM held WHERE identity = ? LIMIT 1"
        database.execute(
            f"DELETE FROM held WHERE rowid = ({one})", [key or _identity(event["before"])]
        )
    if event["after"]:
        database.execute(
            "INSERT INTO held VALUES (?, ?, ?)", (key or _identity(event["after"]), key, value)
        )


def _identity(row: dict[str, object]) -> str:
    """A column that was added is NULL in the rows from before."""
    return repr([(name, value) for name, value in row.items() if value is not None])
