"""`oni-producer --move-tables`: puts each published table where a new topic would have it.

A table's later changes cannot overtake its earlier ones if every group has consumed those.
"""

import logging
from contextlib import closing
from dataclasses import replace
from threading import Event
from uuid import uuid4

from confluent_kafka import KafkaException

from oni_producer.model.roles import OutputInterruptedError
from oni_producer.outputs.kafka.checkpoint import (
    Checkpoint,
    CheckpointLog,
    TableEntry,
    notes_entries,
)
from oni_producer.outputs.kafka.groups import groups_behind
from oni_producer.outputs.kafka.placement import Placement
from oni_producer.outputs.kafka.records import Messages
from oni_producer.outputs.kafka.topics import Topics, missing_topics
from oni_producer.outputs.kafka.writer import Writer
from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import OniError
from oni_shared.kafka.clients import reason_of

log = logging.getLogger(__name__)

Moves = list[tuple[TableEntry, int]]
"""Each table as it is stored, and its new partition."""


def move_tables(kafka: KafkaConfig) -> None:
    try:
        moves = _move(kafka)
    except KafkaException as exception:
        raise _interrupted(reason_of(exception)) from None
    except OutputInterruptedError as error:
        raise _interrupted(str(error)) from None
    for table, partition in moves:
        log.info("Moved %s from partition %d to %d.", table.full_name, table.partition, partition)
    if moves:
        log.warning(
            "To read this topic from before now (a reset, a new or restored target), run one "
            "sink process for that target until it has caught up. Several could reorder a table."
        )
    else:
        log.info("Every table is on its partition already.")


def _move(kafka: KafkaConfig) -> Moves:
    if missing_topics(kafka):
        raise _nothing_published(kafka)
    topics = Topics(kafka, may_create=False)
    with closing(CheckpointLog(kafka)) as history:
        # Look first, so that a move that is refused does not disturb a running producer.
        _, moves = _checked_plan(kafka, topics, history.catch_up())
        if not moves:
            return []
        with closing(Writer(kafka, topics, Event())) as writer:
            writer.fence_others()
            history.catch_up(topics.offsets(kafka.checkpoint_topic, 1, "latest")[0])
            stored, moves = _checked_plan(kafka, topics, history)
            moved = [replace(table, partition=partition) for table, partition in moves]
            entries = [*moved, *notes_entries(stored.position.notes, None)]
            # Another writer's name stops a producer that still runs with the old groups.
            stored = replace(stored, writer=uuid4().hex)
            writer.send(Messages(), [], [*entries, stored])
            writer.commit(stored)
    return moves


def _checked_plan(
    kafka: KafkaConfig, topics: Topics, history: CheckpointLog
) -> tuple[Checkpoint, Moves]:
    stored, tables = history.state()
    if stored is None or stored.topic_id != topics.topic_id:
        raise _nothing_published(kafka)
    fresh = Placement(kafka.table_groups, topics.partitions, ())
    places = ((table, fresh.partition(table)) for _, table in sorted(tables.items()))
    moves = [(table, partition) for table, partition in places if partition != table.partition]
    if not moves:
        return stored, []
    if stored.unfinished_lsn is not None:
        raise OniError(
            f"No table was moved: the transaction that commits at LSN {stored.unfinished_lsn:#x} "
            f"is partly published ({stored.index} of {stored.count} changes). Run the producer "
            "with the earlier table_groups until it is whole."
        )
    if behind := list(groups_behind(kafka, topics, [table for table, _ in moves])):
        named = "; ".join(
            f"group {group} has changes of {table} to read" for group, table in behind
        )
        raise OniError(
            f"No table was moved: {named}. Stop the producer, let each group catch up, and try "
            "again. Delete a group that is no longer used with kafka-consumer-groups.sh --delete."
        )
    return stored, moves


def _nothing_published(kafka: KafkaConfig) -> OniError:
    return OniError(
        f"Topic {kafka.topic} has no checkpoint, so there is no table to move. "
        "Check target.kafka.topic, or start the producer without --move-tables."
    )


def _interrupted(reason: str) -> OniError:
    return OniError(
        f"The move was interrupted: {reason.rstrip('.')}. Either all tables moved or none did. "
        "See that the brokers are up and the producer is stopped, and run it again."
    )
