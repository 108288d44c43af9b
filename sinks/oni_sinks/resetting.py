"""Previews and makes a reset. Like Kafka's own tool it only sets the group's offsets."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime

from confluent_kafka import KafkaError, KafkaException

from oni_shared.errors import OniError
from oni_shared.kafka.admin import Admin
from oni_shared.kafka.clients import error_of, reason_of
from oni_sinks.checks import connection_problem
from oni_sinks.drivers.base import Target
from oni_sinks.reading import reset
from oni_sinks.reading.merge import ResumePoint
from oni_sinks.reading.probe import Probe, topic_problem
from oni_sinks.state.checkpoint import Checkpoint

_ROW = "{:>9}  {:>12}  {:>12}  {:>12}  {:>12}"


def reset_group(target: Target, group: str, goal: reset.Goal, execute: bool) -> Iterator[str]:
    """Yields the lines to show."""
    with closing(Probe(target.config.kafka, group)) as probe:
        if problem := connection_problem(target) or topic_problem(probe):
            raise OniError(problem)
        try:
            if execute and (hosts := Admin(target.config.kafka).members(group)):
                raise _in_use(group, hosts)
            cut = reset.cut_before(probe, goal)
            yield from _preview(probe, Checkpoint(target, group).places(), cut, goal)
            if execute:
                probe.set_offsets(cut)
        except KafkaException as exception:
            if error_of(exception).code() == KafkaError.UNKNOWN_MEMBER_ID:
                raise _in_use(group, ()) from None
            raise OniError(f"Kafka: {reason_of(exception)}. Run the command again.") from None
    if execute:
        yield f"Group {group} is reset. Start its sinks."
    else:
        yield f"Nothing was changed. To reset group {group}, stop its sinks and add --execute."


def _in_use(group: str, hosts: Sequence[str]) -> OniError:
    where = f", on {', '.join(sorted(set(hosts)))}" if hosts else ""
    return OniError(
        f"Group {group} has running sinks{where}. Stop them and run this again. "
        "One that was killed counts until sink.session_timeout_ms has passed."
    )


def _preview(
    probe: Probe, applied: dict[int, ResumePoint], cut: dict[int, ResumePoint], goal: reset.Goal
) -> Iterator[str]:
    moves = reset.moves(probe, applied, cut)
    if isinstance(goal, datetime):
        yield f"Asked: commit time {_time(goal.timestamp())}"
    elif goal is not None:
        yield f"Asked: commit LSN {goal:#x}"
    yield f"From:  {_describe(probe, moves[0].old) if moves[0].old else 'nothing applied yet'}"
    yield f"To:    {_describe(probe, cut[0])}"
    yield ""
    yield _ROW.format("Partition", "From offset", "To offset", "Reapplied", "Skipped")
    for partition, old, new, records in moves:
        start = old.offset if old else "-"
        yield _ROW.format(partition, start, new.offset, max(0, -records), max(0, records))
    yield _ROW.format(
        "Records",
        *("", ""),
        sum(max(0, -move.records) for move in moves),
        sum(max(0, move.records) for move in moves),
    )
    yield ""
    if cut[0].mark and (goal is None or cut == reset.cut_before(probe, None)):
        yield "That is the earliest position left: retention has deleted what came before."
    if any(move.records > 0 for move in moves):
        yield "Skipped records will never reach the target. See docs/operations.md."


def _describe(probe: Probe, place: ResumePoint) -> str:
    if not place.mark:
        return "the topic's beginning"
    if (found := reset.mark_at(probe, place)) is None:
        return f"mark {place.mark}, which retention has deleted"
    seconds = found.mark.source_time
    time = "unknown" if seconds is None else _time(seconds)
    return f"mark {place.mark}, after transaction {found.header.seq}, source time {time}"


def _time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
