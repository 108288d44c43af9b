"""Reads the topic in the source's order, as a sink does, but outside any group."""

import logging
from collections.abc import Generator, Sequence
from contextlib import closing
from difflib import get_close_matches

from confluent_kafka import KafkaError, KafkaException

from oni_producer.model.selection import table_matches
from oni_producer.outputs.kafka.checkpoint import read_checkpoints
from oni_shared.config import Config
from oni_shared.errors import OniError
from oni_shared.kafka.clients import error_of
from oni_shared.schema import Table
from oni_sinks.reading.align import align
from oni_sinks.reading.merge import Entry, Merger
from oni_sinks.reading.probe import Probe, topic_problem
from oni_sinks.reading.reset import cut_before

log = logging.getLogger(__name__)


def changes(
    config: Config, from_beginning: bool, until_caught_up: bool, patterns: Sequence[str]
) -> Generator[list[Entry], None, None]:
    """The changes between one mark and the next, of the tables that match if any are named."""
    kafka = config.kafka
    with closing(Probe(kafka)) as probe:
        if problem := topic_problem(probe):
            raise OniError(problem)
        if patterns:
            _warn_of_unmatched(config, patterns)
        count = probe.partition_count()
        if from_beginning:
            places = cut_before(probe, None)
        else:
            places = align(probe, {p: probe.bounds(p)[1] for p in range(count)})
        last = probe.boundary(0, lambda _: False)[0] if until_caught_up else None
        end = last.mark.number if last else 0
        if until_caught_up and places[0].mark >= end:
            return
        log.debug("Reading %s after mark %d.", kafka.topic, places[0].mark)
        merger = Merger(kafka.topic, places, count, frozenset(config.sink.ignore_messages))
        probe.starting({partition: place.offset for partition, place in places.items()})
        while True:
            messages = probe.fetch(kafka.flush_timeout_ms / 1000 if until_caught_up else 0.1)
            if until_caught_up and not messages:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            for message in merger.add_all(messages):
                if message.error().code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(message.error())
            if merger.is_outgrown:
                raise OniError("Partitions were added to the topic. Start oni tail again.")
            while segment := merger.next_segment():
                yield [entry for entry in segment.entries if _is_wanted(entry, patterns)]
                if until_caught_up and segment.mark.number >= end:
                    return
            probe.pause(merger.crowded(probe.paused))


def _is_wanted(entry: Entry, patterns: Sequence[str]) -> bool:
    """A gap concerns every table."""
    if not (patterns and entry.table):
        return True
    table = Table(entry.owner, entry.table, ())
    return any(table_matches(pattern, table) for pattern in patterns)


def _warn_of_unmatched(config: Config, patterns: Sequence[str]) -> None:
    try:
        _, published = read_checkpoints(config.kafka).state()
    except KafkaException as error:
        log.warning("--table is not checked against the topic's tables: %s.", error_of(error).str())
        return
    tables = [Table(t.owner, t.name, ()) for t in published.values()]
    for pattern in patterns:
        if not any(table_matches(pattern, table) for table in tables):
            near = get_close_matches(pattern, [table.name for table in tables], 1)
            hint = f" Did you mean {near[0]}?" if near else ""
            log.warning("--table %r matches no table of the topic so far.%s", pattern, hint)
