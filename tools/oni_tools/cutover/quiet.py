"""Tells whether anything still writes to the source."""

from collections.abc import Mapping
from typing import NamedTuple

from oni_producer.model.catalog import BEACON
from oni_producer.outputs.kafka.checkpoint import Checkpoint as Published
from oni_shared.errors import OniError
from oni_tools.ddl.partitions import read_partitions
from oni_tools.verify.pipeline import Pipeline, reading_kafka

_WRITERS = (
    "SELECT DISTINCT owner, tabname FROM sysmaster:informix.syslocks "
    "WHERE dbsname = ? AND type IN ('X', 'IX', 'SIX', 'XR') ORDER BY 1, 2"
)
_MOST_NAMED = 5


class Glance(NamedTuple):
    """The source at one moment, with all that it had committed published."""

    published: Published
    writers: list[str]
    """The open transactions that have written."""
    counters: Mapping[str, object]

    def stirrings(self, earlier: "Glance") -> list[str]:
        found = [*self.writers[:_MOST_NAMED]]
        if changes := self.published.changes - earlier.published.changes:
            found.append(f"{changes:,} change(s) were committed")
        elif self.published.seq != earlier.published.seq:
            found.append("a table was altered or loaded")
        moved = (name for name, now in self.counters.items() if now != earlier.counters.get(name))
        return found or [f"{name} gave out a number" for name in moved][:_MOST_NAMED]


def open_writers(pipeline: Pipeline) -> list[str]:
    if (source := pipeline.source).is_export:
        return []
    names = {table.name for table in source.tables} - {BEACON}
    with source.translating():
        locks = source.connection.query(_WRITERS, [source.database.name])
    return [
        f"session {session} has an open transaction on {name.rstrip()}"
        for session, name in locks
        if name.rstrip() in names
    ]


def glance(pipeline: Pipeline) -> Glance:
    """Locks come first: a transaction that ends meanwhile shows either there or in the topic."""
    source, writers, counters = pipeline.source, open_writers(pipeline), {}
    if not source.is_export:
        with source.translating():
            headers = read_partitions(source.connection)
        counters = {str(n): h.counters for n, h in headers.items() if n.name != BEACON}
    with reading_kafka():
        if (published := pipeline.published_past_reads()) is None:
            raise OniError("Nothing is published on target.kafka.topic. Start oni-producer.")
    return Glance(published, writers, counters)
