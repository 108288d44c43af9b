"""The tables that are to reach the targets."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import KafkaException

from oni_producer.outputs.kafka.checkpoint import read_checkpoints
from oni_producer.outputs.kafka.topics import missing_topics
from oni_shared.config.kafka import KafkaConfig
from oni_shared.config.source import SourceConfig
from oni_shared.errors import OniError
from oni_shared.schema import Table
from oni_tools.ddl.inventory import from_source
from oni_tools.ddl.tables import selected_tables
from oni_tools.doctor.checks import load_parts


class Expected(NamedTuple):
    tables: Sequence[Table]
    will_load: bool


NOTHING = Expected((), False)


def expected_tables(path: Path, passed: Collection[str]) -> Expected:
    """A sink's own file may name no source. The other checks tell of what fails here."""
    with suppress(OniError, KafkaException):
        if "source" in passed:
            return _of_source(load_parts(path, "source").source)
        if "kafka" in passed:
            return _of_topic(load_parts(path, "kafka").kafka)
    return NOTHING


def _of_source(source: SourceConfig) -> Expected:
    tables = [each.table for each in selected_tables(from_source(source, False), source)]
    return Expected(tables, source.snapshot != "never" or source.dbexport is not None)


def _of_topic(kafka: KafkaConfig) -> Expected:
    if missing_topics(kafka):
        return NOTHING
    history = read_checkpoints(kafka)
    checkpoint, published = history.state()
    if checkpoint is None:
        return NOTHING
    notes = checkpoint.position.notes
    tables = [
        Table.from_json(entry.owner, entry.name, entry.schema)
        for name, entry in published.items()
        if notes is None or name in notes.tables
    ]
    return Expected(tables, bool(checkpoint.position.load or history.rows_loaded()))
