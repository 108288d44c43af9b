"""Decides where a newly assigned sink starts.

The target's checkpoint decides, unless the group has an offset without our marker: an operator
has then reset it.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from oni_shared.errors import OniError
from oni_sinks.reading.align import align, places_at
from oni_sinks.reading.merge import RESET_ADVICE, ResumePoint
from oni_sinks.reading.notes import GroupNotes
from oni_sinks.reading.probe import Probe


class LostRecordsError(OniError):
    pass


class GapError(OniError):
    pass


class Start(NamedTuple):
    places: dict[int, ResumePoint]
    """Empty where the target's checkpoint stands."""
    is_reset: bool = False
    lacks_changes_to: int = 0


def find_start(
    probe: Probe,
    stored: Mapping[int, ResumePoint],
    partitions: int,
    waits_for_load: bool,
    notes: GroupNotes,
) -> Start:
    """A search of the topic, which may take longer than the target lets a transaction idle."""
    if chosen := probe.reset_offsets(partitions):
        offsets = {
            p: chosen.get(p, stored.get(p, ResumePoint(0)).offset) for p in range(partitions)
        }
        return Start(align(probe, offsets), is_reset=True)
    if partitions and (start := _at_reload(probe, stored, partitions, notes)):
        return start
    # A target that will be loaded needs nothing of what retention has deleted.
    if waits_for_load and not stored and partitions:
        return Start(align(probe, dict.fromkeys(range(partitions), 0)))
    return Start({})


def _at_reload(
    probe: Probe, stored: Mapping[int, ResumePoint], partitions: int, notes: GroupNotes
) -> Start | None:
    """A load that was asked for makes up for what retention has deleted."""
    with suppress(LostRecordsError):
        for partition in range(partitions):
            place = stored.get(partition, ResumePoint(0))
            if place.offset < probe.bounds(partition)[0]:
                _readable(probe, partition, place)
        return None
    first = probe.mark_from(0, probe.bounds(0)[0])
    if first is None or any(
        place.stream not in ("", first.mark.stream) for place in stored.values()
    ):
        return None
    mark = notes.reload_mark(first.mark.stream)
    if mark <= min((place.mark for place in stored.values()), default=0):
        return None
    if (places := places_at(probe, range(partitions), mark)) is None:
        return None
    places = align(probe, {p: place.offset for p, place in places.items()})
    return Start(places, is_reset=True, lacks_changes_to=places[0].mark)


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
        raise LostRecordsError(
            f"{where} starts at offset {low}, and this target {wanted}: "
            "retention has deleted records unread. To go on, run `oni table reload all --group "
            "GROUP`, and start the sink again. Or choose a start with `oni-sink TARGET reset`."
        )
    if place.offset > high:
        raise OniError(
            f"{where} ends at offset {high}, before this target's checkpoint of {place.offset}: "
            f"the topic was re-created, or Kafka lost its end. {RESET_ADVICE}"
        )
    return place
