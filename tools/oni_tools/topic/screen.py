"""`oni status` as lines for a person."""

from collections import Counter
from collections.abc import Iterator

from oni_shared.record import EVERY_GROUP
from oni_shared.table_state import TableState
from oni_tools.table.screen import moment, stop_text, troubles
from oni_tools.topic.status import GroupStatus, ProducerStatus, TopicStatus

_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))


def screen(status: TopicStatus) -> list[str]:
    kept = "ever" if status.retention_seconds is None else _span(status.retention_seconds)
    lines = [f"Topic     {status.topic}, {status.partitions} partitions, kept for {kept}"]
    lines += _producer(status.producer) if status.producer else ["Producer  has published nothing"]
    rows = [("Group", "Lag in records", "Lag in time", "Retention left", "Members")]
    rows += (_row(group, "no limit" if kept == "ever" else kept) for group in status.groups)
    width = max(len(row[0]) for row in rows)
    lines += ["", *("{1:<{0}}  {2:>14}  {3:>11}  {4:>14}  {5}".format(width, *row) for row in rows)]
    lines += (f"{group.group}: {group.warning}" for group in status.groups if group.warning)
    lines += (stop_text(g.group, g.last_stop) for g in status.groups if g.last_stop)
    lines += _tables(status)
    if not status.sees_all_groups:
        lines.append("Only this file's groups are shown. docs/kafka.md has the ACLs to see all.")
    return lines


def _producer(producer: ProducerStatus) -> Iterator[str]:
    state = "alive" if producer.alive else "SILENT: stopped, or cut off from its source or Kafka"
    yield f"Producer  {state}; last heard {_span(producer.silent_seconds)} ago"
    yield f"Position  commit LSN {producer.commit_lsn}, restart LSN {producer.restart_lsn}"
    yield f"Published {producer.changes:,} changes in {producer.transactions:,} transactions"
    if producer.source_time is not None:
        yield f"Up to     {moment(producer.source_time)}"
    if load := producer.load:
        group = "every group" if load.group == EVERY_GROUP else load.group
        yield (
            f"Loading   {load.tables[0]} for {group}: {load.rows:,} rows sent, "
            f"{len(load.tables) - 1} more table(s) to come"
        )


def _tables(status: TopicStatus) -> list[str]:
    """The producer's line has told of its load."""
    found = (each for table in status.tables for each in troubles(table))
    texts = [text for state, text in found if state is not TableState.LOADING]
    return ["", *texts] if texts else []


def _row(group: GroupStatus, whole_retention: str) -> tuple[str, str, str, str, str]:
    left = group.retention_seconds_left
    hosts = ", ".join(f"{count} on {host}" for host, count in Counter(group.members).items())
    return (
        group.group,
        f"{'about ' * group.lag_is_estimate}{group.lag_records:,}",
        _span(group.lag_seconds),
        whole_retention if left is None else _span(left),
        hosts or "none",
    )


def _span(seconds: float) -> str:
    unit, size = next((each for each in _UNITS if seconds >= 2 * each[1]), ("s", 1))
    return f"{seconds / size:.0f} {unit}"
