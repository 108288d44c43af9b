"""Decides, for a new reading, whether suspended tables first catch up from the topic."""

import logging
from dataclasses import replace

from oni_sinks.reading.align import places_at
from oni_sinks.reading.merge import ResumePoint
from oni_sinks.reading.probe import Probe
from oni_sinks.state.checkpoint import Checkpoint
from oni_sinks.state.table_states import Phase, TableStates

log = logging.getLogger(__name__)


def catch_up_start(
    probe: Probe, checkpoint: Checkpoint, states: TableStates
) -> dict[int, ResumePoint] | None:
    """None if there is nothing to read again. `states` is then left with news to save."""
    marks = checkpoint.marks
    if not (rows := [row for row in states.held(marks) if row.phase is Phase.RESUMING]):
        return None
    mark = min(row.from_mark for row in rows)
    if mark >= max(marks.values()):
        states.lift(rows)
        return None
    is_ours = all(marks.keys() >= set(row.needed_partitions) for row in rows)
    if is_ours and (places := places_at(probe, marks, mark)):
        log.info("Resuming %d table(s) from mark %d.", len(rows), mark)
        return places
    log.warning("The topic no longer has what %d table(s) need, so they will be loaded.", len(rows))
    for row in rows:
        states.put(replace(row, phase=Phase.WANTS_LOAD))
    return None
