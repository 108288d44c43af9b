"""`sink.on_error: skip_statement`: writes all of a source transaction that the target takes.

A key's changes stand or fall together, and so do those of keys between which a row moves. Half of
a key shift would leave rows under each other's keys.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from oni_sinks.planning.changes import STRICT, RowChange
from oni_sinks.planning.scratch import Scratch, Series
from oni_sinks.writing.attempt import Failure
from oni_sinks.writing.refusals import Refusal
from oni_sinks.writing.spill import ChangeSeries
from oni_sinks.writing.writer import Run, Writer


def write_skipping(writer: Writer, run: Run, most: int) -> list[Refusal] | Failure:
    """Returns what it left out, or a failure of the whole transaction, which it leaves out."""
    groups: list[list[Refusal]] = []
    while len(run.changes) and (failures := writer.write_one(run, most + 1)):
        reasons = {place: reason for place, reason in failures if place is not None}
        if not reasons:
            return failures[0]
        found = list(_groups(run.changes, reasons, run.scratch))
        groups += ([Refusal(run.changes[n], reasons.get(n)) for n in group] for group in found)
        left_out, rest = {n for group in found for n in group}, ChangeSeries(run.scratch)
        for n, change in enumerate(run.changes):
            if n not in left_out:
                rest.append(change)
        run = run._replace(changes=rest, meets_letters=True)
    return [refusal for group in groups for refusal in _after_sound_start(writer, run, group)]


def _after_sound_start(writer: Writer, run: Run, group: list[Refusal]) -> list[Refusal]:
    """A row that keeps its key can have its changes up to the first bad one."""
    first = group[0].change
    is_one_key = (
        all(refusal.change.keys == first.keys for refusal in group) and len(first.keys) == 1
    )
    if len(group) == 1 or not is_one_key or run.manner is not STRICT or first.table in run.lagging:
        return group
    for n, (change, _) in enumerate(group):
        if failures := writer.write_one(run._replace(changes=[change])):
            return [Refusal(change, failures[0].reason), *group[n + 1 :]]
    return []


def _groups(
    changes: Series[RowChange], starts: Iterable[int], scratch: Scratch
) -> Iterator[list[int]]:
    latest, earlier = scratch.mapping(), scratch.mapping()
    for n, change in enumerate(changes):
        for key in _keys(change):
            earlier[key, n], latest[key] = latest.get(key), n
    seen: set[int] = set()
    for start in starts:
        group, due = [], [start]
        while due:
            if (place := due.pop()) not in seen:
                seen.add(place)
                group.append(place)
                for key in _keys(changes[place]):
                    other = latest.pop(key, None)
                    while other is not None:
                        due.append(other)
                        other = earlier[key, other]
        if group:
            yield sorted(group)


def _keys(change: RowChange) -> list[tuple[Any, ...]]:
    return [(change.table.name, key) for key in change.keys] if change.table.key else []
