"""`oni-sink TARGET reset`."""

from datetime import UTC, datetime

import click

from oni_shared.command import lsn_argument
from oni_sinks.commands.common import chosen_target, common_options


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise click.BadParameter("write it like 2026-03-01T14:30, or with +01:00") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


@click.command()
@common_options
@click.option("--to-earliest", is_flag=True, help="The earliest transaction that Kafka keeps.")
@click.option(
    "--to-datetime",
    metavar="WHEN",
    type=_moment,
    help="The source's commit time, as 2026-03-01T14:30. In UTC, unless it ends like +01:00.",
)
@click.option(
    "--to-lsn",
    metavar="LSN",
    type=lsn_argument,
    help="A commit LSN: decimal, or hexadecimal with 0x.",
)
@click.option("--execute", is_flag=True, help="Make the move. Without it, only show it.")
def reset(
    to_earliest: bool, to_datetime: datetime | None, to_lsn: int | None, execute: bool
) -> None:
    """Move the group's position, to apply changes again or to skip them.

    The new position is at or before the one asked for, where a source transaction ends. Stop the
    group's sinks first.

    \b
    Examples:
      oni-sink postgres reset --to-earliest
      oni-sink postgres reset --to-datetime 2026-03-01T14:30+01:00 --execute
    """
    if to_earliest + (to_datetime is not None) + (to_lsn is not None) != 1:
        raise click.UsageError("Give one of --to-earliest, --to-datetime and --to-lsn.")
    with chosen_target() as (target, group):
        from oni_sinks.resetting import reset_group

        for line in reset_group(
            target, group, to_lsn if to_datetime is None else to_datetime, execute
        ):
            click.echo(line)
