"""What it means for the stream when an operator moves the capture position."""

import logging
from dataclasses import replace

from oni_producer.model.moves import carried_over
from oni_producer.model.position import Position
from oni_producer.outputs.kafka.checkpoint import Checkpoint
from oni_shared.core.avro import lsn_text
from oni_shared.errors import OniError
from oni_shared.record import json_text

log = logging.getLogger(__name__)


def new_epoch(old: Checkpoint, position: Position) -> tuple[Checkpoint, str | None]:
    """The checkpoint after the move and, if it may pass over changes, the detail of its gap."""
    if old.unfinished_lsn is not None:
        raise OniError(
            f"The position cannot move while the transaction that commits at LSN "
            f"{old.unfinished_lsn:#x} is partly published ({old.index} of {old.count} changes). "
            "Run without -l, -R and logging.clean_restart until it is whole."
        )
    was = old.position
    landing = max(position.restart_lsn, position.commit_lsn)
    moved = replace(
        old,
        epoch=old.epoch + 1,
        position=replace(carried_over(was, position), load=was.load),
        overlap_until=max(was.commit_lsn, old.overlap_until or 0),
        source_time=None,
    )
    # A later restart LSN alone loses the transactions that were open at the old position.
    if position.restart_lsn <= was.restart_lsn and position.commit_lsn <= was.commit_lsn:
        log.info(
            "Epoch %d rewinds to LSN %#x. Transactions up to LSN %#x are flagged as overlap.",
            moved.epoch,
            landing,
            moved.overlap_until,
        )
        return moved, None
    log.warning(
        "Epoch %d jumps from LSN %#x to %#x. Changes in between are lost, and sinks stop there.",
        moved.epoch,
        was.commit_lsn,
        landing,
    )
    return moved, json_text({"from_lsn": lsn_text(was.commit_lsn), "to_lsn": lsn_text(landing)})
