"""Decides where a newly assigned sink starts.

The target's checkpoint decides, unless the group has an offset without our marker: an operator
has then reset it.
"""

import logging
from collections.abc import Mapping
from typing import NamedTuple

from oni_shared.errors import OniError
from oni_sinks.reading.align import align
from oni_sinks.reading.merge import RESET_ADVICE, ResumePoint
from oni_sinks.reading.probe import Probe
from oni_sinks.state.checkpoint import Checkpoint

log = logging.getLogger(__name__)


class Start(NamedTuple):
    places: dict[int, ResumePoint]
    """Empty where the target's checkpoint stands."""
    is_reset: bool = False


def find_start(
    probe: Probe, stored: Mapping[int, ResumePoint], partitions: int, waits_for_load: bool
) -> Start:
    """A search of the topic, which may take longer than the target lets a transaction idle."""
    if chosen := probe.reset_offsets(partitions):
        offsets = {
            p: chosen.get(p, stored.get(p, ResumePoint(0)).offset) for p in range(partitions)
        }
        return Start(align(probe, offsets), is_reset=True)
    # A target that will be loaded needs nothing of what retention has deleted.
    if waits_for_load and not stored and partitions:
        return Start(align(probe, dict.fromkeys(range(partitions), 0)))
    return Start({})


def move_to(start: Start, checkpoint: Checkpoint) -> None:
    if not start.is_reset:
        # Another process may have begun meanwhile.
        if start.places and not checkpoint.rows():
            checkpoint.move(start.places)
        return
    furthest, mark = checkpoint.move(start.places), start.places[0].mark
    if mark > furthest:
        log.warning(
            "The group's offsets were reset to mark %d, past all that this target has applied. "
            "Changes between marks %d and %d are left out.",
            *(mark, furthest, mark),
        )
    else:
        log.info("The group's offsets were reset: reprocessing marks %d to %d.", mark, furthest)


def readable(probe: Probe, places: Mapping[int, ResumePoint]) -> dict[int, ResumePoint]:
    """The places, once it is sure that Kafka still holds all that follows them."""
    return {p: _readable(probe, p, place) for p, place in places.items()}


def _readable(probe: Probe, partition: int, place: ResumePoint) -> ResumePoint:
    low, high = probe.bounds(partition)
    if place.mark and low == place.offset + 1:
        # All that went is the commit marker that follows every mark.
        return place._replace(offset=low)
    where = f"Topic {probe.topic}, partition {partition},"
    if place.offset < low:
        wanted = f"needs offset {place.offset}" if place.mark else "has applied nothing yet"
        raise OniError(
            f"{where} starts at offset {low}, and this target {wanted}: "
            f"retention has deleted records unread. {RESET_ADVICE}"
        )
    if place.offset > high:
        raise OniError(
            f"{where} ends at offset {high}, before this target's checkpoint of {place.offset}: "
            f"the topic was re-created, or Kafka lost its end. {RESET_ADVICE}"
        )
    return place
