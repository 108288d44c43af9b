"""The commands by which an operator lets a group go on, or gives it another's tables."""

import click

from oni_shared.errors import OniError
from oni_sinks.commands.common import chosen_target, common_options


@click.command("accept-change")
@click.option("--by-hand", is_flag=True, help="The table is as you want it: run no DDL.")
@common_options
def accept_change(by_hand: bool) -> None:
    """Let the sinks go on past the schema change at which they stopped.

    \b
    Examples:
      oni-sink postgres accept-change
      oni-sink postgres accept-change --by-hand
    """
    with chosen_target() as (target, group):
        from oni_sinks.schema_changes.history import History, State

        target.connect()
        with target.transaction():
            changes = History(target, group).decide(State.BY_HAND if by_hand else State.ACCEPTED)
            if not changes:
                raise OniError(
                    f"No sink of group {group} has stopped at a schema change. Nothing was changed."
                )
        for ddl in changes:
            click.echo(f"Accepted transaction {ddl.seq}: {ddl.described}.")
        click.echo("Start the sinks again.")


@click.command("accept-gap")
@common_options
def accept_gap() -> None:
    """Let the sinks go on past the gap at which they stopped.

    The changes in the gap never arrive. `oni verify --repair` mends the rows that they left out.

    \b
    Examples:
      oni-sink postgres accept-gap
    """
    with chosen_target() as (target, group):
        from oni_sinks.state.checkpoint import Checkpoint

        target.connect()
        with target.transaction():
            seq = Checkpoint(target, group).accept_gap()
            if seq is None:
                raise OniError(
                    f"No sink of group {group} has stopped at a gap. Nothing was changed."
                )
        click.echo(f"Accepted the gap at transaction {seq}. Start the sinks again.")


@click.command("take-over")
@click.argument("tables", metavar="[TABLE]...", nargs=-1)
@click.option("--from", "giver", metavar="GROUP", required=True, help="The group that fills them.")
@common_options
def take_over(tables: tuple[str, ...], giver: str) -> None:
    """Make this configuration's group the one that fills another's tables.

    TABLE is a glob of the target's names; the default is all of that group's. A group that has no
    table yet also gets the other's position in the same topic, and so goes on where that stopped.

    \b
    Examples:
      oni-sink postgres take-over --from old-name
      oni-sink postgres take-over --from old-name 'order*'
    """
    with chosen_target(needs_broker=False) as (target, group):
        from oni_sinks.handing_over import hand_over

        target.connect()
        with target.transaction():
            lines = hand_over(target, giver, group, tables)
        click.echo("\n".join(lines))
