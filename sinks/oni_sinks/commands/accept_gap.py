"""`oni-sink TARGET accept-gap`."""

import click

from oni_shared.errors import OniError
from oni_sinks.commands.common import chosen_target, common_options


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
