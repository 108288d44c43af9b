"""Orders net rows so that the target's keys hold at every step.

The usual order serves nearly always: rows that nothing refers to go, then parents are written
before their children, and go after them. Where rows contend, each is written after those that it
waits for, and a cycle is broken.
"""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from oni_sinks.planning.net import Net
from oni_sinks.planning.rules import TableRules
from oni_sinks.planning.scratch import Scratch, Series
from oni_sinks.planning.steps import NetRow, Step, Verb, Write
from oni_sinks.planning.waiting import Waiting

_Phase = tuple[Verb, TableRules, Series[NetRow]]


def ordered(nets: Sequence[Net], is_lenient: bool, scratch: Scratch) -> Iterator[Step]:
    linked, has_cycle = _parents_first([net for net in nets if net.table.layout.has_foreign_keys])
    alone = [[net] for net in nets if not net.table.layout.has_foreign_keys]
    for together in (*alone, linked):
        phases = list(_usual_order(together))
        if (together is linked and has_cycle) or any(net.is_contended for net in together):
            rows = ((table, row) for _, table, series in phases for row in series)
            yield from Waiting(rows, is_lenient, scratch).steps()
            continue
        for verb, table, series in phases:
            for some in scratch.slices(series):
                yield Write(verb, table, some, is_lenient=is_lenient)


def _usual_order(nets: Sequence[Net]) -> Iterator[_Phase]:
    for net in nets:
        if not net.table.layout.referrers:
            yield Verb.DELETE, net.table, net.deletes
    for net in nets:
        yield Verb.UPDATE, net.table, net.updates
        yield Verb.UPDATE, net.table, net.moves
        yield Verb.INSERT, net.table, net.inserts
    for net in reversed(nets):
        if net.table.layout.referrers:
            yield Verb.DELETE, net.table, net.deletes


def _parents_first(nets: Sequence[Net]) -> tuple[list[Net], bool]:
    """And whether tables refer to themselves or to each other, so that no order of them serves."""
    owners = {key: n for n, net in enumerate(nets) for key in net.table.layout.referrers}
    parents = {
        n: {owners[key] for key in net.table.layout.references if key in owners}
        for n, net in enumerate(nets)
    }
    others = {n: found - {n} for n, found in parents.items()}
    try:
        return [nets[n] for n in TopologicalSorter(others).static_order()], others != parents
    except CycleError:
        return list(nets), True
