"""`oni-sink TARGET accept-change`."""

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
        from oni_sinks.schema_changes.alterations import described
        from oni_sinks.schema_changes.history import History, State

        target.connect()
        with target.transaction():
            changes = History(target, group).decide(State.BY_HAND if by_hand else State.ACCEPTED)
            if not changes:
                raise OniError(
                    f"No sink of group {group} has stopped at a schema change. Nothing was changed."
                )
        for ddl in changes:
            click.echo(f"Accepted transaction {ddl.seq}: {described(ddl)}.")
        click.echo("Start the sinks again.")
