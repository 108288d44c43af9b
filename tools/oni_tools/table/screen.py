"""The states of tables, and the stops of sinks, as lines for a person."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from oni_shared.control_notes import Stop
from oni_shared.table_state import TableState
from oni_tools.table.states import TableStatus


def listing(tables: Iterable[TableStatus]) -> list[str]:
    rows = [("Table", "Where", "State", "Rows loaded", "Dead letters", "Cause")]
    for table in tables:
        since = f"Since {moment(table.since)}. " if table.since else ""
        loaded = _count(table.rows_loaded)
        rows.append((table.table, "source", table.state, loaded, "", since + table.cause))
        rows += (
            ("", c.group, c.state, _count(c.rows_loaded), _count(c.dead_letters or None), c.cause)
            for c in table.groups
        )
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
    form = "{2:<{0}}  {3:<{1}}  {4:<9}  {5:>11}  {6:>12}  {7}"
    return [form.format(*widths, *row).rstrip() for row in rows]


def troubles(table: TableStatus) -> Iterator[tuple[TableState, str]]:
    """A sentence for each place where it is not streaming for a reason of its own."""
    if table.state is not TableState.STREAMING:
        since = f" since {moment(table.since)}" if table.since else ""
        advice = f"Once it is altered, run: oni table acquire {table.table}"
        cause = advice if table.state is TableState.RELEASED else table.cause
        yield table.state, f"{table.table} is {table.state}{since}. {cause}".rstrip()
    for copy in table.groups:
        if copy.cause or copy.state not in (TableState.STREAMING, table.state):
            text = f"{table.table} is {copy.state} in the group {copy.group}. {copy.cause}"
            yield copy.state, text.rstrip()


def stop_text(group: str, stop: Stop) -> str:
    since = ", and has gone on since" * stop.is_over
    reason = " ".join(stop.reason.split())
    return f"A sink of {group} stopped at {moment(stop.time)}{since}: {reason}"


def moment(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%F %T} UTC"


def _count(number: int | None) -> str:
    return "" if number is None else f"{number:,}"
