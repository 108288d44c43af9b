"""Turns the offsets that an operator chose into one cut that splits no source transaction."""

from collections.abc import Iterable, Mapping

from oni_shared.errors import OniError
from oni_sinks.reading.merge import ResumePoint
from oni_sinks.reading.probe import FoundMark, Probe


def align(probe: Probe, offsets: Mapping[int, int]) -> dict[int, ResumePoint]:
    """The latest cut at or before all the offsets; if that is trimmed, the earliest one kept.

    `offsets` names every partition. Partition 0 has had every mark, so it serves as the index.
    """
    wanted = min(_mark_before(probe, p, offset) for p, offset in offsets.items())
    earliest = max(_earliest_mark(probe, partition) for partition in offsets)
    cut = _whole_mark_back_from(probe, wanted) if wanted > earliest else None
    if cut is None or cut < earliest:
        cut = _whole_mark_on_from(probe, earliest)
    first = probe.mark_from(0, probe.bounds(0)[0])
    beginning = ResumePoint(0, stream=first.mark.stream if first else "")
    marks = {p: _numbered(probe, p, cut) if cut else None for p in offsets}
    return {p: found.place if found else beginning for p, found in marks.items()}


def _mark_before(probe: Probe, partition: int, offset: int) -> int:
    before, after = probe.boundary(partition, lambda found: found.offset >= offset)
    if after is not None:
        return after.mark.number - 1
    if before is None:
        # A partition that was added and never marked has no say.
        before, _ = probe.boundary(0, lambda found: False)
    return before.mark.number if before else 0


def _earliest_mark(probe: Probe, partition: int) -> int:
    low, _ = probe.bounds(partition)
    if low == 0:
        return 0
    first = probe.mark_from(partition, low)
    if first is None:
        raise _nothing_kept(probe)
    return first.mark.number


def _numbered(probe: Probe, partition: int, number: int) -> FoundMark | None:
    """The last mark whose number is no greater."""
    return probe.boundary(partition, lambda found: found.mark.number > number)[0]


def _whole_mark_back_from(probe: Probe, number: int) -> int | None:
    found = _numbered(probe, 0, number)
    while found is not None and not found.is_whole:
        found = _last_before_transaction(probe, found.header.seq)
    return found.mark.number if found else None


def _last_before_transaction(probe: Probe, seq: int) -> FoundMark | None:
    return probe.boundary(0, lambda found: found.header.seq >= seq)[0]


def _whole_mark_on_from(probe: Probe, number: int) -> int:
    if number == 0:
        return 0
    _, found = probe.boundary(0, lambda found: found.mark.number >= number)
    while found is not None and not found.is_whole:
        found = probe.mark_from(0, found.offset + 1)
    if found is None:
        raise _nothing_kept(probe)
    return found.mark.number


def _nothing_kept(probe: Probe) -> OniError:
    return OniError(
        f"Topic {probe.topic} keeps no point at which a source transaction ends. "
        "Start the producer, which writes one, then start the sink again."
    )


def places_at(probe: Probe, partitions: Iterable[int], mark: int) -> dict[int, ResumePoint] | None:
    """Just after a mark. None unless the topic still holds all that follows it."""
    places = {}
    for partition in partitions:
        if found := _numbered(probe, partition, mark):
            places[partition] = found.place
        elif probe.bounds(partition)[0] == 0:
            places[partition] = ResumePoint(0)
        else:
            return None
    return places
