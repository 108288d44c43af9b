"""Moves a target's checkpoint to where its sink is to start."""

import logging

from oni_sinks.reading.start import Start
from oni_sinks.state.checkpoint import Checkpoint
from oni_sinks.state.table_states import TableStates

log = logging.getLogger(__name__)


def move_to(start: Start, checkpoint: Checkpoint, states: TableStates) -> None:
    if not start.is_reset:
        # Another process may have begun meanwhile.
        if start.places and not checkpoint.rows():
            checkpoint.move(start.places)
        return
    if any(place.stream != start.places[0].stream for place in checkpoint.places().values()):
        states.forget_all()
    furthest, mark = checkpoint.move(start.places), start.places[0].mark
    if start.lacks_changes_to:
        states.lack_changes(start.lacks_changes_to)
        log.warning("Retention has deleted records unread. Each table waits for its load.")
    elif mark > furthest:
        log.warning(
            "The group's offsets were reset to mark %d, past all that this target has applied. "
            "Changes between marks %d and %d are left out.",
            *(mark, furthest, mark),
        )
    else:
        log.info("The group's offsets were reset: reprocessing marks %d to %d.", mark, furthest)
