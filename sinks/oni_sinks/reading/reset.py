"""Finds the cut for a time or an LSN of the source, and measures a move to it."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from oni_sinks.reading.align import align
from oni_sinks.reading.merge import ResumePoint
from oni_sinks.reading.probe import FoundMark, Probe

Goal = datetime | int | None
"""A commit time, a commit LSN, or None for the earliest."""


class Move(NamedTuple):
    partition: int
    old: ResumePoint | None
    """None if the target has applied nothing of this topic."""
    new: ResumePoint
    records: int
    """Skipped if positive, reapplied if negative. Counts any that the producer aborted."""


def cut_before(probe: Probe, goal: Goal) -> dict[int, ResumePoint]:
    """Whatever the source committed at the goal or later follows the cut, if Kafka keeps it."""
    partitions = range(probe.partition_count())
    if goal is None:
        return align(probe, {p: probe.bounds(p)[0] for p in partitions})
    if isinstance(goal, int):
        return align(probe, {p: _offset_of_lsn(probe, p, goal) for p in partitions})
    seconds = int(goal.timestamp())
    _, late = probe.boundary(0, lambda found: (found.mark.source_time or 0) >= seconds)
    ends = {p: probe.bounds(p)[1] for p in partitions}
    return align(probe, ends | ({0: late.offset} if late else {}))


def _offset_of_lsn(probe: Probe, partition: int, lsn: int) -> int:
    """Marks carry no LSN, so this bisects the changes."""
    low, high = probe.bounds(partition)
    first_late = high
    while low < high:
        middle = (low + high) // 2
        found = probe.commit_between(partition, middle, high)
        if found is None:
            high = middle
        elif found.lsn >= lsn:
            first_late, high = found.offset, middle
        else:
            low = found.offset + 1
    return first_late


def mark_at(probe: Probe, place: ResumePoint) -> FoundMark | None:
    """The mark just before a place on partition 0, if Kafka keeps it."""
    is_kept = place.mark and place.offset > probe.bounds(0)[0]
    return probe.mark_from(0, place.offset - 1) if is_kept else None


def moves(
    probe: Probe, applied: Mapping[int, ResumePoint], cut: Mapping[int, ResumePoint]
) -> list[Move]:
    found = []
    for partition, new in sorted(cut.items()):
        old = applied.get(partition)
        if old is not None and not (old.mark and old.stream == new.stream):
            old = None
        first = probe.mark_from(partition, probe.bounds(partition)[0])
        since = first.mark.since if first else 1
        records = _records_before(new, since) - _records_before(old or ResumePoint(0), since)
        found.append(Move(partition, old, new, records))
    return found


def _records_before(place: ResumePoint, since: int) -> int:
    """Each mark takes one offset, and Kafka's commit marker the next."""
    return place.offset + 1 - 2 * (place.mark - since + 1) if place.mark else 0
