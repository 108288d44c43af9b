"""Reads the topic in the source's order, as a sink does, but outside any group."""

import logging
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from difflib import get_close_matches

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from oni_producer.model.selection import table_matches
from oni_producer.outputs.kafka.topics import client_name
from oni_shared.config import Config
from oni_shared.errors import OniError
from oni_shared.kafka import consumer_settings, error_of
from oni_shared.schema import Table
from oni_sinks.checks import topic_problem
from oni_sinks.reading.align import align
from oni_sinks.reading.merge import Entry, Merger, ResumePoint
from oni_sinks.reading.probe import Probe
from oni_sinks.reading.reset import earliest_cut
from oni_tools.published import read_published

log = logging.getLogger(__name__)

_PAUSE_BYTES = 8 * 2**20


def changes(
    config: Config, from_beginning: bool, until_caught_up: bool, patterns: Sequence[str]
) -> Generator[list[Entry], None, None]:
    """The changes between one mark and the next, of the tables that match if any are named."""
    kafka = config.kafka
    with closing(Probe(kafka, client_name(kafka))) as probe:
        if problem := topic_problem(probe):
            raise OniError(problem)
        if patterns:
            _warn_of_unmatched(config, patterns)
        count = probe.partition_count()
        if from_beginning:
            places = earliest_cut(probe, count)
        else:
            places = align(probe, {p: probe.bounds(p)[1] for p in range(count)})
        last = probe.boundary(0, lambda _: False)[0] if until_caught_up else None
    end = last.mark.number if last else 0
    if until_caught_up and places[0].mark >= end:
        return
    log.debug("Reading %s after mark %d.", kafka.topic, places[0].mark)
    with closing(Consumer(consumer_settings(kafka, client_name(kafka)))) as consumer:
        merger = Merger(kafka.topic, places, count, frozenset(config.sink.ignore_messages))
        consumer.assign([TopicPartition(kafka.topic, p, at.offset) for p, at in places.items()])
        paused: set[int] = set()
        while True:
            waited = time.monotonic()
            while not _fetch(consumer, merger):
                if until_caught_up and time.monotonic() - waited > kafka.flush_timeout_ms / 1000:
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            while segment := merger.next_segment():
                yield [entry for entry in segment.entries if _is_wanted(entry, patterns)]
                if until_caught_up and segment.mark.number >= end:
                    return
            paused = _pause_full(consumer, merger, kafka.topic, places, paused)


def _is_wanted(entry: Entry, patterns: Sequence[str]) -> bool:
    """A gap concerns every table."""
    if not (patterns and entry.table):
        return True
    table = Table(entry.owner, entry.table, ())
    return any(table_matches(pattern, table) for pattern in patterns)


def _warn_of_unmatched(config: Config, patterns: Sequence[str]) -> None:
    try:
        published = read_published(config.kafka)
    except KafkaException as error:
        log.warning("--table is not checked against the topic's tables: %s.", error_of(error).str())
        return
    tables = [Table(t.owner, t.name, ()) for t in published.tables] if published else []
    for pattern in patterns:
        if not any(table_matches(pattern, table) for table in tables):
            near = get_close_matches(pattern, [table.name for table in tables], 1)
            hint = f" Did you mean {near[0]}?" if near else ""
            log.warning("--table %r matches no table of the topic so far.%s", pattern, hint)


def _fetch(consumer: Consumer, merger: Merger) -> bool:
    messages = consumer.consume(1000, 0.1)
    for message in merger.add_all(messages):
        if message.error().code() != KafkaError._PARTITION_EOF:
            raise KafkaException(message.error())
    if merger.is_outgrown:
        raise OniError("Partitions were added to the topic. Start oni tail again.")
    return bool(messages)


def _pause_full(
    consumer: Consumer,
    merger: Merger,
    topic: str,
    places: Mapping[int, ResumePoint],
    paused: set[int],
) -> set[int]:
    """So that a partition that runs ahead of the others does not fill memory."""
    full = {partition for partition in places if merger.waiting_bytes(partition) > _PAUSE_BYTES}
    consumer.pause([TopicPartition(topic, partition) for partition in full - paused])
    consumer.resume([TopicPartition(topic, partition) for partition in paused - full])
    return full
