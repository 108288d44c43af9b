"""Release, acquire, reload and resume. Each gives lines to print, or raises what went wrong."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from uuid import uuid4

from oni_producer.model.control import ALL
from oni_shared.control_notes import GroupReport, Reload, Resume, Verb
from oni_shared.errors import OniError
from oni_shared.record import EVERY_GROUP
from oni_shared.schema import named_by
from oni_shared.table_state import TableState
from oni_sinks.reading.probe import Probe
from oni_tools.table.desk import Desk
from oni_tools.table.screen import troubles
from oni_tools.table.states import LACKS_CHANGES, TableStatus

# A sink commits its offsets before it reports.
_REPORT_SECONDS = 3


def release(desk: Desk, names: Sequence[str]) -> Iterator[str]:
    desk.ask_producer(Verb.RELEASE, names)
    yield from (f"Released {name}." for name in names)


def acquire(desk: Desk, names: Sequence[str]) -> Iterator[str]:
    """It does not wait for a load, as the application need not."""
    desk.ask_producer(Verb.ACQUIRE, names)
    tables = desk.tables()
    found = [tables[full] for name in names for full in named_by(name, tables)]
    yield from (f"{table.table} is {table.state}." for table in found)
    yield from (f"{name} has a new name now." for name in names if not named_by(name, tables))
    _raise_any(t for t in found if t.state in (TableState.SUSPENDED, TableState.RELEASED))


def reload(desk: Desk, names: Sequence[str], group: str | None) -> Iterator[str]:
    tables = desk.tables()
    named = _named(names, [n for n, t in tables.items() if t.state is not TableState.DROPPED])
    _raise_any(tables[name] for name in named if tables[name].state is TableState.RELEASED)
    start = desk.checkpoint()
    desk.control.put(Reload.PREFIX + (group or EVERY_GROUP), Reload(start.stream, start.mark))
    desk.ask_producer(Verb.LOAD, names, group or EVERY_GROUP)
    tables = desk.tables()
    failed = [tables[n] for n in named if n in tables and tables[n].state is TableState.SUSPENDED]
    loaded = sorted(set(named) - {table.table for table in failed})
    yield f"Published the rows of {len(loaded)} table(s)."
    ends = desk.topics.offsets(desk.kafka.topic, desk.topics.partitions, "latest")
    for each in [group] if group else desk.control.under(GroupReport, GroupReport.PREFIX):
        yield _await_load(desk, each, loaded, start.mark, ends)
    _raise_any(failed)


def resume(desk: Desk, names: Sequence[str], group: str | None) -> Iterator[str]:
    tables = desk.tables()
    named = [tables[name] for name in _named(names, tables)]
    held: dict[str, dict[str, str]] = {}
    for table in named:
        for copy in table.groups:
            if copy.cause and copy.state is TableState.SUSPENDED and group in (None, copy.group):
                held.setdefault(copy.group, {})[table.table] = copy.cause
    for each, causes in held.items():
        if not desk.is_running(each):
            raise OniError(f"No sink of the group {each} is running. Start one, then resume.")
        if lacking := [name for name, cause in causes.items() if cause == LACKS_CHANGES]:
            yield from reload(desk, lacking, each)
        if refused := [name for name in causes if name not in lacking]:
            yield _resume(desk, each, refused)
    # The producer takes such a table back by itself, once its cause is mended.
    _raise_any(table for table in named if table.state is TableState.SUSPENDED)
    if not held:
        yield "No sink has suspended that."


def _resume(desk: Desk, group: str, names: list[str]) -> str:
    id_ = uuid4().hex

    def has_ended() -> bool:
        desk.is_running(group)
        copies = (copy for name, copy in desk.report(group).tables.items() if name in names)
        return all(
            copy.state is TableState.STREAMING
            or (copy.state is TableState.SUSPENDED and copy.resume_id == id_)
            for copy in copies
        )

    with desk.posting({Resume.PREFIX + id_: Resume(group, tuple(names))}):
        desk.wait_until(has_ended, f"the group {group}")
    _raise_if_suspended(desk, group, names)
    return f"Resumed {', '.join(names)} in the group {group}."


def _await_load(desk: Desk, group: str, names: list[str], mark: int, ends: dict[int, int]) -> str:
    def has_read(probe: Probe) -> bool:
        offsets = probe.group_offsets(len(ends))
        # The last offset may be Kafka's own commit marker.
        return all(offsets.get(p, 0) >= end - 1 for p, end in ends.items())

    def has_reported(deadline: float) -> bool:
        copies = (copy for name, copy in desk.report(group).tables.items() if name in names)
        return time.monotonic() > deadline or all(
            copy.failed_mark > mark or (copy.loaded_mark > mark and copy.rows_loaded is not None)
            for copy in copies
        )

    what = f"the group {group}"
    with closing(Probe(desk.kafka, group)) as probe:
        desk.wait_until(lambda: not desk.is_running(group) or has_read(probe), what)
        if not has_read(probe):
            return f"No sink of {what} is running. It will apply them when it starts."
    desk.wait_until(partial(has_reported, time.monotonic() + _REPORT_SECONDS), what)
    _raise_if_suspended(desk, group, names)
    return f"The group {group} has applied them."


def _named(names: Sequence[str], known: Collection[str]) -> list[str]:
    found: list[str] = []
    for name in names:
        full = named_by(name, known)
        if len(full) > 1 or not (full or name.lower() == ALL):
            raise OniError(
                f"{name} names {len(full) or 'no'} captured tables. `oni table list` has their "
                "full names."
            )
        found += full or known
    return list(dict.fromkeys(found))


def _raise_if_suspended(desk: Desk, group: str, names: Collection[str]) -> None:
    for name, copy in desk.report(group).tables.items():
        if name in names and copy.state is TableState.SUSPENDED:
            raise OniError(f"{name} is suspended in the group {group}. {copy.cause}")


def _raise_any(tables: Iterable[TableStatus]) -> None:
    if texts := [next(troubles(table))[1] for table in tables]:
        raise OniError("\n".join(texts))
